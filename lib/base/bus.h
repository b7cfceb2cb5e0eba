/*
 * bus.h - the system's D-Bus, by libsystemd
 *
 * The library is loaded only by a process that opens the bus, so the others do not pay for it.
 */
#pragma once

#include <systemd/sd-bus.h>

#include "podvisor/err.h"

/* clang-format off */
#define BUS_FUNCTIONS(X) \
	X(open_system) X(flush_close_unref) X(call_method) X(call_method_async) X(match_signal_async) \
	X(error_free) X(message_read) X(message_get_error) X(message_get_destination) \
	X(process) X(get_fd) X(get_events) X(get_timeout)

/* sd_bus_NAME() is bus.NAME(), once bus_open() has succeeded. */
extern struct bus {
#define X(name) __typeof__(sd_bus_##name) *name; /* NOLINT(bugprone-macro-parentheses) */
	BUS_FUNCTIONS(X)
#undef X
} bus;
/* clang-format on */

/* The destination, path and interface of systemd itself. */
#define BUS_SYSTEMD                                                                                          \
	"org.freedesktop.systemd1", "/org/freedesktop/systemd1", "org.freedesktop.systemd1.Manager"

int bus_open(sd_bus **out, struct err *e);
