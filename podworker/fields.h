/*
 * fields.h - which fields of a pod are honoured, for support.c to check
 */
#pragma once

/*
 * A field is fine if `honoured` lists it, or if `harmless` lists it with the
 * value that it has. Any other is ignored if `ignorable` lists it, else refused.
 * Lists are words between spaces; "*" is every field that `refused` does not list.
 * Where the rules name a `part`, what the pod's provider says of that goes first.
 */
struct rules {
	const char *honoured, *harmless, *ignorable, *refused;
	const char *part; /* see struct provider_fields */
};

/* In volume/fields.c. */
extern const struct rules volume_rules, mount_rules, disk_rules, memory_rules, projection_rules;
