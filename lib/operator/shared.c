/*
 * shared.c - the worker's side of the shared table (proto/reads.h)
 *
 * A step is called from its top again while its change is under way. If it then read the outcome of that
 * change, it would make a second one. So a key reads as it did until the step has been given the outcome.
 */
#include "podvisor/shared.h"

#include <stdlib.h>

#include "base/map.h"
#include "operator/link.h"
#include "proto/reads.h"

#define RETRY_MS SECONDS(5) /* after a failure of the supervisor's disk */
#define NAME_DIGITS 16

struct shared_key {
	char *id; /* of its READ */
	bool is_followed;
	json *found; /* the last FOUND's body, or NULL */
	json *given; /* the one that a step has last been given */

	json *swap;        /* the SWAP's body, until a step has its outcome */
	json *outcome;     /* the SWAPPED's */
	bool is_abandoned; /* no step will ask for the outcome */
	struct loop_timer thaw;
};

static struct {
	struct map keys;
	size_t unanswered;
	int64_t retry_at_ms;
	struct loop_timer handover; /* runs until a step has been called with the last outcome */
} self;

static const char *name_of(const struct shared_key *k)
{
	return k->id + strlen(READS_SHARED);
}

static void follow(struct shared_key *k)
{
	auto_json json *body = json_new_object();
	ipc_send(link_supervisor(), MSG_READ, k->id, body);
	k->is_followed = true;
	json_release(&k->found);
	self.unanswered++;
}

static void send_swap(const struct shared_key *k)
{
	ipc_send(link_supervisor(), MSG_SWAP, name_of(k), k->swap);
	self.unanswered++;
}

static void end_swap(void *arg)
{
	struct shared_key *k = arg;
	loop_timer_stop(&k->thaw);
	json_release(&k->swap);
	json_release(&k->outcome);
	if (k->given != k->found)
		op_wake(NULL);
}

static void on_up(void)
{
	self.unanswered = 0;
	map_each(&self.keys, struct shared_key, k) {
		if (k->is_followed)
			follow(k);
		if (k->swap && !k->outcome)
			send_swap(k);
	}
}

static void on_found(struct shared_key *k, json *body)
{
	if (!k->is_followed)
		return;
	self.unanswered -= !k->found;
	json_replace(&k->found, json_object_get(body));
}

static void on_swapped(struct shared_key *k, json *body)
{
	if (!k->swap || k->outcome || !json_str_is(body, "name", json_str(k->swap, "name")))
		return;
	self.unanswered--;
	k->outcome = json_object_get(body);
	loop_timer_in(&self.handover, 0, op_wake, NULL);
	if (k->is_abandoned)
		end_swap(k);
}

static void on_message(const struct msg *m)
{
	bool is_found = m->type == MSG_FOUND && text_starts(m->key, READS_SHARED);
	if (!is_found && m->type != MSG_SWAPPED)
		return;
	struct shared_key *k = map_get(&self.keys, m->key + (is_found ? strlen(READS_SHARED) : 0));
	auto_json json *body = k ? msg_json(m) : NULL;
	if (!body)
		return;
	(is_found ? on_found : on_swapped)(k, body);
	op_wake(NULL);
}

static void on_state_begins(void)
{
	map_each(&self.keys, struct shared_key, k) {
		k->is_abandoned = true;
		if (k->outcome)
			end_swap(k);
	}
}

static bool is_busy(void)
{
	return self.unanswered || loop_timer_running(&self.handover);
}

static int find_key(const char *name, struct shared_key **out, struct err *e)
{
	static struct link_part part = {
		.up = on_up, .message = on_message, .state_begins = on_state_begins, .is_busy = is_busy
	};
	if (!link_supervisor())
		return err_msg(e, -ENOTSUP, "only a worker can use the shared table");
	if (!shared_is_word(name, SHARED_KEY_MAX))
		return err_msg(e, -EINVAL, "a shared key has 1 to %d visible ASCII characters",
			       SHARED_KEY_MAX);
	*out = map_get(&self.keys, name);
	if (*out)
		return 0;
	if (map_count(&self.keys) == READS_MAX)
		return err_msg(e, -E2BIG, "a worker may use %d shared keys", READS_MAX);
	link_join(&part);
	*out = xcalloc(1, sizeof(**out));
	(*out)->id = xasprintf(READS_SHARED "%s", name);
	map_put(&self.keys, name, *out);
	return 0;
}

