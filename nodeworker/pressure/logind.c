#include "nodeworker/pressure/logind.h"

#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/param.h>

#include "base/backoff.h"
#include "base/bus.h"
#include "base/file.h"
#include "base/log.h"
#include "base/loop.h"
#include "base/text.h"
#include "podvisor/clock.h"
#include "proto/writes.h"

#define LOGIND "org.freedesktop.login1", "/org/freedesktop/login1"
#define MANAGER "org.freedesktop.login1.Manager"
/* Of several files the last counts, and unattended-upgrades has one too. */
#define DROP_IN_DIR "/run/systemd/logind.conf.d"
#define DROP_IN DROP_IN_DIR "/zz-podvisor.conf"
#define RAISE_TRIES 5

static struct {
	int64_t needed_ms, patience_ms;
	void (*on_change)(bool is_shutting_down);
	sd_bus *bus;
	struct loop_io io;
	struct loop_timer timer, retry;
	struct backoff backoff;
	int inhibitor, raises;
	char *fault;
} self = { .inhibitor = -1 };

static void connect_anew(void *unused);

static void complain(const char *what, const char *why)
{
	auto_free char *text = xasprintf("graceful shutdown: %s: %s", what, why);
	if (!text_equal(text, self.fault)) {
		log_warn("%s", text);
		writes_node_event(true, "FailedShutdownInhibitor", text);
	}
	str_set(&self.fault, text);
}

static void fail(const char *what, const char *why)
{
	complain(what, why);
	loop_timer_in(&self.retry, backoff_next(&self.backoff, 250, SECONDS(60)), connect_anew, NULL);
}

static void turn(void *unused)
{
	int r;
	uint64_t due_us = UINT64_MAX;
	while ((r = bus.process(self.bus, NULL)) > 0)
		continue;
	loop_timer_stop(&self.timer);
	if (r < 0 || (r = bus.get_events(self.bus)) < 0) {
		loop_io_stop(&self.io);
		fail("the system bus", strerror(-r));
		return;
	}
	loop_io_start(&self.io, bus.get_fd(self.bus), EPOLLIN | (r & POLLOUT ? EPOLLOUT : 0), turn, unused);
	if (bus.get_timeout(self.bus, &due_us) > 0 && due_us != UINT64_MAX)
		loop_timer_in(&self.timer, due_us ? SECONDS(1) : 0, turn, unused);
}

static bool has_failed(sd_bus_message *reply, const char *what)
{
	const sd_bus_error *error = bus.message_get_error(reply);
	if (error)
		fail(what, error->message ? error->message : error->name);
	return error;
}

static int on_inhibitor(sd_bus_message *reply, void *unused, sd_bus_error *unused_error)
{
	(void)unused;
	(void)unused_error;
	int fd = -1;
	if (has_failed(reply, "take an inhibitor") || bus.message_read(reply, "h", &fd) < 0)
		return 0;
	close_if_open(&self.inhibitor);
	self.inhibitor = fcntl(fd, F_DUPFD_CLOEXEC, 3);
	self.backoff = (struct backoff){ 0 };
	if (self.patience_ms >= self.needed_ms)
		str_set(&self.fault, NULL);
	log_info("a shutdown will wait up to %g s for pods", (double)logind_patience_ms() / 1000);
	return 0;
}

static void inhibit(void)
{
	bus.call_method_async(self.bus, NULL, LOGIND, MANAGER, "Inhibit", on_inhibitor, NULL, "ssss",
			      "shutdown", "podvisor", "Pods are being stopped", "delay");
}

static int raise_limit(struct err *e)
{
	auto_free char *text =
		xasprintf("[Login]\nInhibitDelayMaxSec=%lld\n", (long long)(self.needed_ms + 999) / 1000);
	int r = file_make_dirs(AT_FDCWD, DROP_IN_DIR, 0755, e);
	r = r < 0 ? r : file_write(AT_FDCWD, DROP_IN, text, strlen(text), 0644, FILE_ATOMIC, e);
	return r < 0 ? r
		     : bus.call_method_async(self.bus, NULL, BUS_SYSTEMD, "KillUnit", NULL, NULL, "ssi",
					     "systemd-logind.service", "main", SIGHUP);
}

static void ask_for_limit(void *unused);

static int on_limit(sd_bus_message *reply, void *unused, sd_bus_error *unused_error)
{
	(void)unused_error;
	uint64_t limit_us = 0;
	if (has_failed(reply, "ask logind"))
		return 0;
	bus.message_read(reply, "v", "t", &limit_us);
	self.patience_ms = (int64_t)(limit_us / 1000);
	struct err e = { "logind keeps a lower InhibitDelayMaxSec" };
	if (self.patience_ms < self.needed_ms && self.raises++ < RAISE_TRIES && raise_limit(&e) >= 0) {
		loop_timer_in(&self.retry, 50 << self.raises, ask_for_limit, unused);
		return 0;
	}
	if (self.patience_ms < self.needed_ms)
		complain("pods get less time than is configured", e.text);
	inhibit();
	return 0;
}

static void ask_for_limit(void *unused)
{
	bus.call_method_async(self.bus, NULL, LOGIND, "org.freedesktop.DBus.Properties", "Get", on_limit,
			      NULL, "ss", MANAGER, "InhibitDelayMaxUSec");
	turn(unused);
}

static int on_announcement(sd_bus_message *signal, void *unused, sd_bus_error *unused_error)
{
	(void)unused;
	(void)unused_error;
	int begins = 0;
	if (bus.message_read(signal, "b", &begins) < 0)
		return 0;
	if (!begins)
		inhibit();
	self.on_change(begins);
	return 0;
}

/* libsystemd cannot tell who owns a name, so it takes any sender of a signal that is addressed to us. */
static int on_signal(sd_bus_message *signal, void *arg, sd_bus_error *error)
{
	return bus.message_get_destination(signal) ? 0 : on_announcement(signal, arg, error);
}

static void connect_anew(void *unused)
{
	struct err e;
	loop_io_stop(&self.io);
	loop_timer_stop(&self.timer);
	if (self.bus)
		self.bus = bus.flush_close_unref(self.bus);
	self.raises = 0;
	if (bus_open(&self.bus, &e) < 0) {
		fail("logind is out of reach", e.text);
		return;
	}
	bus.match_signal_async(self.bus, NULL, LOGIND, MANAGER, "PrepareForShutdown", on_signal, NULL, NULL);
	ask_for_limit(unused);
}

void logind_start(int64_t needed_ms, void (*on_change)(bool is_shutting_down))
{
	self.needed_ms = self.patience_ms = needed_ms;
	self.on_change = on_change;
	connect_anew(NULL);
}

int64_t logind_patience_ms(void)
{
	return MIN(self.needed_ms, self.patience_ms);
}

void logind_release(void)
{
	close_if_open(&self.inhibitor);
}

const char *logind_fault(void)
{
	return self.fault;
}
