/*
 * brief.h - durations and sizes, short enough for a table
 *
 * Both round down. A negative amount stands for an unknown one, and gives "-".
 */
#pragma once

#include <stdint.h>

struct brief {
	char text[32];
};

/* The two largest units: 45s, 3m7s, 2h, 12d4h. */
struct brief brief_duration(int64_t seconds);

/* As Kubernetes spells them: 512, 840Ki, 2.5Mi, 12Gi. */
struct brief brief_size(int64_t bytes);
