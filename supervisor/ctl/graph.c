#include "supervisor/ctl/graph.h"

#include "base/child.h"
#include "base/text.h"
#include "supervisor/ctl/output.h"

#define TERMINAL "[*]"

json *graph_load(void)
{
	auto_free char *worker = child_sibling("podvisor-podworker");
	const struct child_plan plan = { worker, (const char *const[]){ worker, "--graph", NULL },
					 .dies_with_us = true };
	auto_buf struct buf said = { 0 };
	auto_buf struct buf complaint = { 0 };
	struct err e;
	int code = child_run(&plan, NULL, &said, &complaint, &e);
	if (code < 0)
		output_fail(OUTCOME_FAILED, "%s", e.text);
	auto_free char *cause = text_trimmed(buf_str(&complaint));
	if (code > 0)
		output_fail(OUTCOME_FAILED, "%s --graph exited with %d: %s", worker, code, cause);
	json *machine = json_parse(buf_str(&said), said.len, &e);
	if (!json_count(json_key(machine, "states")))
		output_fail(OUTCOME_FAILED, "%s --graph printed no state machine", worker);
	return machine;
}

static void add_edge(struct buf *out, const char *from, const char *to, const char *label)
{
	auto_free char *edge = xasprintf("    %s --> %s%s", from, to, label);
	text_printable(out, edge);
	buf_puts(out, "\n");
}

void graph_render(struct buf *out, json *machine)
{
	json *states = json_key(machine, "states");
	buf_puts(out, "stateDiagram-v2\n");
	add_edge(out, TERMINAL, json_str_or(machine, "initial", ""), "");
	json_each(states, state) {
		const char *name = json_str_or(state, "name", "");
		json_each(json_key(state, "next"), next)
			add_edge(out, name, json_str_or(next, "", ""), "");
		if (!json_count(json_key(state, "next")))
			add_edge(out, name, TERMINAL, "");
	}

	/* The runtime takes these whatever the table allows. */
	const char *deleted = json_str_or(machine, "deleted", "");
	json_each(states, state)
		if (!json_str_is(state, "name", deleted))
			add_edge(out, json_str_or(state, "name", ""), deleted, ": deleted");
}
