/*
 * fields.h - which fields of a pod are honoured, for support.c to check
 */
#pragma once

/*
 * A field is fine if `honoured` lists it, or if `harmless` lists it with the
 * value that it has. Any other is ignored if `ignorable` lists it, else refused.
 * Lists are words between spaces; "*" is every field that `refused` does not list.
 */
struct rules {
	const char *honoured, *harmless, *ignorable, *refused;
};

/* In volume/fields.c. */
extern const struct rules volume_rules, mount_rules, disk_rules, memory_rules, projection_rules;

/* In provider/oci/fields.c. Where pod_rules does not honour a field, sandbox_rules decides. */
extern const struct rules sandbox_rules, security_rules, resources_rules, limit_rules;
