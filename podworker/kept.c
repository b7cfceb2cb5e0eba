#include "podworker/kept.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/log.h"
#include "base/text.h"
#include "podvisor/clock.h"
#include "podvisor/operator.h"
#include "proto/settings.h"

#define PREFIX "kept-"
#define DIGITS "0123456789"

static const struct {
	const char *prefix, *noun;
	bool is_secret;
} kinds[] = {
	[KEPT_CONFIGMAP] = { PREFIX "configmap-", "configmap", false },
	[KEPT_SERVICES] = { PREFIX "services-", "the services of", false },
	[KEPT_SECRET] = { PREFIX "secret-", "secret", true },
	[KEPT_TOKEN] = { PREFIX "token-", "a token of service account", true },
};

enum place { IN_RUN_DIR, IN_STATE_DIR, PLACE_COUNT };

static bool belongs(enum kept_kind kind, enum place place)
{
	return kinds[kind].is_secret ? place == IN_RUN_DIR || settings.keep_secrets : place == IN_STATE_DIR;
}

static const char *directory(enum place place)
{
	return place == IN_RUN_DIR ? op_run_dir() : op_state_dir();
}

uint64_t kept_digest(const char *text)
{
	uint64_t hash = 0xcbf29ce484222325;
	for (; *text; text++)
		hash = (hash ^ (unsigned char)*text) * 0x100000001b3;
	return hash;
}

/* An object's own name may fill a file name, and an audience may hold anything. */
static char *path_of(const struct kept *k, enum place place)
{
	return xasprintf("%s/%s%016" PRIx64 ".json", directory(place), kinds[k->kind].prefix,
			 kept_digest(k->name));
}

void kept_init(struct kept *k, enum kept_kind kind, const char *name, kept_content_fn *content, void *arg)
{
	*k = (struct kept){
		.kind = kind, .name = xstrdup(name), .content = content, .arg = arg, .asked_ms = clock_ms()
	};
}

void kept_free(struct kept *k)
{
	loop_timer_stop(&k->retry);
	free(TAKE(k->name));
	free(TAKE(k->cause));
}

/* -ENOENT if there is none, and -EPROTO for a later version. */
static int load(const struct kept *k, const char *path, json **content, struct err *e)
{
	auto_json json *copy = NULL;
	int r = json_load(AT_FDCWD, path, &copy, e);
	if (r < 0)
		return r;
	int64_t version = json_int(copy, "version", 0);
	if (version > KEPT_VERSION)
		return err_msg(e, -EPROTO, "%s has format version %" PRId64 ", and this release reads %d",
			       path, version, KEPT_VERSION);
	if (version != KEPT_VERSION || !json_str_is(copy, "name", k->name) ||
	    !json_object_is_type(json_key(copy, "content"), json_type_object))
		return err_msg(e, -EINVAL, "%s holds something else", path);
	*content = json_object_get(json_key(copy, "content"));
	return 0;
}

