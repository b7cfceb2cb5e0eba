#include "base/child.h"

#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"
#include "tests/unit/scratch.h"

#define SHELL(script)                                                                                        \
	.path = "/bin/sh", .argv = (const char *const[])                                                     \
	{                                                                                                    \
		"sh", "-c", script, NULL                                                                     \
	}

static struct err e;

static void quit(void *arg)
{
	(void)arg;
	loop_quit(0);
}

TEST(a_run_passes_input_output_environment_and_code)
{
	auto_buf struct buf out = { 0 };
	auto_buf struct buf err = { 0 };
	struct child_plan plan = { SHELL("read x; echo $x; echo $A >&2; exit 3"),
				   .envp = (const char *const[]){ "A=b", NULL } };
	assert_int_equal(child_run(&plan, "in\n", &out, &err, &e), 3);
	assert_string_equal(buf_str(&out), "in\n");
	assert_string_equal(buf_str(&err), "b\n");
	assert_int_equal(child_run(&plan, NULL, &out, NULL, &e), 3);
	assert_string_equal(buf_str(&out), "in\n\nb\n");
}

TEST(a_missing_program_says_so)
{
	auto_buf struct buf out = { 0 };
	struct child_plan plan = { .path = "./absent", .argv = (const char *const[]){ "absent", NULL } };
	assert_int_equal(child_run(&plan, NULL, &out, NULL, &e), 127);
	assert_string_equal(buf_str(&out), "cannot run ./absent: No such file or directory\n");
}

TEST(ignored_and_blocked_signals_are_not_inherited)
{
	auto_buf struct buf out = { 0 };
	struct child_plan plan = { .path = "/bin/cat",
				   .argv = (const char *const[]){ "cat", "/proc/self/status", NULL } };
	signal(SIGPIPE, SIG_IGN);
	loop_on_signal(SIGUSR1, quit, NULL);
	assert_int_equal(child_run(&plan, NULL, &out, NULL, &e), 0);
	/* The upper half holds two signals that libc keeps to itself. */
	assert_contains(buf_str(&out), "SigBlk:\t0000000000000000");
	assert_contains(buf_str(&out), "0000000\nSigCgt");
}

TEST(a_lost_exit_status_is_not_success)
{
	auto_buf struct buf out = { 0 };
	signal(SIGCHLD, SIG_IGN);
	int code = child_run(&(struct child_plan){ SHELL("exit 1") }, NULL, &out, NULL, &e);
	signal(SIGCHLD, SIG_DFL);
	assert_int_equal(code, 255);
}

TEST(a_killed_leader_takes_its_group_along)
{
	int fds[2];
	assert_int_equal(pipe2(fds, O_CLOEXEC), 0);
	auto_close int output = fds[0];
	struct child child = { 0 };
	struct child_plan plan = { SHELL("(echo >&3; sleep 30; echo survived >&3) & wait"), .extra = fds[1],
				   .own_session = true };
	assert_succeeds(child_start(&child, &plan, quit, NULL, &e), e);
	close(fds[1]);
	assert_int_equal(read(output, &(char){ 0 }, 1), 1);
	child_signal(&child, SIGKILL);
	loop_run();
	assert_int_equal(child.code, 128 + SIGKILL);
	assert_int_equal(child.pid, 0);
	assert_int_equal(read(output, &(char){ 0 }, 1), 0);
}

TEST(a_child_can_die_with_its_parent)
{
	int fds[2];
	assert_int_equal(pipe2(fds, O_CLOEXEC), 0);
	auto_close int output = fds[0];
	pid_t parent = fork();
	if (parent == 0) {
		struct child_plan plan = { SHELL("echo; sleep 30 >&-; echo survived"), .out = fds[1],
					   .dies_with_us = true, .own_session = true };
		pid_t pid = child_spawn(&plan, &e);
		_exit(read(output, &(char){ 0 }, 1) != 1 || write(fds[1], &pid, sizeof(pid)) < 0);
	}
	close(fds[1]);
	pid_t group = 0;
	assert_int_equal(waitpid(parent, NULL, 0), parent);
	assert_int_equal(read(output, &group, sizeof(group)), sizeof(group));
	assert_int_equal(read(output, &(char){ 0 }, 1), 0);
	assert_true(group > 1);
	kill(-group, SIGKILL);
}

TEST(a_search_finds_only_executable_files)
{
	scratch_write("plain/tool", "x");
	scratch_write("directory/tool/x", "x");
	assert_succeeds(file_make_dirs(AT_FDCWD, "bin", 0755, &e), e);
	assert_succeeds(file_write(AT_FDCWD, "bin/tool", "", 0, 0755, FILE_IN_PLACE, &e), e);
	auto_free char *found = child_find("tool", "absent::plain:directory:bin");
	assert_string_equal(found, "bin/tool");
	assert_null(child_find("tool", "plain"));
	assert_null(child_find("tool", NULL));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(a_run_passes_input_output_environment_and_code),
		scratch_test(a_missing_program_says_so),
		scratch_test(ignored_and_blocked_signals_are_not_inherited),
		scratch_test(a_lost_exit_status_is_not_success),
		scratch_test(a_killed_leader_takes_its_group_along),
		scratch_test(a_child_can_die_with_its_parent),
		scratch_test(a_search_finds_only_executable_files),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
