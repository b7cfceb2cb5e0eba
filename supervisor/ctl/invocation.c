#include "supervisor/ctl/invocation.h"

#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/text.h"
#include "proto/settings.h"
#include "supervisor/config_values.h"

enum {
	FLAG_OUTPUT,
	FLAG_FOLLOW,
	FLAG_AUTHFILE,
	FLAG_NAME,
	FLAG_RUN_DIR,
	FLAG_TIMEOUT,
	FLAG_HELP,
	FLAG_VERSION,
	FLAG_COUNT
};

const struct ctl_flag ctl_flags[] = {
	[FLAG_OUTPUT] = { "output", 'o', "FORMAT", NULL, "text (the default) or json." },
	[FLAG_FOLLOW] = { "follow", 'f', NULL, "events", "Go on printing events as they happen." },
	[FLAG_AUTHFILE] = { "authfile", 0, "FILE", "image pull",
			    "A Docker config.json with the registry's credentials." },
	[FLAG_NAME] = { "name", 0, "IMAGE", "image import",
			"The image's name, in place of any in the archive." },
	[FLAG_RUN_DIR] = { "run-dir", 0, "DIR", NULL,
			   "The supervisor's. Default: $PODVISOR_RUN_DIR, else " DEFAULT_RUN_DIR "." },
	[FLAG_TIMEOUT] = { "timeout", 0, "DURATION", NULL,
			   "How long to wait for the answer, such as 500ms or 1m30s." },
	[FLAG_HELP] = { "help", 'h', NULL, NULL, "Explain podvisorctl, or the command." },
	[FLAG_VERSION] = { "version", 0, NULL, NULL, "Print the version." },
	[FLAG_COUNT] = { 0 },
};

/* The line taken apart, but not yet judged. */
struct line {
	const char *const *next;
	const char *values[FLAG_COUNT]; /* NULL: not given */
	const char *words[4];           /* the verb's one or two, its operand, and one too many */
	size_t word_count;
};

/* `attached` is the value that came in the same word, or NULL. */
static int take_flag(struct line *line, const struct ctl_flag *flag, const char *attached, struct err *e)
{
	if (!flag->shape && attached)
		return err_msg(e, -EINVAL, "--%s takes no value", flag->name);
	if (flag->shape && !attached && !*line->next)
		return err_msg(e, -EINVAL, "--%s needs a value", flag->name);
	line->values[flag - ctl_flags] = attached ? attached : flag->shape ? *line->next++ : "";
	return 0;
}

static int read_long_flag(struct line *line, const char *text, struct err *e)
{
	size_t len = strcspn(text, "=");
	auto_free char *name = xstrndup(text, len);
	for (const struct ctl_flag *flag = ctl_flags; flag->name; flag++)
		if (text_equal(flag->name, name))
			return take_flag(line, flag, text[len] ? text + len + 1 : NULL, e);
	return err_msg(e, -EINVAL, "unknown flag --%.200s", name);
}

/* Switches may share a dash, as in -fojson. */
static int read_short_flags(struct line *line, const char *word, struct err *e)
{
	for (const char *at = word + 1; *at;) {
		const struct ctl_flag *flag = ctl_flags;
		while (flag->name && flag->letter != *at)
			flag++;
		if (!flag->name)
			return err_msg(e, -EINVAL, "unknown flag %.200s", word);
		at++;
		if (flag->shape || *at == '=')
			return take_flag(line, flag, *at ? at + (*at == '=') : NULL, e);
		line->values[flag - ctl_flags] = "";
	}
	return 0;
}

static int split(struct line *line, struct err *e)
{
	bool flags_ended = false;
	int r = 0;
	while (r == 0 && *line->next) {
		const char *word = *line->next++;
		if (flags_ended || word[0] != '-' || !word[1]) {
			if (line->word_count < COUNT(line->words))
				line->words[line->word_count++] = word;
		} else if (text_equal(word, "--")) {
			flags_ended = true;
		} else {
			r = word[1] == '-' ? read_long_flag(line, word + 2, e)
					   : read_short_flags(line, word, e);
		}
	}
	return r;
}

