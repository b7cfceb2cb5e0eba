/*
 * log.h - one line per event on standard error
 *
 *	2026-01-02T03:04:05.678Z info podworker default/web: text
 *	{"time":"2026-01-02T03:04:05.678Z","level":"info","role":"podworker","pod":"default/web","msg":"text"}
 *
 * A line is one write, so the lines of many processes do not mix. Control
 * characters are escaped. Never log a secret or a body that may hold one.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include <podvisor/mem.h>

enum log_level { LEVEL_ERROR, LEVEL_WARN, LEVEL_INFO, LEVEL_DEBUG };

void log_write(enum log_level level, const char *format, ...) PRINTF(2, 3);
#define log_error(...) log_write(LEVEL_ERROR, __VA_ARGS__)
#define log_warn(...) log_write(LEVEL_WARN, __VA_ARGS__)
#define log_info(...) log_write(LEVEL_INFO, __VA_ARGS__)
#define log_debug(...) log_write(LEVEL_DEBUG, __VA_ARGS__)

/* Log an error and exit with status 1. */
_Noreturn void log_fatal(const char *format, ...) PRINTF(1, 2);

/* For a fault that lasts: true at once, then once a minute. *next_ms starts at 0. */
bool log_is_due(int64_t *next_ms);
