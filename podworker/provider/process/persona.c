#include "podworker/provider/process/persona.h"

#include <grp.h>
#include <pwd.h>
#include <unistd.h>

#include "podworker/security.h"

bool persona_is_privileged(json *container)
{
	return !geteuid() && security_is_privileged(container);
}

/* The kernel would wrap a larger number, perhaps to root, and takes the largest for "no change". */
static bool root_may_give(json *container, int64_t id)
{
	return id < UINT32_MAX && id >= (security_is_privileged(container) ? 0 : 1);
}

bool persona_may_be_user(json *container, int64_t uid)
{
	return geteuid() ? uid == geteuid() : root_may_give(container, uid);
}

bool persona_may_be_group(json *container, int64_t gid)
{
	return geteuid() ? gid == getegid() : root_may_give(container, gid);
}

bool persona_may_join(json *container, int64_t gid)
{
	return persona_may_be_group(container, gid) ||
	       (geteuid() && gid == (gid_t)gid && group_member((gid_t)gid));
}

static void join_group(json *groups, int64_t gid)
{
	json_each(groups, known)
		if (json_int(known, "", -1) == gid)
			return;
	json_push(groups, json_object_new_int64(gid));
}

static void join_inherited(json *groups)
{
	int count = geteuid() ? getgroups(0, NULL) : 0;
	auto_free gid_t *own = xcalloc(count > 0 ? (size_t)count : 1, sizeof(*own));
	for (int i = 0, got = count > 0 ? getgroups(count, own) : 0; i < got; i++)
		join_group(groups, own[i]);
}

bool persona_inherits_groups(void)
{
	auto_json json *groups = json_new_array();
	join_group(groups, getegid());
	join_inherited(groups);
	return json_count(groups) > 1;
}

static int64_t usual_user(json *container)
{
	return geteuid() || persona_is_privileged(container) ? geteuid() : PERSONA_NOBODY;
}

static int64_t usual_group(json *container, const struct passwd *entry)
{
	if (geteuid())
		return getegid();
	return entry && persona_is_privileged(container) ? entry->pw_gid : PERSONA_NOBODY;
}

/* The host's files are in sight, and one of its users, or a group such as "disk", may be as good as root. */
static int check_stranger(json *container, const char *field, int64_t id, bool is_group, struct err *e)
{
	if (geteuid() || security_is_privileged(container) || id == PERSONA_NOBODY)
		return 0;
	errno = 0;
	if (is_group ? !!getgrgid((gid_t)id) : !!getpwuid((uid_t)id))
		return err_msg(
			e, -EPERM,
			"securityContext.%s: %lld is a %s of the host, which only a privileged container may have",
			field, (long long)id, is_group ? "group" : "user");
	if (errno && errno != ENOENT && errno != ESRCH)
		return err_set(e, -errno, "securityContext.%s: look up %lld", field, (long long)id);
	return 0;
}

static int add_group(json *container, const char *field, int64_t gid, json *groups, struct err *e)
{
	if (!persona_may_join(container, gid))
		return err_msg(e, -EPERM, "securityContext.%s: the container may not be in group %lld", field,
			       (long long)gid);
	join_group(groups, gid);
	return check_stranger(container, field, gid, true, e);
}

/* The further groups that the host has for that user are left out. */
static int put_groups(json *pod, json *container, int64_t gid, json *groups, struct err *e)
{
	json *context = json_at(pod, "spec.securityContext");
	int r = add_group(container, "runAsGroup", gid, groups, e);
	r = r < 0 ? r : add_group(container, "fsGroup", json_int(context, "fsGroup", gid), groups, e);
	json_each(json_key(context, "supplementalGroups"), extra)
		r = r < 0 ? r
			  : add_group(container, "supplementalGroups", json_int(extra, "", gid), groups, e);
	join_inherited(groups);
	return r;
}

int persona_resolve(json *pod, json *container, json *user, struct err *e)
{
	int64_t uid = json_int(security_field(pod, container, "runAsUser"), "", usual_user(container));
	if (!persona_may_be_user(container, uid))
		return err_msg(e, -EPERM, "securityContext.runAsUser: the container may not be user %lld",
			       (long long)uid);
	if (!uid && json_flag(security_field(pod, container, "runAsNonRoot"), "", false))
		return err_msg(e, -EPERM,
			       "container has runAsNonRoot and, being privileged, would run as root");
	int r = check_stranger(container, "runAsUser", uid, false, e);
	if (r < 0)
		return r;
	const struct passwd *entry = getpwuid((uid_t)uid);
	int64_t gid =
		json_int(security_field(pod, container, "runAsGroup"), "", usual_group(container, entry));
	json_put_int(user, "uid", uid);
	json_put_int(user, "gid", gid);
	json_put_str(user, "home", entry && *entry->pw_dir && uid != PERSONA_NOBODY ? entry->pw_dir : "/");
	return put_groups(pod, container, gid, json_put_array(user, "groups"), e);
}
