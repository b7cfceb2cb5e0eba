#include "supervisor/ctl/history.h"

#include <inttypes.h>
#include <string.h>

#include "base/text.h"
#include "supervisor/ctl/client.h"
#include "supervisor/ctl/output.h"
#include "supervisor/ctl/render.h"

/* Matched here and not by the supervisor, because the pod may be gone, or yet to come. */
static bool is_about(json *entry, const char *pod)
{
	auto_free char *full = render_name(entry);
	const char *label = json_str(entry, "controller") ? strchr(full, '/') + 1 : full;
	return !pod || json_str_is(entry, "uid", pod) || json_str_is(entry, "name", pod) ||
	       text_equal(full, pod) || text_equal(label, pod);
}

/* The events that follow those of the previous result, which may be NULL. */
static json *fetch(const struct invocation *call, json *previous)
{
	auto_json json *command = json_new_object();
	json_put_str(command, "command", "events");
	if (previous) {
		json_share(command, "run", json_key(previous, "run"));
		json_share(command, "after", json_key(previous, "serial"));
		json_put_bool(command, "wait", true);
	}
	json *result = previous ? client_await(command) : client_ask(command);
	if (!result)
		return NULL;
	json *wanted = json_new_array();
	json_each(json_key(result, "entries"), entry)
		if (is_about(entry, call->operand))
			json_push(wanted, json_object_get(entry));
	json_put(result, "entries", wanted);
	return result;
}

static bool print_entries(const struct invocation *call, json *result)
{
	auto_buf struct buf out = { 0 };
	json_each(json_key(result, "entries"), entry) {
		if (call->as_json)
			output_json(&out, entry, false);
		else
			call->verb->render(&out, entry);
	}
	return output_write(&out);
}

void history_tell_of_gaps(json *previous, json *result)
{
	int64_t missed = json_int(result, "missed", 0);
	if (!json_str_is(result, "run", json_str_or(previous, "run", "")))
		output_note("this is a new supervisor; events from before its start may have been missed");
	if (missed)
		output_note("%" PRId64
			    " of the node's events were missed: they came faster than they were read",
			    missed);
}

static void follow(const struct invocation *call, json **result)
{
	while (print_entries(call, *result)) {
		json *next = fetch(call, *result);
		if (!next)
			return;
		history_tell_of_gaps(*result, next);
		json_replace(result, next);
	}
}

/* A mistyped name must not pass for a quiet pod. */
static void insist_on_pod(const char *pod)
{
	auto_json json *command = json_new_object();
	json_put_str(command, "command", "inspect");
	json_put_str(command, "pod", pod);
	json_object_put(client_ask(command));
}

enum outcome history_run(const struct invocation *call)
{
	client_open(call);
	auto_json json *result = fetch(call, NULL);
	if (call->follow) {
		follow(call, &result);
		return OUTCOME_DONE;
	}
	if (call->operand && !json_count(json_key(result, "entries")))
		insist_on_pod(call->operand);
	if (call->as_json) {
		auto_buf struct buf out = { 0 };
		output_json(&out, result, true);
		output_write(&out);
	} else {
		print_entries(call, result);
	}
	return OUTCOME_DONE;
}
