/*
 * quantity.h - Kubernetes' resource quantities: "100m", "1.5Gi", "1e3"
 */
#pragma once

#include <stdint.h>

#include "podvisor/err.h"

/* The value in whole units, or in thousandths; rounded away from zero and capped at +-INT64_MAX. */
int quantity_parse(const char *text, int64_t *units, struct err *e);
int quantity_parse_milli(const char *text, int64_t *thousandths, struct err *e);

/* Bytes, with the largest binary suffix that leaves them whole, as in "5Mi"; to free. */
char *quantity_format(int64_t bytes);
