#include "podworker/provider/process/warden/rights.h"

#include <grp.h>
#include <linux/capability.h>
#include <linux/keyctl.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#define NOBODY 65534

static int change_user(json *user)
{
	json *list = json_key(user, "groups");
	auto_free gid_t *groups = xcalloc(json_count(list) + 1, sizeof(*groups));
	for (size_t i = 0; i < json_count(list); i++)
		groups[i] = (gid_t)json_int(json_item(list, i), "", NOBODY);
	uid_t uid = (uid_t)json_int(user, "uid", NOBODY);
	gid_t gid = (gid_t)json_int(user, "gid", NOBODY);
	if (setgroups(json_count(list), groups) < 0 || setresgid(gid, gid, gid) < 0 ||
	    setresuid(uid, uid, uid) < 0)
		return -errno;
	return 0;
}

/* This takes a capability itself. Without that, no_new_privs keeps the set out of reach. */
static void empty_bounding_set(void)
{
	for (unsigned long number = 0; prctl(PR_CAPBSET_DROP, number) == 0; number++)
		continue;
}

/* The ambient ones go with them. */
static int drop_capabilities(void)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = { 0 };
	return syscall(SYS_capset, &header, none) < 0 || prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0 ? -errno
												    : 0;
}

int rights_assume(json *charge, struct err *e)
{
	bool is_privileged = json_flag(charge, "privileged", false);
	/* The node's keys stay behind. A host that forbids this call forbids reading them too. */
	syscall(SYS_keyctl, KEYCTL_JOIN_SESSION_KEYRING, NULL);
	if (!is_privileged)
		empty_bounding_set();
	int r = geteuid() ? 0 : change_user(json_key(charge, "user"));
	if (r < 0)
		return err_set(e, r, "become user %lld", (long long)json_int(charge, "user.uid", NOBODY));
	if (!is_privileged && (r = drop_capabilities()) < 0)
		return err_set(e, r, "give up the node's privileges");
	/* The commands have our user, but may neither trace us nor take our descriptors. */
	return prctl(PR_SET_DUMPABLE, 0) < 0 ? err_set(e, -errno, "shut the container out of its warden") : 0;
}
