#include "podworker/pull.h"

#include "base/text.h"
#include "podvisor/clock.h"
#include "podworker/choice.h"
#include "podworker/kept.h"
#include "podworker/pull_secrets.h"

/* How long ErrImagePull shows before ImagePullBackOff takes its place. */
#define ERROR_SHOWN_MS SECONDS(3)

void pull_forget(struct task *task)
{
	node_forget_image(&task->want);
	task->pull_began_ms = 0;
	task->pull_reported = false;
}

static void note_failure(struct container *c, struct task *task)
{
	const char *reason = json_str(task->want.answer, "reason");
	const char *message = json_str_or(task->want.answer, "message", "");
	bool is_pull = text_equal(reason, "ErrImagePull");
	life_obstructed(c, reason, message);
	if (is_pull)
		pod_event(c, true, "Failed", "Failed to pull image \"%s\": %s", task->wanted_image, message);
	else
		pod_event(c, true, text_equal(reason, "InvalidImageName") ? "InspectFailed" : reason, "%s",
			  message);
	task->pull_failed_ms = clock_ms();
	task->pull_at_ms = clock_ms() + backoff_next(&task->pull_backoff, SECONDS(10), SECONDS(300));
	pull_forget(task);
}

static void wait_out_backoff(struct container *c, const struct task *task)
{
	op_wake_at(task->pull_at_ms);
	if (!text_equal(c->obstacle, "ErrImagePull"))
		return;
	if (clock_ms() < task->pull_failed_ms + ERROR_SHOWN_MS) {
		op_wake_at(task->pull_failed_ms + ERROR_SHOWN_MS);
		return;
	}
	auto_free char *message = xasprintf("Back-off pulling image \"%s\": ErrImagePull: %s",
					    task->wanted_image, c->obstacle_message);
	life_obstructed(c, "ImagePullBackOff", message);
	pod_event(c, false, "BackOff", "Back-off pulling image \"%s\"", task->wanted_image);
}

static void note_success(struct container *c, struct task *task)
{
	json *image = task->want.answer;
	task->pull_reported = true;
	if (task->pull_backoff.failures)
		life_obstructed(c, NULL, NULL);
	task->pull_backoff = (struct backoff){ 0 };
	task->pull_at_ms = 0;
	if (json_flag(image, "pulled", false))
		pod_event(c, false, "Pulled",
			  "Successfully pulled image \"%s\" in %lldms. Image size: %lld bytes.",
			  task->wanted_image, (long long)(clock_ms() - task->pull_began_ms),
			  (long long)json_int(image, "size", 0));
	else
		pod_event(c, false, "Pulled", "Container image \"%s\" already present on machine",
			  task->wanted_image);
}

static void switch_image(struct container *c, struct task *task, const char *image)
{
	if (task->wanted_image)
		life_obstructed(c, NULL, NULL);
	pull_forget(task);
	str_set(&task->wanted_image, image);
	task->pull_backoff = (struct backoff){ 0 };
	task->pull_at_ms = 0;
}

static void ask(struct container *c, struct task *task, json *spec, json *keyring, bool stored_only)
{
	if (!task->pull_began_ms || task->pull_backoff.failures)
		task->pull_began_ms = clock_ms();
	json *request = json_new_object();
	json_put_str(request, "image", task->wanted_image);
	json_put_str(request, "policy", json_str_or(spec, "imagePullPolicy", "IfNotPresent"));
	json_share(request, "keyring", keyring);
	json_share(request, "had", json_key(c->facts, "imageID"));
	json_put_bool(request, "storedOnly", stored_only);
	node_want_image(&task->want, request);
}

/*
 * A pull under way is left alone. Should it fail, credentials that have changed are tried at
 * once, and the back-off ends as soon as an import or another pod's pull brings the image.
 */
static void ask_when_due(struct container *c, struct task *task, json *spec)
{
	json *asked = task->want.request;
	if (asked && !json_flag(asked, "storedOnly", false))
		return;
	bool pending;
	auto_json json *keyring = pull_secrets_keyring(&pending);
	uint64_t keys = kept_digest(json_text(keyring));
	bool has_changed = TAKE_LEAVING(task->pull_keys, keys) != keys;
	if (has_changed)
		task->pull_at_ms = 0;
	bool backs_off = clock_ms() < task->pull_at_ms;
	if (backs_off)
		wait_out_backoff(c, task);
	if (!asked || has_changed || !(backs_off || pending))
		ask(c, task, spec, keyring, backs_off || pending);
}

/* As when somebody empties the store while the container waits for something else. */
static bool has_lost_a_layer(json *image)
{
	json_each(json_key(image, "layers"), layer) {
		auto_free char *path =
			xasprintf("%s/%s", json_str_or(image, "layerRoot", ""), json_str_or(layer, "", ""));
		if (!file_exists(AT_FDCWD, path))
			return true;
	}
	return false;
}

/* For a provider that reads the name in a way of its own. */
static json *name_only(struct task *task)
{
	if (!task->want.answer) {
		task->pull_began_ms = clock_ms();
		task->want.answer = json_new_object();
		json_put_str(task->want.answer, "name", task->wanted_image);
		json_put_format(task->want.answer, "id", "%s://%s", choice_provider()->name,
				task->wanted_image);
	}
	return task->want.answer;
}

json *pull_step(struct pod *pod, struct container *c)
{
	struct task *task = pod_task(pod, c);
	json *spec = life_spec(&pod->life, c, op_manifest());
	const char *image = json_str_or(spec, "image", "");
	if (!text_equal(image, task->wanted_image))
		switch_image(c, task, image);
	if (!(choice_provider()->flags & PROVIDER_IMAGES))
		return name_only(task);

	if (TAKE_LEAVING(task->want.pulling, false))
		pod_event(c, false, "Pulling", "Pulling image \"%s\"", image);
	if (json_str(task->want.answer, "reason"))
		note_failure(c, task);
	if (task->want.answer && !task->pull_reported)
		note_success(c, task);
	if (c->obstacle && has_lost_a_layer(task->want.answer))
		pull_forget(task);
	if (!task->want.answer)
		ask_when_due(c, task, spec);
	return task->want.answer;
}
