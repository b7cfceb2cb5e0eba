/*
 * tally.h - what the server has done since its process started, for /metrics
 */
#pragma once

#include <stdint.h>

#define TALLY_CODES 600

extern struct tally {
	int64_t answers[TALLY_CODES]; /* by HTTP status, to requests that could be read */
	int64_t connections, tunnels; /* open now */
	int64_t dropped;              /* connections that were ended for a limit of size, time or number */
} tally;
