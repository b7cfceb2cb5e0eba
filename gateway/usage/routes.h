/*
 * routes.h - what pods and podvisor use and do. docs/metrics.md describes the answers.
 */
#pragma once

#include "https/visit.h"

void usage_serve_summary(struct visit *v);  /* summary.c */
void usage_serve_resource(struct visit *v); /* resource.c */
void usage_serve_metrics(struct visit *v);  /* metrics.c */
