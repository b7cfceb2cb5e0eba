/*
 * invocation.h - podvisorctl's command line
 *
 * Flags may stand anywhere before a "--", and are spelt as for kubectl:
 * -o json, -ojson, -o=json, --output json or --output=json. For exec, what follows
 * the pod and a "--" is the command. Nothing here prints.
 */
#pragma once

#include "proto/log/logquery.h"
#include "supervisor/ctl/verbs.h"

/* Its texts point into argv, the environment or the table of verbs. */
struct invocation {
	const struct verb *verb;
	const char *operand;          /* may be NULL */
	const char *auth_file, *name; /* may be NULL */
	const char *run_dir;
	bool seeks_run_dir;  /* it is only the default: see managed.h */
	const char *manager; /* may be NULL */
	int64_t timeout_ms;  /* 0 if not given */
	bool as_json, follow;

	const char *container; /* may be NULL */
	struct logquery query;
	const char *const *command; /* ends with NULL; not empty if the verb takes one; or its flags */
	bool with_stdin, with_tty;

	const char *token, *ca_hashes, *node_name; /* join has the first two */
	bool is_forced;
};

struct ctl_flag {
	const char *name;
	char letter;             /* 0 if it has no short form */
	const char *shape;       /* of its value; NULL for a switch */
	const char *only_for[2]; /* verbs; none if all take it */
	const char *help;
};

/* Ends with a row whose name is NULL. */
extern const struct ctl_flag ctl_flags[];

bool ctl_flag_suits(const struct ctl_flag *flag, const struct verb *verb);

/* argv ends with NULL. --help and --version yield the verbs of those names. */
int invocation_parse(const char *const *argv, struct invocation *out, struct err *e);
