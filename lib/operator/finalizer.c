#include "operator/finalizer.h"

#include <stdlib.h>

#include "base/backoff.h"
#include "base/text.h"
#include "operator/object.h"
#include "podvisor/request.h"

#define LIST "/metadata/finalizers"

static struct {
	const char *name;
	bool wanted;
	struct request request;
	bool is_looking;   /* the request is a GET */
	bool must_look;    /* the manifest is no guide */
	char *settled_for; /* the manifest's version when the server last needed nothing of us */
	struct backoff backoff;
	int64_t retry_at_ms;
} self;

static void add_operation(json *patch, const char *operation, const char *path, json *value)
{
	json *one = json_push(patch, json_new_object());
	json_put_str(one, "op", operation);
	json_put_str(one, "path", path);
	json_put(one, "value", value);
}

json *finalizer_patch(json *object, const char *name, bool wanted)
{
	json *present = json_at(object, "metadata.finalizers");
	if (wanted == (json_find(present, "", name) != NULL))
		return NULL;
	json *patch = json_new_array(), *next = json_new_array();
	json_each(present, other)
		if (!json_str_is(other, "", name))
			json_push(next, json_object_get(other));
	if (wanted)
		json_push_str(next, name);
	add_operation(patch, "test", "/metadata/uid", json_object_get(json_at(object, "metadata.uid")));
	add_operation(patch, "test", LIST, json_object_get(present));
	add_operation(patch, "add", LIST, next);
	return patch;
}

static const char *manifest_version(void)
{
	return json_str_or(op_manifest(), "metadata.resourceVersion", "");
}

static void send(json *patch)
{
	auto_free char *path = object_path();
	self.is_looking = !patch;
	request_start(&self.request, patch ? "PATCH" : "GET", path, patch);
}

static void go_by(json *object)
{
	bool is_ours = json_str_is(object, "metadata.uid", op_uid());
	auto_json json *patch = is_ours ? finalizer_patch(object, self.name, self.wanted) : NULL;
	if (patch)
		send(patch);
	else
		str_set(&self.settled_for, manifest_version());
}

static void on_reply(void *unused, int code, json *body, const char *error)
{
	op_wake(unused);
	self.must_look = error && code != 404;
	if (!self.must_look) {
		go_by(self.is_looking ? body : NULL);
		return;
	}
	/* The first test that fails is no more than a race with another writer. */
	bool is_race = !self.backoff.failures && !self.is_looking && (code == 409 || code == 422);
	int64_t wait_ms = backoff_jitter(backoff_next(&self.backoff, 250, SECONDS(30)), 20);
	self.retry_at_ms = is_race ? 0 : clock_ms() + wait_ms;
	if (!is_race)
		op_event(true, NULL, "FailedFinalizer", "Cannot %s the finalizer %s: %s",
			 self.wanted ? "add" : "remove", self.name, error);
}

static void pursue(const char *name, bool wanted)
{
	if (!self.name || wanted != self.wanted) {
		/* An addition that was under way may have landed. */
		bool is_unsure = self.request.message || self.settled_for || self.must_look;
		request_cancel(&self.request);
		free(self.settled_for);
		self = (typeof(self)){ .name = name,
				       .wanted = wanted,
				       .request = { .on_reply = on_reply, .patch_type = PATCH_JSON },
				       .must_look = !wanted && (is_unsure || op_is_gone()) };
	}
	if (self.request.message || (self.settled_for && !wanted) ||
	    text_equal(self.settled_for, manifest_version()))
		return;
	if (clock_ms() < self.retry_at_ms)
		op_wake_at(self.retry_at_ms);
	else if (self.must_look)
		send(NULL);
	else
		go_by(op_manifest());
}

bool finalizer_add(const char *name)
{
	if (!json_find(json_at(op_manifest(), "metadata.finalizers"), "", name)) {
		pursue(name, true);
		return false;
	}
	request_cancel(&self.request);
	str_set(&self.settled_for, NULL);
	self.must_look = false;
	return true;
}

bool finalizer_remove(const char *name)
{
	if (!json_str(op_manifest(), "metadata.name"))
		return true;
	pursue(name, false);
	return self.settled_for;
}