static bool is_put_off(void)
{
	if (clock_ms() >= self.retry_at_ms)
		return false;
	op_wake_at(self.retry_at_ms);
	return true;
}

static int put_off(json *failure)
{
	op_event(true, NULL, "FailedSharing", "Cannot use the shared table: %s", json_str(failure, "error"));
	self.retry_at_ms = clock_ms() + RETRY_MS;
	op_wake_at(self.retry_at_ms);
	return OP_WAIT;
}

static int give_latest(struct shared_key *k)
{
	if (!k->is_followed && !is_put_off())
		follow(k);
	if (!k->found)
		return OP_WAIT;
	if (json_str(k->found, "error")) {
		auto_json json *failure = TAKE(k->found);
		k->is_followed = false;
		return put_off(failure);
	}
	if (k->given == k->found)
		return 0;
	json_replace(&k->given, json_object_get(k->found));
	auto_json json *body = json_new_object();
	json_put_int(body, "seen", json_int(k->given, "version", 0));
	ipc_send(link_supervisor(), MSG_READ, k->id, body);
	return 0;
}

int op_shared_get(const char *key, json **value, int64_t *version, struct err *e)
{
	struct shared_key *k;
	int r = find_key(key, &k, e);
	if (r < 0)
		return r;
	if (k->outcome) /* in case the step has lost interest in it */
		loop_timer_in(&k->thaw, 0, end_swap, k);
	r = !k->swap ? give_latest(k) : k->given && !k->is_abandoned ? 0 : OP_WAIT;
	if (r != 0)
		return r;
	*value = json_key(k->given, "value");
	*version = json_int(k->given, "version", 0);
	return 0;
}

/*
 * A version is never used twice, so the same change to it is a resend, whichever process sends it.
 * But a key can be absent any number of times.
 */
static char *name_for(json *value, int64_t version)
{
	if (version)
		return xasprintf("%lld-%llx", (long long)version,
				 (unsigned long long)text_hash(TEXT_HASH_START, json_text(value)));
	char *name = xcalloc(1, NAME_DIGITS + 1);
	text_random_hex(name, NAME_DIGITS);
	return name;
}

static int start_swap(struct shared_key *k, json *value, int64_t version, struct err *e)
{
	if (value && strlen(json_text(value)) > SHARED_VALUE_MAX)
		return err_msg(e, -E2BIG, "the value takes more than %d KiB", SHARED_VALUE_MAX >> 10);
	auto_free char *name = name_for(value, version);
	auto_free char *text = xasprintf("{\"name\":\"%s\",\"version\":%lld,\"value\":%s}", name,
					 (long long)version, value ? json_text(value) : "null");
	k->swap = json_parse(text, strlen(text), e);
	if (!k->swap)
		return -EINVAL;
	k->is_abandoned = false;
	send_swap(k);
	return OP_WAIT;
}

static int swap(struct shared_key *k, json *value, int64_t version, struct err *e)
{
	if (k->outcome && json_int(k->swap, "version", 0) != version)
		end_swap(k);
	if (!k->swap)
		return is_put_off() ? OP_WAIT : start_swap(k, value, version, e);
	if (!k->outcome)
		return OP_WAIT;
	auto_json json *outcome = json_object_get(k->outcome);
	int code = (int)json_int(outcome, "code", -EIO);
	end_swap(k);
	return code == -EIO ? put_off(outcome)
	       : code < 0   ? err_msg(e, code, "%s", json_str(outcome, "error"))
			    : 0;
}

int op_shared_set(const char *key, json *value, int64_t version, struct err *e)
{
	struct shared_key *k;
	int r = find_key(key, &k, e);
	if (r < 0)
		return r;
	r = swap(k, value, version, e);
	return r < 0 ? err_wrap(e, r, "set the shared key %s", key) : r;
}
