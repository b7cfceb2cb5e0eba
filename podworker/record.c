#include "podworker/record.h"

#include <stdio.h>
#include <string.h>

#include "base/text.h"
#include "podvisor/clock.h"

/* clang-format off */
#define LIFE_FIELDS(X) \
	X(NUMBER, "initsPassed", inits_passed) \
	X(FLAG,   "ending",      ending) \
	X(TEXT,   "reason",      reason) \
	X(TEXT,   "message",     message) \
	X(FLAG,   "disrupted",   is_disrupted) \
	X(FLAG,   "resizing",    is_resizing) \
	X(NUMBER, "allottedGeneration", allotted_generation) \
	X(NUMBER, "startSeconds", start_s) \
	X(NUMBER, "startMs",     start_ms) \
	X(TEXT,   "bootId",      boot_id) \
	X(FLAG,   "hasSandbox",  has_sandbox) \
	X(JSON,   "podIPs",      pod_ips) \
	X(JSON,   "hostIPs",     host_ips)

#define CONTAINER_FIELDS(X) \
	X(NUMBER, "starts",          starts) \
	X(JSON,   "facts",           facts) \
	X(JSON,   "allotted",        allotted) \
	X(NUMBER, "startedSeconds",  started_s) \
	X(NUMBER, "startedMs",       started_ms) \
	X(JSON,   "ended",           ended) \
	X(JSON,   "endedBefore",     ended_before) \
	X(TEXT,   "obstacle",        obstacle) \
	X(TEXT,   "obstacleMessage", obstacle_message) \
	X(NUMBER, "failures",        backoff.failures) \
	X(NUMBER, "restartAtMs",     restart_at_ms) \
	X(NUMBER, "restartWaitMs",   restart_wait_ms) \
	X(NUMBER, "killAtMs",        kill_at_ms) \
	X(NUMBER, "signalledMs",     signalled_ms) \
	X(FLAG,   "replaced",        replaced) \
	X(FLAG,   "awaitsPostStart", awaits_post_start) \
	X(FLAG,   "awaitsStartup",   awaits_startup) \
	X(FLAG,   "unready",         unready) \
	X(NUMBER, "stopBeganMs",     stop_began_ms) \
	X(FLAG,   "preStopDone",     pre_stop_done) \
	X(FLAG,   "sick",            sick)

#define SAVE(type, key, field) SAVE_##type(key, it->field);
#define SAVE_NUMBER(key, field) json_put_int(out, key, (int64_t)(field))
#define SAVE_FLAG(key, field) json_put_bool(out, key, field)
#define SAVE_TEXT(key, field) json_put_str(out, key, field)
#define SAVE_JSON(key, field) json_share(out, key, field)

#define LOAD(type, key, field) LOAD_##type(key, it->field);
#define LOAD_NUMBER(key, field) (field) = (__typeof__(field))json_int(in, key, 0)
#define LOAD_FLAG(key, field) (field) = json_flag(in, key, false)
#define LOAD_TEXT(key, field) str_set(&(field), json_str(in, key))
#define LOAD_JSON(key, field) json_replace(&(field), json_object_get(json_key(in, key)))
/* clang-format on */

static int index_of(const char *const *names, int count, const char *name)
{
	for (int i = 0; i < count; i++)
		if (text_equal(names[i], name))
			return i;
	return -1;
}

static int state_of(json *saved)
{
	return index_of(container_state_names, CONTAINER_STATE_COUNT, json_str(saved, "state"));
}

enum phase record_phase(json *status)
{
	int phase = index_of(phase_names, PHASE_COUNT, json_str(status, "phase"));
	return phase < 0 ? PHASE_PENDING : (enum phase)phase;
}

static json *save_container(const struct container *it)
{
	json *out = json_new_object();
	json_put_str(out, "name", it->name);
	json_put_str(out, "state", container_state_names[it->state]);
	json_put_str(out, "id", it->id);
	CONTAINER_FIELDS(SAVE)
	return out;
}

json *record_save(const struct life *it)
{
	json *out = json_new_object();
	json_put_int(out, "version", RECORD_VERSION);
	json_put_str(out, "phase", phase_names[it->phase]);
	LIFE_FIELDS(SAVE)
	json_put(out, "transitions", json_copy(it->transitions));
	json_put_array(out, "containers");
	life_each(it, c)
		json_push(json_put_array(out, c->kind == CONTAINER_EPHEMERAL ? "ephemeralContainers"
									     : "containers"),
			  save_container(c));
	return out;
}

