#include "supervisor/ctl/invocation.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "podvisor/clock.h"
#include "proto/settings.h"
#include "supervisor/config/values.h"

#define SINCE_MAX_S INT32_MAX

enum {
	FLAG_OUTPUT,
	FLAG_FOLLOW,
	FLAG_CONTAINER,
	FLAG_PREVIOUS,
	FLAG_TAIL,
	FLAG_SINCE,
	FLAG_SINCE_TIME,
	FLAG_TIMESTAMPS,
	FLAG_LIMIT_BYTES,
	FLAG_STDIN,
	FLAG_TTY,
	FLAG_AUTHFILE,
	FLAG_NAME,
	FLAG_TOKEN,
	FLAG_CA_HASH,
	FLAG_NODE_NAME,
	FLAG_FORCE,
	FLAG_MANAGER,
	FLAG_RUN_DIR,
	FLAG_TIMEOUT,
	FLAG_HELP,
	FLAG_VERSION,
	FLAG_COUNT
};

const struct ctl_flag ctl_flags[] = {
	[FLAG_OUTPUT] = { "output", 'o', "FORMAT", { 0 }, "text (the default) or json." },
	[FLAG_FOLLOW] = { "follow", 'f', NULL, { "events", "logs" }, "Go on printing as more comes." },
	[FLAG_CONTAINER] = { "container",
			     'c',
			     "NAME",
			     { "logs", "exec" },
			     "The container, if not the pod's default one." },
	[FLAG_PREVIOUS] = { "previous", 'p', NULL, { "logs" }, "The log of the container's previous run." },
	[FLAG_TAIL] = { "tail", 0, "N", { "logs" }, "Only the last N lines; -1 is all." },
	[FLAG_SINCE] = { "since",
			 0,
			 "DURATION",
			 { "logs" },
			 "Only lines newer than that, such as 5s or 2h." },
	[FLAG_SINCE_TIME] = { "since-time", 0, "TIME", { "logs" }, "Only lines from that RFC 3339 time on." },
	[FLAG_TIMESTAMPS] = { "timestamps", 0, NULL, { "logs" }, "Begin each line with its time." },
	[FLAG_LIMIT_BYTES] = { "limit-bytes", 0, "N", { "logs" }, "Stop after N bytes; 0 is no limit." },
	[FLAG_STDIN] = { "stdin", 'i', NULL, { "exec" }, "Pass standard input to the command." },
	[FLAG_TTY] = { "tty", 't', NULL, { "exec" }, "Give the command a terminal." },
	[FLAG_AUTHFILE] = { "authfile",
			    0,
			    "FILE",
			    { "image pull" },
			    "A Docker config.json with the registry's credentials." },
	[FLAG_NAME] = { "name",
			0,
			"IMAGE",
			{ "image import" },
			"The image's name, in place of any in the archive." },
	[FLAG_TOKEN] = { "token",
			 0,
			 "TOKEN",
			 { "join" },
			 "A bootstrap token; - reads it from standard input." },
	[FLAG_CA_HASH] = { "discovery-token-ca-cert-hash",
			   0,
			   "HASH",
			   { "join" },
			   "Of the cluster's authority: sha256:HEX. Commas separate several." },
	[FLAG_NODE_NAME] = { "node-name", 0, "NAME", { "join" }, "The node's name, if not the host name." },
	[FLAG_FORCE] = { "force", 0, NULL, { "reset" }, "Do not ask first." },
	[FLAG_MANAGER] = { "manager",
			   'm',
			   "NAME",
			   { 0 },
			   "This user's manager of that name, and not the node." },
	[FLAG_RUN_DIR] = { "run-dir",
			   0,
			   "DIR",
			   { 0 },
			   "The supervisor's. Default: $PODVISOR_RUN_DIR, else " DEFAULT_RUN_DIR "." },
	[FLAG_TIMEOUT] = { "timeout",
			   0,
			   "DURATION",
			   { 0 },
			   "How long to wait for the answer, such as 500ms or 1m30s." },
	[FLAG_HELP] = { "help", 'h', NULL, { 0 }, "Explain podvisorctl, or the command." },
	[FLAG_VERSION] = { "version", 0, NULL, { 0 }, "Print the version." },
	[FLAG_COUNT] = { 0 },
};

