/*
 * logind.h - holding back a shutdown of the machine, by a delay inhibitor of systemd-logind
 *
 * logind waits for no longer than its InhibitDelayMaxSec, which is raised if need be, by a file in /run.
 * A bus or a logind that is away is reported, and tried again.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* on_change is told when a shutdown begins, and when one is called off. */
void logind_start(int64_t needed_ms, void (*on_change)(bool is_shutting_down));

/* How long a shutdown can be held: needed_ms at most. */
int64_t logind_patience_ms(void);

/* Let the shutdown go on. */
void logind_release(void);

/* Why a shutdown would not be held, or NULL. */
const char *logind_fault(void);
