/*
 * state.c - what a provider saves, as {version, stateVersion, state}, in
 *
 *	<state dir>/providers/<name>/state.json
 *	<pod's state dir>/providers/<name>/state.json
 *
 * A file is replaced whole, so readers need no lock. Writers lock its directory.
 */
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#include "base/json.h"
#include "base/text.h"
#include "podvisor/operator.h"
#include "podvisor/provider.h"
#include "podworker/provider/state.h"
#include "proto/settings.h"

#define FILE_VERSION 1
#define FILE_NAME "state.json"
#define STATE_MAX (1 << 20)

static bool is_without_pod;

void state_do_without_pod(void)
{
	is_without_pod = true;
}

static int locate(const struct provider *provider, enum provider_scope scope, char **dir, struct err *e)
{
	if (!text_is_name(provider->name) ||
	    (scope != PROVIDER_SHARED && (scope != PROVIDER_POD || is_without_pod)))
		return err_msg(e, -EINVAL, "a provider asks for state that it cannot have here");
	*dir = xasprintf("%s/providers/%s", scope == PROVIDER_SHARED ? settings.state_dir : op_state_dir(),
			 provider->name);
	return 0;
}

json *provider_read(const struct provider *provider, enum provider_scope scope, struct err *e)
{
	auto_free char *dir = NULL;
	if (locate(provider, scope, &dir, e) < 0)
		return NULL;
	auto_free char *path = xasprintf("%s/" FILE_NAME, dir);
	auto_json json *saved = NULL;
	int r = json_load(AT_FDCWD, path, &saved, e);
	if (r < 0)
		return r == -ENOENT ? json_new_object() : NULL;
	json *state = json_key(saved, "state");
	int64_t version = json_int(saved, "stateVersion", -1);
	if (json_int(saved, "version", 0) > FILE_VERSION || version > provider->state_version)
		r = err_msg(e, -EPROTO, "%s was written by a later release", path);
	else if (version < 0 || !json_object_is_type(state, json_type_object))
		r = err_msg(e, -EINVAL, "%s is damaged", path);
	else if (version < provider->state_version && provider->upgrade_state)
		provider->upgrade_state(scope, state, (int)version);
	return r < 0 ? NULL : json_object_get(state);
}

static int save(const struct provider *provider, int dirfd, json *state, struct err *e)
{
	if (strlen(json_text(state)) > STATE_MAX)
		return err_msg(e, -EFBIG, "the state of provider %s would be over 1 MiB", provider->name);
	auto_json json *saved = json_new_object();
	json_put_int(saved, "version", FILE_VERSION);
	json_put_int(saved, "stateVersion", provider->state_version);
	json_share(saved, "state", state);
	/* What is nested too deeply could be written, but never read again. */
	auto_json json *again = json_parse(json_text(saved), strlen(json_text(saved)), e);
	if (!again)
		return err_wrap(e, -EINVAL, "the state of provider %s", provider->name);
	return json_save(dirfd, FILE_NAME, saved, FILE_DURABLE, e);
}

static int update(const struct provider *provider, enum provider_scope scope,
		  int (*change)(json *state, void *arg, struct err *e), void *arg, struct err *e)
{
	auto_free char *dir = NULL;
	int r = locate(provider, scope, &dir, e);
	r = r < 0 ? r : file_make_dirs(AT_FDCWD, dir, 0700, e);
	if (r < 0)
		return r;
	auto_close int dirfd = open(dir, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (dirfd < 0 || TEMP_FAILURE_RETRY(flock(dirfd, LOCK_EX)) < 0)
		return err_set(e, -errno, "lock %s", dir);
	auto_json json *state = provider_read(provider, scope, e);
	if (!state)
		return -EIO;
	auto_free char *before = xstrdup(json_text(state));
	r = change(state, arg, e);
	return r < 0 ? r : text_equal(before, json_text(state)) ? 0 : save(provider, dirfd, state, e);
}

int provider_update(const struct provider *provider, enum provider_scope scope,
		    int (*change)(json *state, void *arg, struct err *e), void *arg, struct err *e)
{
	/* Locks are taken in the order of the scopes, so that no two processes wait for each other. */
	static int held = -1;
	if ((int)scope <= held)
		return err_msg(e, -EDEADLK, "provider %s changes state within a change that must come later",
			       provider->name);
	int outer = TAKE_LEAVING(held, (int)scope), r = update(provider, scope, change, arg, e);
	held = outer;
	return r;
}
