/*
 * table.h - an operator's table, checked and described
 */
#pragma once

#include "podvisor/operator.h"

#define TABLE_VERSION 1

/* Is it whole, and every state reachable? */
int table_check(const struct op_def *def, struct err *e);

/* {initial, deleted, states: [{name, next: [name]}]}, a new value. */
json *table_graph(const struct op_def *def);

/* The `operator` of proto/charter.h, a new value. */
json *table_describe(const struct op_def *def);
