#include "podworker/provider/load.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/text.h"
#include "podworker/provider/builtin.h"
#include "proto/providers.h"

#define SYMBOL "podvisor_provider"
#define KNOWN_FLAGS (PROVIDER_IMAGES | PROVIDER_POD_NETWORK | PROVIDER_PLUGINS)

/* clang-format off */
#define REQUIRED(X) X(sandbox_up) X(sandbox_down) X(prepare) X(remove)
#define OPTIONAL(X) X(node_up) X(exec) X(signal) X(kill_remains) X(start_error) X(was_oom_killed) \
	X(sandbox_is_up) X(describe) X(fields) X(check) X(volume_root) X(resize)
/* clang-format on */

static void inherit(struct provider *provider, const struct provider *base)
{
	provider->flags |= base->flags;
#define X(member) provider->member = provider->member ? provider->member : base->member;
	REQUIRED(X)
	OPTIONAL(X)
#undef X
}

static const char *missing_member(const struct provider *provider)
{
	const char *missing = NULL;
#define X(member) missing = provider->member ? missing : #member;
	REQUIRED(X)
#undef X
	return missing;
}

int load_definition(const struct provider *defined, const char *name, struct provider *out, struct err *e)
{
	if (defined->version < 1 || defined->version > PROVIDER_VERSION)
		return err_msg(e, -EPROTO,
			       "it is for version %d of the provider interface, and this podvisor has %d",
			       defined->version, PROVIDER_VERSION);
	struct provider provider = { 0 };
	memcpy(&provider, defined,
	       defined->version == 1 ? offsetof(struct provider, resize) : sizeof(provider));
	const struct provider *base = provider_base(&provider);
	if (!text_equal(provider.name, name))
		return err_msg(e, -EINVAL, "its name must be that of its file, \"%s\"", name);
	if (provider.flags & ~(unsigned)KNOWN_FLAGS)
		return err_msg(e, -EINVAL, "it has flags that this podvisor does not know");
	if (provider.base && !base)
		return err_msg(e, -EINVAL, "its base, \"%.63s\", is no built-in provider", provider.base);
	if (base)
		inherit(&provider, base);
	if (missing_member(&provider))
		return err_msg(e, -EINVAL, "it lacks %s()", missing_member(&provider));
	*out = provider;
	return 0;
}

/* In a sticky directory, others cannot replace what is ours. */
static int check_owner(const char *path, struct err *e)
{
	struct stat st;
	if (lstat(path, &st) < 0)
		return err_set(e, -errno, "look at %s", path);
	if (st.st_uid != 0 && st.st_uid != geteuid())
		return err_msg(e, -EPERM, "%s belongs to another user (%u)", path, st.st_uid);
	if (st.st_mode & (S_IWGRP | S_IWOTH) && !(S_ISDIR(st.st_mode) && st.st_mode & S_ISVTX))
		return err_msg(e, -EPERM, "%s is writable by others", path);
	return 0;
}

/* `path` has no symlink in it. */
static int check_owners(const char *path, struct err *e)
{
	auto_free char *rest = xstrdup(path);
	int r = check_owner("/", e);
	for (; r == 0 && *rest; *strrchr(rest, '/') = '\0')
		r = check_owner(rest, e);
	return r;
}

static int open_object(const char *entry, const struct provider **defined, struct err *e)
{
	auto_free char *path = realpath(entry, NULL);
	struct stat st;
	if (!path || stat(path, &st) < 0)
		return err_msg(e, -errno, "%s", strerror(errno));
	if (!S_ISREG(st.st_mode))
		return err_msg(e, -EINVAL, "it is not a regular file");
	int r = check_owners(path, e);
	if (r < 0)
		return r;
	void *object = dlopen(path, RTLD_NOW | RTLD_LOCAL);
	if (!object)
		return err_msg(e, -ENOEXEC, "%s", dlerror());
	*defined = dlsym(object, SYMBOL);
	return *defined ? 0 : err_msg(e, -ENOEXEC, "it does not define " SYMBOL);
}

int load_provider(const char *entry, struct provider *out, struct err *e)
{
	const struct provider *defined = builtin_provider(entry);
	auto_free char *name = providers_name(entry);
	int r = defined ? 0 : name ? open_object(entry, &defined, e) : err_msg(e, -EINVAL, "there is none");
	r = r < 0 ? r : load_definition(defined, name, out, e);
	return r < 0 ? err_wrap(e, r, "cannot load the provider %s", entry) : 0;
}
