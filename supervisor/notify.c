#include "supervisor/notify.h"

#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <time.h>
#include <unistd.h>

#include "base/log.h"
#include "base/loop.h"
#include "base/text.h"
#include "podvisor/clock.h"
#include "proto/settings.h"

#define RETRY_MS 100
#define STATUS_MAX 1024 /* systemd drops a message of more than 4096 bytes */

enum { SOCKET, WATCHDOG_USEC, WATCHDOG_PID };
static struct {
	const char *name;
	char *value;
} variables[] = {
	[SOCKET] = { "NOTIFY_SOCKET", NULL },
	[WATCHDOG_USEC] = { "WATCHDOG_USEC", NULL },
	[WATCHDOG_PID] = { "WATCHDOG_PID", NULL },
};

/* The lines that have yet to be sent, the newest of each kind. */
enum { STATE, STATUS, WATCHDOG, KINDS };
static char *unsent[KINDS];

static struct loop_timer retry, feeding;

static int send_datagram(const char *where, const struct buf *text)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	size_t len = strlen(where);
	if (!len || !strchr("/@", *where) || len >= sizeof(address.sun_path))
		return -EINVAL;
	memcpy(address.sun_path, where, len + 1);
	if (*where == '@')
		*address.sun_path = '\0';
	auto_close int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	if (fd < 0 || sendto(fd, text->data, text->len, MSG_NOSIGNAL, (struct sockaddr *)&address,
			     (socklen_t)(offsetof(struct sockaddr_un, sun_path) + len)) < 0)
		return -errno;
	return 0;
}

static void flush(void *unused)
{
	auto_buf struct buf text = { 0 };
	for (int kind = 0; kind < KINDS; kind++)
		if (unsent[kind])
			buf_printf(&text, "%s\n", unsent[kind]);
	int r = send_datagram(variables[SOCKET].value, &text);
	static int64_t next_warning_ms;
	if (r < 0 && r != -EAGAIN && log_is_due(&next_warning_ms))
		log_warn("notify the service manager at %s: %s", variables[SOCKET].value, strerror(-r));
	/* Other faults last, and get their next try with the next message. */
	if (r == -EAGAIN)
		loop_timer_in(&retry, RETRY_MS, flush, unused);
	else
		loop_timer_stop(&retry);
	for (int kind = 0; r == 0 && kind < KINDS; kind++)
		str_set(&unsent[kind], NULL);
}

static void say(int kind, const char *lines)
{
	if (!variables[SOCKET].value)
		return;
	str_set(&unsent[kind], lines);
	flush(NULL);
}

static int64_t number_in(int variable)
{
	int64_t number = 0;
	const char *text = variables[variable].value;
	return text && text_to_int(text, &number) == 0 ? number : 0;
}

static void feed(void *unused)
{
	int64_t limit_ms = number_in(WATCHDOG_USEC) / 1000;
	bool is_ours = !variables[WATCHDOG_PID].value || number_in(WATCHDOG_PID) == getpid();
	if (limit_ms <= 0 || !is_ours || !variables[SOCKET].value)
		return;
	if (settings.hang_timeout_ms && settings.hang_timeout_ms < limit_ms)
		limit_ms = settings.hang_timeout_ms;
	say(WATCHDOG, "WATCHDOG=1");
	loop_timer_in(&feeding, (limit_ms + 2) / 3, feed, unused);
}

void notify_start(void)
{
	for (size_t i = 0; i < COUNT(variables); i++) {
		const char *value = getenv(variables[i].name);
		if (value && *value)
			str_set(&variables[i].value, value);
		unsetenv(variables[i].name);
	}
	feed(NULL);
}

void notify_ready(void)
{
	auto_free char *lines = xasprintf("READY=1\n" NOTIFY_HANG_MS "=%lld\n" NOTIFY_LOG_LEVEL
					  "=%lld\n" NOTIFY_LOG_FORMAT "=%lld",
					  (long long)settings.hang_timeout_ms, (long long)settings.log_level,
					  (long long)settings.log_format);
	say(STATE, lines);
	feed(NULL); /* at the pace of the settings, which notify_start() may not have known */
}

void notify_reloading(void)
{
	/* To the microsecond: systemd ignores a time before that of its signal. */
	struct timespec now;
	clock_gettime(CLOCK_MONOTONIC, &now);
	auto_free char *lines =
		xasprintf("RELOADING=1\nMONOTONIC_USEC=%lld", now.tv_sec * 1000000LL + now.tv_nsec / 1000);
	say(STATE, lines);
}

void notify_stopping(void)
{
	say(STATE, "STOPPING=1");
}

void notify_status(const char *text)
{
	auto_free char *start = xstrndup(text, STATUS_MAX / 4); /* an escaped byte takes four */
	auto_buf struct buf line = { 0 };
	buf_puts(&line, "STATUS=");
	text_printable(&line, start);
	say(STATUS, line.data);
}

void notify_pass_on(void)
{
	feed(NULL); /* the new program gets a whole period to start in */
	for (size_t i = 0; i < COUNT(variables); i++)
		if (variables[i].value)
			setenv(variables[i].name, variables[i].value, 1);
}
