/* Killing a command with all that it started. */
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/child.h"
#include "base/file.h"
#include "base/text.h"
#include "podvisor/clock.h"
#include "podworker/probe/kin.h"
#include "tests/unit/scratch.h"

#define HANG "sh -c ': >up; exec sleep 600'"

static bool all_sleep(pid_t session)
{
	auto_dir DIR *dir = opendir("/proc");
	int64_t pid;
	for (const char *name; (name = file_next_name(dir));) {
		if (text_to_int(name, &pid) < 0 || getsid((pid_t)pid) != session)
			continue;
		auto_free char *path = xasprintf("/proc/%s/stat", name);
		auto_free char *stat = file_first_line(path);
		if (!stat || !strstr(stat, ") S "))
			return false;
	}
	return true;
}

static pid_t start_until_it_hangs(const char *shell, const char *script)
{
	const char *argv[] = { "sh", "-c", script, NULL };
	auto_free char *path = child_find(shell, getenv("PATH"));
	struct err e;
	if (!path)
		fail_msg("%s is not in PATH: use `scripts/run-tests unit`", shell);
	unlink("up");
	pid_t pid = child_spawn(&(struct child_plan){ .path = path, .argv = argv, .own_session = true }, &e);
	assert_succeeds(pid, e);
	for (int64_t due_ms = clock_ms() + SECONDS(60); access("up", F_OK) < 0 || !all_sleep(pid);
	     usleep(1000))
		assert_true(clock_ms() < due_ms);
	return pid;
}

TEST(a_shell_leaves_no_zombie_and_does_not_get_to_its_next_command)
{
	static const char *const shells[] = { "sh", "bash", "busybox" };
	static const char *const scripts[] = {
		HANG "; : >late",
		HANG " || : >late",
		"cat /dev/null | " HANG "; : >late",
		"word=$(" HANG "; : >late); : >late",
		"(" HANG "; : >late); : >late",
	};
	/* As the first process of a container does, we get the orphans. */
	assert_int_equal(prctl(PR_SET_CHILD_SUBREAPER, 1), 0);
	for (size_t i = 0; i < COUNT(shells) * COUNT(scripts); i++) {
		const char *shell = shells[i / COUNT(scripts)], *script = scripts[i % COUNT(scripts)];
		pid_t pid = start_until_it_hangs(shell, script);
		int status = 0;
		kin_kill(pid);
		assert_int_equal(waitpid(pid, &status, 0), pid);
		assert_int_equal(child_code(status), 137);
		if (waitpid(-1, NULL, WNOHANG) >= 0 || access("late", F_OK) == 0)
			fail_msg("%s left something: %s", shell, script);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(a_shell_leaves_no_zombie_and_does_not_get_to_its_next_command),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
