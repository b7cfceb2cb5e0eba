/*
 * quantity.h - Kubernetes' resource quantities: "100m", "1.5Gi", "1e3"
 */
#pragma once

#include <stdint.h>

#include "podvisor/err.h"

/* The value in whole units, or in thousandths; rounded away from zero and capped at +-INT64_MAX. */
int quantity_parse(const char *text, int64_t *units, struct err *e);
int quantity_parse_milli(const char *text, int64_t *thousandths, struct err *e);