static bool is_sound(json *saved)
{
	const char *id = json_str_or(saved, "id", "");
	bool has_id = strlen(id) == KEEPER_ID_LEN && text_is_name(id);
	int state = state_of(saved);
	if (state < 0 || !json_str(saved, "name") || (*id && !has_id))
		return false;
	return state == CONTAINER_TERMINATED ? json_key(saved, "ended") != NULL
					     : state == CONTAINER_WAITING || has_id;
}

static void load_container(struct container *it, json *in)
{
	it->state = (enum container_state)state_of(in);
	snprintf(it->id, sizeof(it->id), "%s", json_str_or(in, "id", ""));
	CONTAINER_FIELDS(LOAD)
}

int record_load(struct life *it, json *in, struct err *e)
{
	json *containers = json_key(in, "containers"), *ephemeral = json_key(in, "ephemeralContainers");
	if (json_int(in, "version", 0) != RECORD_VERSION)
		return err_msg(e, -EPROTO, "the pod's record is not of version %d", RECORD_VERSION);
	bool fits = json_count(containers) == it->count &&
		    (uint64_t)json_int(in, "initsPassed", -1) <= it->init_count;
	for (size_t i = 0; fits && i < it->count; i++)
		fits = is_sound(json_item(containers, i)) &&
		       json_str_is(json_item(containers, i), "name", it->containers[i].name);
	json_each(ephemeral, saved)
		fits = fits && is_sound(saved) && !json_find(containers, "name", json_str(saved, "name"));
	if (!fits)
		return err_msg(e, -EINVAL, "the pod's record does not match its containers");

	it->phase = record_phase(in);
	LIFE_FIELDS(LOAD)
	json_each_key(json_key(in, "transitions"), entry)
		json_share(it->transitions, entry.key, entry.value);
	for (size_t i = 0; i < it->count; i++)
		load_container(&it->containers[i], json_item(containers, i));
	/* Also those that the manifest lacks: it may be a stale one, and they must not start again. */
	json_each(ephemeral, saved)
		load_container(life_add_ephemeral(it, json_str(saved, "name")), saved);
	return 0;
}

/* Put it back as it was before its last end, and let that end decide again whether it restarts. */
static void recover_container(struct life *life, struct container *c, json *status)
{
	json *running = json_at(status, "state.running"), *terminated = json_at(status, "state.terminated");
	c->ended = json_copy(json_at(status, "lastState.terminated"));
	/* One that waits with an instance that has not ended is in its postStart hook. */
	const char *id = json_str(status, "containerID");
	bool has_instance = running || terminated ||
			    (id && c->has_post_start && !json_str_is(c->ended, "containerID", id));
	if (!has_instance && !c->ended)
		return;
	c->starts = json_int(status, "restartCount", 0) + 1;
	c->started_s = clock_parse(json_str(running, "startedAt"));
	c->facts = json_new_object();
	json_share(c->facts, "containerID", json_key(status, "containerID"));
	json_share(c->facts, "image", json_key(status, "image"));
	json_share(c->facts, "imageID", json_key(status, "imageID"));
	if (has_instance)
		c->state = CONTAINER_RUNNING;
	if (terminated)
		life_exited(life, c, json_copy(terminated), 0);
}

void record_recover(struct life *life, json *status)
{
	life->start_s = clock_parse(json_str(status, "startTime"));
	json_each(json_key(status, "conditions"), condition) {
		json *transition = json_put_object(life->transitions, json_str_or(condition, "type", ""));
		json_share(transition, "status", json_key(condition, "status"));
		json_share(transition, "lastTransitionTime", json_key(condition, "lastTransitionTime"));
	}
	json_each(json_key(status, "ephemeralContainerStatuses"), known)
		life_add_ephemeral(life, json_str_or(known, "name", ""));
	life_each(life, c) {
		json *list = json_key(status, container_names[c->kind].statuses);
		recover_container(life, c, json_find(list, "name", c->name));
	}
	if (record_phase(status) > life->phase)
		life->phase = record_phase(status);
}