bool ctl_flag_suits(const struct ctl_flag *flag, const struct verb *verb)
{
	if (flag == &ctl_flags[FLAG_MANAGER])
		return !verb->takes_flags;
	return !flag->only_for[0] || text_equal(flag->only_for[0], verb->name) ||
	       text_equal(flag->only_for[1], verb->name);
}

/* The line taken apart, but not yet judged. */
struct line {
	const char *const *next;
	const char *values[FLAG_COUNT]; /* NULL: not given */
	const char *words[4];           /* the verb's one or two, its operand, and one too many */
	size_t word_count;
	const char *const *command; /* the rest, if the verb takes that */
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

/* So that what kubeadm prints can be pasted whole, after "podvisorctl" or after "podvisorctl join". */
static bool is_kubeadms(const struct line *line, const char *word)
{
	bool follows_join = line->word_count == 1 && text_equal(line->words[0], "join");
	return (text_equal(word, "kubeadm") && text_equal(*line->next, "join") &&
		(follows_join || !line->word_count)) ||
	       (follows_join && text_equal(word, "join"));
}

static int split(struct line *line, struct err *e)
{
	bool flags_ended = false;
	int r = 0;
	while (r == 0 && *line->next) {
		const char *word = *line->next++;
		if (flags_ended || word[0] != '-' || !word[1]) {
			if (line->word_count < COUNT(line->words) && !is_kubeadms(line, word))
				line->words[line->word_count++] = word;
		} else if (text_equal(word, "--")) {
			const struct verb *verb = verb_find(line->words[0]);
			if (verb && (verb->takes_command || verb->takes_flags)) {
				line->command = line->next;
				break;
			}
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
	if (verb->takes_command && call->operand && (!line->command || !*line->command))
		return err_msg(e, -EINVAL, "%s: the command is missing; it follows \"--\"", name);
	if (extra && text_equal(name, "join")) /* not quoted: it may be the token */
		return err_msg(e, -EINVAL, "join: there is one argument too many");
	if (extra)
		return err_msg(e, -EINVAL, "%s: \"%.200s\" is one argument too many", name, extra);
	if (call->operand ? !*call->operand : verb->operand && *verb->operand != '[')
		return err_msg(e, -EINVAL, "%s: %s is missing", name, verb->operand);
	if (line->values[FLAG_MANAGER] && !ctl_flag_suits(&ctl_flags[FLAG_MANAGER], verb))
		return err_msg(e, -EINVAL, "%s is for a node, and not for a manager", name);
	for (const struct ctl_flag *flag = ctl_flags; flag->name; flag++)
		if (line->values[flag - ctl_flags] && !ctl_flag_suits(flag, verb))
			return err_msg(e, -EINVAL, "--%s is only for %s%s%s", flag->name, flag->only_for[0],
				       flag->only_for[1] ? " and " : "",
				       flag->only_for[1] ? flag->only_for[1] : "");
	call->command = line->command;
	return 0;
}

/* Leaves *ms alone if the flag is not given. */
static int read_duration(const char *const *values, int flag, int64_t least_ms, int64_t most_ms, int64_t *ms,
			 struct err *e)
{
	const struct value_input input = { values[flag], NULL, least_ms, most_ms };
	auto_json json *parsed = NULL;
	if (input.text && value_duration.parse(&input, &parsed, e) < 0)
		return err_wrap(e, -EINVAL, "--%s", ctl_flags[flag].name);
	*ms = json_int(parsed, "", *ms);
	return 0;
}

/* The same for a number. */
static int read_number(const char *const *values, int flag, int64_t least, int64_t *number, struct err *e)
{
	if (values[flag] && (text_to_int(values[flag], number) < 0 || *number < least))
		return err_msg(e, -EINVAL, "--%s: \"%.200s\" is not a whole number of %lld or more",
			       ctl_flags[flag].name, values[flag], (long long)least);
	return 0;
}

/* As with kubectl, the values that are its defaults ask for nothing. */
static int read_query(const char *const *values, struct logquery *q, struct err *e)
{
	int64_t tail = -1, since_ms = 0;
	int r = read_number(values, FLAG_TAIL, -1, &tail, e);
	r = r < 0 ? r : read_number(values, FLAG_LIMIT_BYTES, 0, &q->limit_bytes, e);
	r = r < 0 ? r : read_duration(values, FLAG_SINCE, 0, SECONDS(SINCE_MAX_S), &since_ms, e);
	if (r < 0)
		return r;
	q->follow = values[FLAG_FOLLOW];
	q->previous = values[FLAG_PREVIOUS];
	q->timestamps = values[FLAG_TIMESTAMPS];
	q->has_tail = tail >= 0;
	q->tail_lines = q->has_tail ? tail : 0;
	if (logquery_set(q, "sinceTime", values[FLAG_SINCE_TIME], e) < 0)
		return err_msg(e, -EINVAL, "--since-time: \"%.200s\" is not a time like 2006-01-02T15:04:05Z",
			       values[FLAG_SINCE_TIME]);
	if (since_ms && q->has_since)
		return err_msg(e, -EINVAL, "--since and --since-time exclude each other");
	auto_free char *seconds = xasprintf("%lld", (long long)(since_ms + 999) / 1000);
	return logquery_set(q, "sinceSeconds", since_ms ? seconds : NULL, e);
}

/* The runtime is told in JSON, which would put U+FFFD for other bytes, and so run another command. */
static int check_command(const char *const *command, struct err *e)
{
	for (; command && *command; command++) {
		auto_buf struct buf clean = { 0 };
		text_utf8_clean(&clean, *command, strlen(*command));
		if (clean.len != strlen(*command))
			return err_msg(e, -EINVAL, "\"%.200s\" in the command is not UTF-8", *command);
	}
	return 0;
}

static int read_values(const char *const *values, struct invocation *call, struct err *e)
{
	call->follow = values[FLAG_FOLLOW];
	call->auth_file = values[FLAG_AUTHFILE];
	call->name = values[FLAG_NAME];
	call->container = values[FLAG_CONTAINER];
	call->with_stdin = values[FLAG_STDIN];
	call->with_tty = values[FLAG_TTY];
	call->token = values[FLAG_TOKEN];
	call->ca_hashes = values[FLAG_CA_HASH];
	call->node_name = values[FLAG_NODE_NAME];
	call->is_forced = values[FLAG_FORCE];
	if (text_equal(call->verb->name, "join") && (!call->token || !call->ca_hashes))
		return err_msg(e, -EINVAL, "join: --%s is missing",
			       ctl_flags[call->token ? FLAG_CA_HASH : FLAG_TOKEN].name);
	call->as_json = text_equal(values[FLAG_OUTPUT], "json");
	if (values[FLAG_OUTPUT] && !call->as_json && !text_equal(values[FLAG_OUTPUT], "text"))
		return err_msg(e, -EINVAL, "--output: \"%.200s\" is neither text nor json",
			       values[FLAG_OUTPUT]);
	if (call->as_json && call->verb->is_raw)
		return err_msg(e, -EINVAL, "%s passes on what a container writes, and has no JSON form",
			       call->verb->name);

	const char *inherited = getenv("PODVISOR_RUN_DIR");
	call->run_dir = values[FLAG_RUN_DIR];
	call->manager = values[FLAG_MANAGER];
	if (call->manager && call->run_dir)
		return err_msg(e, -EINVAL, "--manager and --run-dir exclude each other");
	call->seeks_run_dir = call->manager || !(call->run_dir || (inherited && *inherited));
	if (!call->run_dir)
		call->run_dir = inherited && *inherited ? inherited : DEFAULT_RUN_DIR;
	if (!*call->run_dir)
		return err_msg(e, -EINVAL, "--run-dir: the path is empty");

	int r = read_duration(values, FLAG_TIMEOUT, 1, SECONDS(24 * 3600), &call->timeout_ms, e);
	return r < 0 ? r : read_query(values, &call->query, e);
}

int invocation_parse(const char *const *argv, struct invocation *out, struct err *e)
{
	struct line line = { .next = argv + (*argv != NULL) };
	struct invocation call = { 0 };
	int r = split(&line, e);
	r = r < 0 ? r : choose_verb(&line, &call, e);
	r = r < 0 ? r : read_values(line.values, &call, e);
	r = r < 0 ? r : check_command(call.command, e);
	if (r == 0)
		*out = call;
	return r;
}
