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
	const char *name;    /* one word, or a group's and its own */
	const char *operand; /* as --help shows it, in brackets if optional; NULL if it takes none */
	const char *summary, *details;
	enum outcome (*run)(const struct invocation *call);
	int timeout_s;           /* 0 if it asks nobody */
	const char *operand_key; /* in the command of control.h */
	void (*render)(struct buf *out, json *result);
	bool is_raw;        /* its output is a container's */
	bool takes_command; /* after a "--" */
	bool takes_flags;   /* podvisor's, after a "--"; it is about this machine, and asks no supervisor */
};

/* Ends with a row whose name is NULL. */
extern const struct verb verbs[];

/* NULL if there is none. */
const struct verb *verb_find(const char *name);

/* Whether this word is the first of a verb's two. It may be NULL. */
bool verb_is_in_group(const struct verb *verb, const char *word);
bool verb_is_group(const char *word);