/* For good: a power loss must not bring it back. */
static void discard(enum place place, const char *path)
{
	if (unlink(path) < 0)
		return;
	auto_close int fd = open(directory(place), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (fd >= 0)
		fsync(fd);
}

static int save(const struct kept *k, enum place place, json *content, struct err *e)
{
	auto_free char *path = path_of(k, place);
	auto_json json *old = NULL;
	if (load(k, path, &old, e) == -EPROTO || json_object_equal(old, content))
		return 0;
	auto_json json *copy = json_new_object();
	json_put_int(copy, "version", KEPT_VERSION);
	json_put_str(copy, "name", k->name);
	json_share(copy, "content", content);
	int r = file_make_dirs(AT_FDCWD, directory(place), 0700, e);
	if (r == 0)
		r = json_save(AT_FDCWD, path, copy,
			      place == IN_STATE_DIR && op_should_sync() ? FILE_DURABLE : FILE_ATOMIC, e);
	if (r < 0)
		discard(place, path);
	return r;
}

static void on_retry(void *k)
{
	kept_save(k);
}

void kept_save(struct kept *k)
{
	auto_json json *content = k->content(k->arg);
	struct err e, problem;
	int result = 0;
	for (enum place place = 0; place < PLACE_COUNT; place++) {
		int r = belongs(k->kind, place) ? save(k, place, content, &problem) : 0;
		if (r < 0)
			result = err_msg(&e, r, "%s", problem.text);
	}
	if (result == 0) {
		loop_timer_stop(&k->retry);
		k->backoff = (struct backoff){ 0 };
		return;
	}
	if (!k->backoff.failures)
		op_event(true, NULL, "FailedSave", "Cannot keep a copy of %s \"%s\" for outages: %s",
			 kinds[k->kind].noun, k->name, e.text);
	loop_timer_in(&k->retry, backoff_next(&k->backoff, 500, SECONDS(10)), on_retry, k);
}

static bool equal_but_for_numbers(const char *a, const char *b)
{
	for (;; a++, b++) {
		a += strspn(a, DIGITS);
		b += strspn(b, DIGITS);
		if (*a != *b || !*a)
			return *a == *b;
	}
}

/* An error tells how long its attempt took. That is no news, and each new text would be an Event. */
static const char *steady_cause(struct kept *k, const char *failure)
{
	if (!failure)
		return "the API server does not answer";
	if (!k->cause || !equal_but_for_numbers(k->cause, failure))
		str_set(&k->cause, failure);
	return k->cause;
}

static bool is_too_early(const struct kept *k, const char *failure, int64_t patience_ms)
{
	if (failure || clock_ms() >= k->asked_ms + patience_ms)
		return false;
	op_wake_at(k->asked_ms + patience_ms);
	return true;
}

int kept_stand_in(struct kept *k, const char *failure, json **out, struct err *e)
{
	if (is_too_early(k, failure, KEPT_STAND_IN_MS))
		return err_msg(e, -EAGAIN, "%s", "");
	struct err lack = { "no copy is kept on the node" }, problem;
	for (enum place place = 0; place < PLACE_COUNT; place++) {
		auto_free char *path = path_of(k, place);
		int r = belongs(k->kind, place) ? load(k, path, out, &problem) : -ENOENT;
		if (r == 0 && !TAKE_LEAVING(k->has_stood_in, true))
			log_info("going on with the kept copy of %s \"%s\"", kinds[k->kind].noun, k->name);
		if (r == 0)
			return 0;
		if (r != -ENOENT)
			err_msg(&lack, r, "the kept copy is %s: %s", r == -EPROTO ? "too new" : "damaged",
				problem.text);
	}
	if (is_too_early(k, failure, KEPT_COMPLAIN_MS))
		return err_msg(e, -EAGAIN, "%s", "");
	return err_msg(e, -EAGAIN, "waiting for %s \"%s\": %s; %s", kinds[k->kind].noun, k->name,
		       steady_cause(k, failure), lack.text);
}

/* By prefix, which takes the drafts of a killed worker too. */
static void remove_files(enum place place, const char *prefix)
{
	auto_dir DIR *dir = file_list(AT_FDCWD, directory(place));
	for (const char *name; dir && (name = file_next_name(dir));)
		if (text_starts(name, prefix) && unlinkat(dirfd(dir), name, 0) < 0)
			log_warn("remove %s/%s: %s", directory(place), name, strerror(errno));
}

void kept_apply_settings(void)
{
	for (enum kept_kind kind = 0; kind < COUNT(kinds); kind++)
		if (!belongs(kind, IN_STATE_DIR))
			remove_files(IN_STATE_DIR, kinds[kind].prefix);
}

void kept_remove_all(void)
{
	for (enum place place = 0; place < PLACE_COUNT; place++)
		remove_files(place, PREFIX);
}
