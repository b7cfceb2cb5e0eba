/*
 * notify.h - telling the service manager how we are, by the protocol of sd_notify(3)
 *
 * The manager is systemd, or our own reaper. Without NOTIFY_SOCKET nothing here
 * does anything. Nothing blocks or fails: what the manager cannot take now is
 * sent again shortly, unless something newer has replaced it.
 */
#pragma once

/* Settings that the reaper goes by, since it reads no flags. They are sent with READY=1. */
#define NOTIFY_HANG_MS "X_PODVISOR_HANG_MS"
#define NOTIFY_LOG_LEVEL "X_PODVISOR_LOG_LEVEL"
#define NOTIFY_LOG_FORMAT "X_PODVISOR_LOG_FORMAT"

/*
 * Take NOTIFY_SOCKET, WATCHDOG_USEC and WATCHDOG_PID out of the environment, so
 * that no child sees them, and keep the watchdog fed from the event loop: three
 * times per WATCHDOG_USEC, or per --hang-timeout if that is shorter.
 */
void notify_start(void);

void notify_ready(void);
/* notify_ready() ends it. */
void notify_reloading(void);
void notify_stopping(void);

/* One line for `systemctl status`. */
void notify_status(const char *text);

/* Put the variables back, just before we execute ourselves. If that fails, call notify_start() again. */
void notify_pass_on(void);
