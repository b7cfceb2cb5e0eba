/*
 * register.h - keeps this machine's Node object in existence, with our labels
 *
 * Creates it whenever a complete list lacks it, and has its Lease renewed.
 * Needs report_start() first.
 */
#pragma once

void register_start(void);
