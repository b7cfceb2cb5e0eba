/* podvisorctl's command line. */
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "podvisor/clock.h"
#include "supervisor/ctl/invocation.h"
#include "tests/unit/scratch.h"

#define WORDS_MAX 16

static struct invocation call;
static struct err e;

/* Words are separated by single spaces, so two make an empty one. */
static int parse(const char *line)
{
	static char *copy;
	static const char *argv[WORDS_MAX] = { "podvisorctl" };
	memset(argv + 1, 0, sizeof(argv) - sizeof(*argv));
	str_set(&copy, line);
	char *rest = *line ? copy : NULL;
	for (size_t i = 1; rest; i++) {
		assert_true(i + 1 < WORDS_MAX);
		argv[i] = strsep(&rest, " ");
	}
	return invocation_parse(argv, &call, &e);
}

TEST(flags_in_any_spelling_and_place_mean_the_same)
{
	static const char *const output[] = { "-o json", "-ojson", "-o=json", "--output=json",
					      "--output json" };
	static const char *const follow[] = { "-f", "--follow", "-fojson", "-fo json" };
	static const char *const run_dir[] = { "--run-dir=/a=b", "--run-dir /a=b" };
	static const char *const timeout[] = { "--timeout=1m30s", "--timeout 90s",
					       "--timeout=1s --timeout=1.5m" };
	property_rounds(500) {
		const char *flags[] = { property_pick(output), property_pick(follow), property_pick(run_dir),
					property_pick(timeout) };
		struct buf places[3] = { 0 };
		for (size_t i = 0, first = property_below(COUNT(flags)); i < COUNT(flags); i++)
			buf_printf(&property_pick(places), " %s", flags[(first + i) % COUNT(flags)]);
		auto_free char *line = xasprintf("%s events%s ns/web%s", buf_str(&places[0]),
						 buf_str(&places[1]), buf_str(&places[2]));
		for (size_t i = 0; i < COUNT(places); i++)
			buf_free(&places[i]);

		assert_succeeds(parse(line + 1), e);
		assert_string_equal(call.verb->name, "events");
		assert_string_equal(call.operand, "ns/web");
		assert_string_equal(call.run_dir, "/a=b");
		assert_int_equal(call.timeout_ms, 90000);
		assert_true(call.as_json && call.follow);
	}
}

TEST(the_run_directory_is_the_flag_else_the_variable_else_the_default)
{
	setenv("PODVISOR_RUN_DIR", "/inherited", 1);
	assert_succeeds(parse("ps --run-dir=/given"), e);
	assert_string_equal(call.run_dir, "/given");
	assert_succeeds(parse("ps"), e);
	assert_string_equal(call.run_dir, "/inherited");
	setenv("PODVISOR_RUN_DIR", "", 1);
	assert_succeeds(parse("ps"), e);
	assert_string_equal(call.run_dir, "/run/podvisor");
	assert_false(call.as_json || call.follow || call.timeout_ms || call.operand);
}

TEST(help_wins_and_two_dashes_end_the_flags)
{
	assert_succeeds(parse("restart web -h"), e);
	assert_string_equal(call.verb->name, "help");
	assert_string_equal(call.operand, "restart");
	assert_succeeds(parse("upgrade --version"), e);
	assert_string_equal(call.verb->name, "version");
	assert_succeeds(parse("inspect -- -h"), e);
	assert_string_equal(call.operand, "-h");
}

TEST(a_command_may_have_two_words)
{
	assert_succeeds(parse("image --name a:1 import -"), e);
	assert_string_equal(call.verb->name, "image import");
	assert_string_equal(call.operand, "-");
	assert_string_equal(call.name, "a:1");
	assert_succeeds(parse("help image rm"), e);
	assert_string_equal(call.operand, "image rm");
	assert_succeeds(parse("image rm a -h"), e);
	assert_string_equal(call.operand, "image rm");
}

TEST(all_after_the_dashes_is_the_command_of_exec)
{
	assert_succeeds(parse("exec -itc side web -- ls -h -- --tty"), e);
	assert_string_equal(call.operand, "web");
	assert_string_equal(call.container, "side");
	assert_true(call.with_stdin && call.with_tty);
	static const char *const command[] = { "ls", "-h", "--", "--tty" };
	for (size_t i = 0; i < COUNT(command); i++)
		assert_string_equal(call.command[i], command[i]);
	assert_null(call.command[COUNT(command)]);
}

