#include "podworker/provider/oci/seccomp.h"

#include <sys/stat.h>

#include "base/text.h"
#include "kube/platform.h"
#include "podworker/provider/oci/syscalls.h"
#include "podworker/security.h"
#include "proto/settings.h"

#define PROFILE_MAX (1 << 20)

/* runc takes a profile that says nothing as no profile. */
static int check_profile(json *profile, struct err *e)
{
	if (!text_starts(json_str(profile, "defaultAction"), "SCMP_ACT_"))
		return err_msg(e, -EINVAL, "it has no valid defaultAction");
	json *rules = json_key(profile, "syscalls");
	if (rules && !json_object_is_type(rules, json_type_array))
		return err_msg(e, -EINVAL, "syscalls is not a list");
	json_each(rules, rule)
		if (!text_starts(json_str(rule, "action"), "SCMP_ACT_") ||
		    !json_object_is_type(json_key(rule, "names"), json_type_array))
			return err_msg(e, -EINVAL, "an entry of syscalls lacks its names or a valid action");
	return 0;
}

static int read_profile(const char *dir, const char *name, json **out, struct err *e)
{
	auto_close int root = open(dir, O_PATH | O_DIRECTORY | O_CLOEXEC);
	auto_close int fd = root < 0 ? -errno : file_open_in_root(root, name, O_RDONLY | O_NONBLOCK, 0);
	struct stat st;
	if (fd < 0)
		return err_set(e, fd, "open it");
	if (fstat(fd, &st) < 0 || !S_ISREG(st.st_mode))
		return err_msg(e, -EINVAL, "it is not a regular file");
	auto_json json *profile = json_read_fd(fd, PROFILE_MAX, e);
	int r = profile ? check_profile(profile, e) : -EINVAL;
	if (r == 0)
		*out = TAKE(profile);
	return r;
}

int seccomp_resolve(json *pod, json *container, json *capabilities, json **out, struct err *e)
{
	struct security_profile wanted = security_seccomp(pod, container);
	*out = NULL;
	if (security_is_privileged(container))
		return 0;
	if (wanted.type == PROFILE_DEFAULT || (wanted.type == PROFILE_UNSET && settings.seccomp_default))
		*out = syscalls_default_profile(capabilities, PLATFORM_ARCH);
	if (wanted.type != PROFILE_LOCALHOST)
		return 0;
	auto_free char *dir = xasprintf("%s/seccomp", settings.root_dir);
	int r = read_profile(dir, wanted.name, out, e);
	return r < 0 ? err_wrap(e, r, "cannot load seccomp profile \"%s/%s\"", dir, wanted.name) : 0;
}