/* Make one word of a verb's two, from that place on. */
static void join_group(struct line *line, size_t at)
{
	const char **words = line->words + at;
	auto_free char *both = words[0] && words[1] ? xasprintf("%s %s", words[0], words[1]) : NULL;
	const struct verb *verb = verb_find(both);
	if (!verb)
		return;
	words[0] = verb->name;
	memmove(words + 1, words + 2, (COUNT(line->words) - at - 2) * sizeof(*words));
	line->words[COUNT(line->words) - 1] = NULL;
}

static int choose_verb(struct line *line, struct invocation *call, struct err *e)
{
	join_group(line, text_equal(line->words[0], "help"));
	const char *name = line->words[0];
	if (line->values[FLAG_HELP] || line->values[FLAG_VERSION]) {
		call->verb = verb_find(line->values[FLAG_HELP] ? "help" : "version");
		call->operand = line->values[FLAG_HELP] ? name : NULL;
		return 0;
	}
	if (!name)
		return err_msg(e, -EINVAL, "no command was given");
	const struct verb *verb = call->verb = verb_find(name);
	if (verb_is_group(name))
		return line->words[1]
			       ? err_msg(e, -EINVAL, "unknown command \"%s %.200s\"", name, line->words[1])
			       : err_msg(e, -EINVAL, "%s: its command is missing", name);
	if (!verb)
		return err_msg(e, -EINVAL, "unknown command \"%.200s\"", name);

	call->operand = line->words[1];
	const char *extra = line->words[verb->operand ? 2 : 1];
	if (extra)
		return err_msg(e, -EINVAL, "%s: \"%.200s\" is one argument too many", name, extra);
	if (call->operand ? !*call->operand : verb->operand && *verb->operand != '[')
		return err_msg(e, -EINVAL, "%s: %s is missing", name, verb->operand);
	for (const struct ctl_flag *flag = ctl_flags; flag->name; flag++)
		if (line->values[flag - ctl_flags] && flag->only_for && !text_equal(flag->only_for, name))
			return err_msg(e, -EINVAL, "--%s is only for %s", flag->name, flag->only_for);
	return 0;
}

static int read_values(const char *const *values, struct invocation *call, struct err *e)
{
	call->follow = values[FLAG_FOLLOW];
	call->auth_file = values[FLAG_AUTHFILE];
	call->name = values[FLAG_NAME];
	call->as_json = text_equal(values[FLAG_OUTPUT], "json");
	if (values[FLAG_OUTPUT] && !call->as_json && !text_equal(values[FLAG_OUTPUT], "text"))
		return err_msg(e, -EINVAL, "--output: \"%.200s\" is neither text nor json",
			       values[FLAG_OUTPUT]);

	const char *inherited = getenv("PODVISOR_RUN_DIR");
	call->run_dir = values[FLAG_RUN_DIR];
	if (!call->run_dir)
		call->run_dir = inherited && *inherited ? inherited : DEFAULT_RUN_DIR;
	if (!*call->run_dir)
		return err_msg(e, -EINVAL, "--run-dir: the path is empty");

	const struct value_input timeout = { values[FLAG_TIMEOUT], NULL, 1, SECONDS(24 * 3600) };
	auto_json json *ms = NULL;
	if (timeout.text && value_duration.parse(&timeout, &ms, e) < 0)
		return err_wrap(e, -EINVAL, "--timeout");
	call->timeout_ms = json_int(ms, "", 0);
	return 0;
}

int invocation_parse(const char *const *argv, struct invocation *out, struct err *e)
{
	struct line line = { .next = argv + (*argv != NULL) };
	struct invocation call = { 0 };
	int r = split(&line, e);
	r = r < 0 ? r : choose_verb(&line, &call, e);
	r = r < 0 ? r : read_values(line.values, &call, e);
	if (r == 0)
		*out = call;
	return r;
}
