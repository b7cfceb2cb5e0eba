#include "operator/table.h"

#include <string.h>

#include "base/text.h"

static int check_names(const struct op_def *def, struct err *e)
{
	if (!text_is_name(def->name) || !def->api_version || !text_is_name(def->kind) ||
	    !text_is_name(def->plural))
		return err_msg(e, -EINVAL, "a table needs its name, api_version, kind and plural");
	if (def->finalizer && !strchr(def->finalizer, '/'))
		return err_msg(e, -EINVAL, "the finalizer \"%s\" needs a domain, as in example.com/name",
			       def->finalizer);
	if (def->webhook && (!def->webhook->admit || !text_is_name(def->webhook->secret)))
		return err_msg(e, -EINVAL, "the webhook needs its hook, and the name of a Secret");
	return 0;
}

static int check_state(const struct op_def *def, int index, struct err *e)
{
	const struct op_state *state = &def->states[index];
	if (!state->name)
		return err_msg(e, -EINVAL, "state %d has no name", index);
	if (!state->step)
		return err_msg(e, -EINVAL, "state %s has no step", state->name);
	for (int i = 0; i < index; i++)
		if (text_equal(def->states[i].name, state->name))
			return err_msg(e, -EINVAL, "two states are called %s", state->name);
	for (int i = 0; i < OP_MAX_STATES; i++)
		if (state->next & OP_TO(i) && (i >= def->state_count || !def->states[i].name))
			return err_msg(e, -EINVAL,
				       "state %s has a transition to state %d, which is not declared",
				       state->name, i);
	return 0;
}

int table_check(const struct op_def *def, struct err *e)
{
	int count = def->states ? def->state_count : 0;
	if (count > OP_MAX_STATES || def->initial < 0 || def->initial >= count || def->deleted < 0 ||
	    def->deleted >= count)
		return err_msg(e, -EINVAL,
			       "a table has 1 to %d states, among them the initial and the deleted one",
			       OP_MAX_STATES);
	if (def->initial == def->deleted)
		return err_msg(e, -EINVAL, "the initial and the deleted state must differ");
	uint32_t reached = OP_TO(def->initial) | OP_TO(def->deleted);
	for (int round = 0; round < count; round++)
		for (int i = 0; i < count; i++)
			reached |= reached & OP_TO(i) ? def->states[i].next : 0;

	int r = 0;
	for (int i = 0; r == 0 && i < count; i++)
		r = check_state(def, i, e);
	for (int i = 0; r == 0 && i < count; i++)
		if (!(reached & OP_TO(i)))
			r = err_msg(e, -EINVAL, "state %s cannot be reached", def->states[i].name);
	return r < 0 ? r : check_names(def, e);
}

json *table_graph(const struct op_def *def)
{
	json *graph = json_new_object();
	json_put_str(graph, "initial", def->states[def->initial].name);
	json_put_str(graph, "deleted", def->states[def->deleted].name);
	for (const struct op_state *state = def->states; state < def->states + def->state_count; state++) {
		json *entry = json_push(json_put_array(graph, "states"), json_new_object());
		json_put_str(entry, "name", state->name);
		json *next = json_put_array(entry, "next");
		for (int i = 0; i < def->state_count; i++)
			if (state->next & OP_TO(i))
				json_push_str(next, def->states[i].name);
	}
	return graph;
}

json *table_describe(const struct op_def *def)
{
	json *description = json_new_object();
	json_put_int(description, "version", TABLE_VERSION);
	json_put_str(description, "name", def->name);
	json_put_str(description, "apiVersion", def->api_version);
	json_put_str(description, "kind", def->kind);
	json_put_str(description, "plural", def->plural);
	json_put_str(description, "finalizer", def->finalizer);
	if (def->webhook) {
		json *webhook = json_put_object(description, "webhook");
		json_put_str(webhook, "secret", def->webhook->secret);
		json_put_bool(webhook, "deletes", def->webhook->judges_deletes);
	}
	return description;
}
