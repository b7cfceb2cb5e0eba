/*
 * log.h - podvisor/log.h, and how a program sets its log up
 */
#pragma once

#include "podvisor/log.h"

enum log_format { FORMAT_TEXT, FORMAT_JSON };

/* In the order of the enums, and ended by NULL. */
extern const char *const log_level_names[], *const log_format_names[];

/* Name this process in every line. Both strings are kept; pod may be NULL. */
void log_identify(const char *role, const char *pod);
void log_configure(enum log_level most, enum log_format format);

/* For a process that serves many pods: a line about this one, or with NULL about none. */
void log_about(const char *pod, enum log_level level, const char *format, ...) PRINTF(3, 4);