TEST(the_flags_of_logs_make_its_query)
{
	assert_succeeds(
		parse("logs -fp web --tail 0 --timestamps --limit-bytes=7 --since-time=1970-01-01T01:00:02+01:00"),
		e);
	assert_true(call.query.follow && call.query.previous && call.query.timestamps && call.query.has_tail);
	assert_int_equal(call.query.tail_lines, 0);
	assert_int_equal(call.query.limit_bytes, 7);
	assert_int_equal(call.query.since_ns, 2000000000);

	int64_t before_ns = clock_wall_ns();
	assert_succeeds(parse("logs web --since=59.5s"), e);
	assert_in_range(call.query.since_ns + 60000000000, before_ns, clock_wall_ns());

	assert_succeeds(parse("logs web --tail -1 --limit-bytes=0 --since=0s --since-time="), e);
	assert_false(call.query.has_tail || call.query.limit_bytes || call.query.has_since ||
		     call.query.follow);
}

TEST(a_mistake_is_named)
{
	static const char *const cases[][2] = {
		{ "", "no command was given" },
		{ "pss", "unknown command \"pss\"" },
		{ "ps web", "ps: \"web\" is one argument too many" },
		{ "restart a b c d", "restart: \"b\" is one argument too many" },
		{ "inspect", "inspect: POD is missing" },
		{ "restart ", "restart: POD|ROLE is missing" },
		{ "image", "image: its command is missing" },
		{ "image push a", "unknown command \"image push\"" },
		{ "image pull", "image pull: IMAGE is missing" },
		{ "image ls a", "image ls: \"a\" is one argument too many" },
		{ "image rm a b c", "image rm: \"b\" is one argument too many" },
		{ "image rm a --authfile=f", "--authfile is only for image pull" },
		{ "ps -f", "--follow is only for events and logs" },
		{ "logs web -t", "--tty is only for exec" },
		{ "logs web --tail=-2", "--tail: \"-2\" is not a whole number of -1 or more" },
		{ "logs web --limit-bytes=1k", "--limit-bytes: \"1k\" is not a whole number" },
		{ "logs web --since=5", "--since: \"5\" is not a duration" },
		{ "logs web --since-time=noon", "--since-time: \"noon\" is not a time" },
		{ "logs web --since=1s --since-time=2026-01-01T00:00:00Z", "exclude each other" },
		{ "logs web -ojson", "has no JSON form" },
		{ "exec -- ls", "exec: POD is missing" },
		{ "exec web ls", "the command is missing; it follows \"--\"" },
		{ "exec web --", "the command is missing" },
		{ "exec web main -- ls", "exec: \"main\" is one argument too many" },
		{ "exec web -- ls \xff", "is not UTF-8" },
		{ "events -f=false", "--follow takes no value" },
		{ "events --follow=false", "--follow takes no value" },
		{ "ps -o", "--output needs a value" },
		{ "ps -o yaml", "--output: \"yaml\" is neither text nor json" },
		{ "ps -x", "unknown flag -x" },
		{ "ps --out=json", "unknown flag --out" },
		{ "ps --run-dir=", "--run-dir: the path is empty" },
		{ "ps --timeout=5", "--timeout: \"5\" is not a duration" },
		{ "ps --timeout=0s", "--timeout: \"0s\" is not between" },
	};
	for (size_t i = 0; i < COUNT(cases); i++) {
		assert_int_equal(parse(cases[i][0]), -EINVAL);
		assert_contains(e.text, cases[i][1]);
	}
}

TEST(any_line_is_refused_with_a_reason_or_can_be_run)
{
	static const char *const words[] = { "ps",  "inspect",   "events", "help", "web",
					     "",    "-",         "--",     "-o",   "-f",
					     "-o=", "-fo",       "json",   "--=",  "--timeout",
					     "1s",  "--run-dir", "-\xff",  "-=",   "image",
					     "rm",  "exec",      "logs",   "-itc", "--tail" };
	property_rounds(3000) {
		auto_buf struct buf line = { 0 };
		for (size_t n = property_below(5); n--;)
			buf_printf(&line, "%s%s", property_pick(words), n ? " " : "");
		*e.text = '\0';
		if (parse(buf_str(&line)) < 0) {
			assert_true(*e.text);
			continue;
		}
		assert_true(call.verb->run && *call.run_dir);
		assert_true(!call.verb->operand_key || (call.operand && *call.operand));
		assert_true(!call.operand || call.verb->operand);
		assert_true(!call.verb->takes_command || (call.operand && *call.command));
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(flags_in_any_spelling_and_place_mean_the_same),
		cmocka_unit_test(the_run_directory_is_the_flag_else_the_variable_else_the_default),
		cmocka_unit_test(help_wins_and_two_dashes_end_the_flags),
		cmocka_unit_test(a_command_may_have_two_words),
		cmocka_unit_test(all_after_the_dashes_is_the_command_of_exec),
		cmocka_unit_test(the_flags_of_logs_make_its_query),
		cmocka_unit_test(a_mistake_is_named),
		cmocka_unit_test(any_line_is_refused_with_a_reason_or_can_be_run),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
