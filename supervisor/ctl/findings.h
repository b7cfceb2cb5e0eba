/*
 * findings.h - what podvisorctl doctor has found: an array of {check, verdict, finding, remedy}
 */
#pragma once

#include "base/json.h"

enum finding { FINDING_FINE, FINDING_DOUBT, FINDING_FAULT };

/* The remedy is NULL where all is fine. */
void findings_add(json *findings, const char *check, enum finding verdict, const char *remedy,
		  const char *format, ...) PRINTF(5, 6);

bool findings_have_fault(json *findings);
void findings_render(struct buf *out, json *findings);
