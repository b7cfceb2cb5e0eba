/*
 * verbs.h - podvisorctl's commands
 *
 * A command is a row of one table, from which parsing and --help come. One
 * that asks the supervisor a question and shows the result needs only a renderer.
 */
#pragma once

#include "base/json.h"
#include "supervisor/ctl/outcome.h"

struct invocation;

struct verb {
	const char *name;
	const char *operand; /* as --help shows it, in brackets if optional; NULL if it takes none */
	const char *summary, *details;
	enum outcome (*run)(const struct invocation *call);
	int timeout_s;           /* 0 if it does not ask the supervisor */
	const char *operand_key; /* in the command of control.h */
	void (*render)(struct buf *out, json *result);
};

/* Ends with a row whose name is NULL. */
extern const struct verb verbs[];

/* NULL if there is none. */
const struct verb *verb_find(const char *name);
