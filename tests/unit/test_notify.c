#include "supervisor/notify.h"

#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/loop.h"
#include "base/text.h"
#include "podvisor/clock.h"
#include "tests/unit/property.h"

static int manager = -1;

/* Be the manager, at an abstract address. */
static void start(const char *watchdog_usec, pid_t watchdog_pid)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	socklen_t len = sizeof(address);
	close_if_open(&manager);
	manager = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	assert_int_equal(bind(manager, (struct sockaddr *)&address, sizeof(address.sun_family)), 0);
	assert_int_equal(getsockname(manager, (struct sockaddr *)&address, &len), 0);
	*address.sun_path = '@';
	auto_free char *pid = xasprintf("%d", watchdog_pid);
	setenv("NOTIFY_SOCKET", address.sun_path, 1);
	setenv("WATCHDOG_USEC", watchdog_usec, 1);
	setenv("WATCHDOG_PID", pid, 1);
	notify_start();
}

/* The next message, or "". */
static const char *heard(void)
{
	static char text[8192];
	ssize_t len = recv(manager, text, sizeof(text) - 1, 0);
	text[len < 0 ? 0 : len] = '\0';
	return text;
}

static void quit(void *unused)
{
	(void)unused;
	loop_quit(0);
}

static const char *awaited(void)
{
	struct loop_io io = { 0 };
	struct loop_timer deadline = { 0 };
	loop_io_start(&io, manager, EPOLLIN, quit, NULL);
	loop_timer_in(&deadline, SECONDS(30), quit, NULL);
	loop_run();
	loop_io_stop(&io);
	loop_timer_stop(&deadline);
	return heard();
}

TEST(the_variables_are_hidden_until_they_are_passed_on)
{
	start("0", 7);
	assert_true(!getenv("NOTIFY_SOCKET") && !getenv("WATCHDOG_USEC") && !getenv("WATCHDOG_PID"));
	notify_pass_on();
	assert_true(text_starts(getenv("NOTIFY_SOCKET"), "@"));
	assert_true(text_equal(getenv("WATCHDOG_USEC"), "0") && text_equal(getenv("WATCHDOG_PID"), "7"));
}

TEST(only_our_own_valid_watchdog_is_fed)
{
	start("3000", getpid() + 1);
	assert_string_equal(heard(), "");
	start("soon", getpid());
	assert_string_equal(heard(), "");
	start("3000", getpid());
	for (int i = 0; i < 3; i++)
		assert_string_equal(awaited(), "WATCHDOG=1\n");
}

TEST(a_reload_has_its_monotonic_time)
{
	static const char prefix[] = "RELOADING=1\nMONOTONIC_USEC=";
	start("0", 0);
	int64_t before_ms = clock_ms();
	notify_reloading();
	const char *message = heard();
	assert_true(text_starts(message, prefix));
	assert_in_range(strtoll(message + strlen(prefix), NULL, 10) / 1000, before_ms, clock_ms());
}

TEST(a_status_stays_one_short_line)
{
	start("0", 0);
	notify_status("a\nREADY=1");
	assert_string_equal(heard(), "STATUS=a\\x0aREADY=1\n");
	char endless[5000] = { 0 };
	memset(endless, '\n', sizeof(endless) - 1);
	notify_status(endless);
	assert_in_range(strlen(heard()), 100, 4095);
}

TEST(a_manager_that_does_not_read_gets_the_newest_later)
{
	start("0", 0);
	for (int i = 0; i < 20000; i++)
		notify_status("old");
	notify_ready();
	notify_stopping();
	notify_status("new");
	for (const char *message; *(message = heard());)
		assert_string_equal(message, "STATUS=old\n");
	assert_string_equal(awaited(), "STOPPING=1\nSTATUS=new\n");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_variables_are_hidden_until_they_are_passed_on),
		cmocka_unit_test(only_our_own_valid_watchdog_is_fed),
		cmocka_unit_test(a_reload_has_its_monotonic_time),
		cmocka_unit_test(a_status_stays_one_short_line),
		cmocka_unit_test(a_manager_that_does_not_read_gets_the_newest_later),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
