/* Whom the process provider signals. The tests have a session and a PID namespace to themselves. */
#include <sched.h>
#include <signal.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/child.h"
#include "podworker/probe/kin.h"
#include "podworker/provider/process/brand.h"
#include "podworker/provider/process/remains.h"
#include "tests/unit/scratch.h"

#define ID "0123456789abcdef"
#define LIMIT_S 120

static int64_t next_brand;

static bool take_next_brand(void)
{
	return !next_brand || brand_take(next_brand, &(struct err){ "" }) == 0;
}

/* Returns once the script has printed a line. */
static pid_t start(const char *script, const char *argument, int64_t brand)
{
	int ends[2];
	struct err e;
	assert_int_equal(pipe2(ends, O_CLOEXEC), 0);
	next_brand = brand;
	pid_t pid = child_spawn(
		&(struct child_plan){ .path = "/bin/sh",
				      .argv = (const char *[]){ "sh", "-c", script, argument, NULL },
				      .out = ends[1],
				      .last_step = take_next_brand },
		&e);
	assert_succeeds(pid, e);
	close(ends[1]);
	assert_int_equal(read(ends[0], &(char){ 0 }, 1), 1);
	close(ends[0]);
	return pid;
}

static pid_t start_idle(const char *argument, int64_t brand)
{
	return start("echo; while :; do sleep 1; done", argument, brand);
}

/* A SIGKILL or SIGSTOP that was sent before would show instead. */
static void assert_unharmed(pid_t pid)
{
	int status = 0;
	assert_int_equal(kill(pid, SIGTERM), 0);
	assert_int_equal(waitpid(pid, &status, WUNTRACED), pid);
	assert_true(WIFSIGNALED(status) && WTERMSIG(status) == SIGTERM);
}

TEST(a_pid_that_names_no_single_stranger_is_never_signalled)
{
	pid_t bystander = start_idle("/containers/" ID, 0);
	const pid_t pids[] = { 0, -1, 1, -getpgrp(), -bystander, INT32_MIN, getpid() };
	for (size_t i = 0; i < COUNT(pids); i++) {
		kin_kill(pids[i]);
		remains_signal(NULL, ID, pids[i], SIGKILL);
	}
	assert_unharmed(bystander);
}

TEST(a_saved_pid_counts_only_while_it_is_the_wardens)
{
	pid_t successor = start_idle("/log/" ID ".log", 0), warden = start_idle("/containers/" ID, 0);
	remains_signal(NULL, ID, successor, SIGKILL);
	remains_signal(NULL, "", successor, SIGKILL);
	remains_signal(NULL, ID, warden, SIGKILL);
	assert_unharmed(successor);
	assert_int_equal(child_wait(warden), 137);
}

TEST(a_brand_finds_daemons_and_nobody_else)
{
	int64_t brand = brand_new();
	pid_t plain = start_idle("plain", 0), other = start_idle("other", brand_new());
	assert_int_equal(child_wait(start("env -i setsid --fork sleep 600; echo", "parent", brand)), 0);
	static const int64_t no_brands[] = { 0, -1, 1, INT64_MAX };
	for (size_t i = 0; i < COUNT(no_brands); i++)
		assert_int_equal(brand_kill(no_brands[i]), 0);
	assert_int_equal(brand_kill(brand), 1);
	while (brand_kill(brand)) /* it stays our zombie, which must not count */
		usleep(1000);
	assert_unharmed(plain);
	assert_unharmed(other);
}

static void on_overdue(int signo)
{
	_exit(128 + signo);
}

/* The parent only passes the child's exit code on. */
static void go_on_in_a_child(void)
{
	pid_t pid = fork();
	if (pid)
		_exit(pid < 0 ? 1 : child_wait(pid));
	prctl(PR_SET_PDEATHSIG, SIGKILL);
}

int main(void)
{
	if (unshare(CLONE_NEWPID | CLONE_NEWNS) < 0 || mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) < 0)
		return 1;
	go_on_in_a_child();
	if (setsid() < 0 || mount("proc", "/proc", "proc", 0, NULL) < 0)
		return 1;
	signal(SIGALRM, on_overdue);
	alarm(LIMIT_S);
	go_on_in_a_child();
	prctl(PR_SET_CHILD_SUBREAPER, 1);
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_pid_that_names_no_single_stranger_is_never_signalled),
		cmocka_unit_test(a_saved_pid_counts_only_while_it_is_the_wardens),
		cmocka_unit_test(a_brand_finds_daemons_and_nobody_else),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
