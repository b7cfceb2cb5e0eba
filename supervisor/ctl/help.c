#include "supervisor/ctl/help.h"

#include "base/text.h"
#include "supervisor/ctl/output.h"

#define ITEM "  %-22s  %s\n"

static char *synopsis(const struct verb *verb, const char *flags)
{
	return xasprintf("%s%s%s%s%s", verb->name, verb->operand ? " " : "",
			 verb->operand ? verb->operand : "", flags,
			 verb->takes_command           ? " -- COMMAND..."
			 : verb->takes_flags && *flags ? " [-- PODVISOR_FLAG...]"
						       : "");
}

/* Those of one verb, or with NULL all. */
static void list_flags(struct buf *out, const struct verb *verb)
{
	buf_puts(out, "\nFlags:\n");
	for (const struct ctl_flag *flag = ctl_flags; flag->name; flag++) {
		if (verb && !ctl_flag_suits(flag, verb))
			continue;
		auto_buf struct buf spelling = { 0 };
		if (flag->letter)
			buf_printf(&spelling, "-%c, ", flag->letter);
		buf_printf(&spelling, "--%s", flag->name);
		if (flag->shape)
			buf_printf(&spelling, "=%s", flag->shape);
		buf_printf(out, ITEM, buf_str(&spelling), flag->help);
	}
}

/* Those of one group, or with NULL all. */
static void list_verbs(struct buf *out, const char *group)
{
	buf_puts(out, "\nCommands:\n");
	for (const struct verb *verb = verbs; verb->name; verb++) {
		auto_free char *usage = synopsis(verb, "");
		if (!group || verb_is_in_group(verb, group))
			buf_printf(out, ITEM, usage, verb->summary);
	}
}

static void explain_group(struct buf *out, const char *group)
{
	buf_printf(out, "Usage: podvisorctl %s COMMAND [ARGUMENT] [FLAG...]\n", group);
	list_verbs(out, group);
}

static void explain_all(struct buf *out)
{
	buf_puts(out, "Usage: podvisorctl COMMAND [ARGUMENT] [FLAG...]\n\n"
		      "Shows and steers the podvisor of this machine. A POD is NAMESPACE/NAME, a UID,\n"
		      "or a name that only one pod has. For a manager it is an object:\n"
		      "CONTROLLER/NAMESPACE/NAME, any end of that, or a UID.\n");
	list_verbs(out, NULL);
	list_flags(out, NULL);
	buf_puts(out, "\nExit codes:\n");
#define X(name, code, meaning) buf_printf(out, "  %d  %s\n", code, meaning);
	OUTCOMES(X)
#undef X
}

static void explain_verb(struct buf *out, const struct verb *verb)
{
	auto_free char *usage = synopsis(verb, " [FLAG...]");
	buf_printf(out, "Usage: podvisorctl %s\n\n%s\n", usage, verb->summary);
	if (verb->details)
		buf_printf(out, "\n%s\n", verb->details);
	if (verb->timeout_s)
		buf_printf(out, "\nThe default timeout is %ds.\n", verb->timeout_s);
	list_flags(out, verb);
}

enum outcome help_run(const struct invocation *call)
{
	const struct verb *verb = verb_find(call->operand);
	if (call->operand && !verb && !verb_is_group(call->operand))
		output_fail(OUTCOME_USAGE, "unknown command \"%s\"; see podvisorctl --help", call->operand);
	auto_buf struct buf out = { 0 };
	if (verb)
		explain_verb(&out, verb);
	else if (call->operand)
		explain_group(&out, call->operand);
	else
		explain_all(&out);
	output_write(&out);
	return OUTCOME_DONE;
}

enum outcome help_version(const struct invocation *call)
{
	auto_buf struct buf out = { 0 };
	auto_json json *result = json_new_object();
	json_put_str(result, "version", PODVISOR_VERSION);
	if (call->as_json)
		output_json(&out, result, true);
	else
		buf_printf(&out, "podvisorctl %s\n", PODVISOR_VERSION);
	output_write(&out);
	return OUTCOME_DONE;
}
