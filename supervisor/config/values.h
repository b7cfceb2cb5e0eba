/*
 * values.h - the kinds of value that a flag or a configuration key takes
 *
 * Each checks text as a flag spells it and yields JSON as settings.h wants it.
 * An error says what is wrong with the value; the caller adds where it stood.
 */
#pragma once

#include "base/json.h"

#define VALUE_DEBUG_VERBOSITY 4

struct value_input {
	const char *text;
	const char *base; /* for relative paths; NULL: the working directory */
	int64_t min, max;
};

struct value_type {
	const char *shape;      /* for --help; NULL for a switch, whose value is optional */
	enum json_type in_file; /* what the file must give */
	/* A single value has parse, which returns a new reference. A list has add, for one item. */
	int (*parse)(const struct value_input *in, json **out, struct err *e);
	int (*add)(const struct value_input *in, json *list, struct err *e);
	bool accumulates; /* a repeated flag adds to the list instead of replacing it */
	char separator;   /* between the two parts of an item that has them */
};

/* In values.c. Only text, path, file_or_directory, domain and program may be empty. */
extern const struct value_type value_text, value_bool, value_number, value_verbosity;
extern const struct value_type value_log_level, value_log_format;
extern const struct value_type value_duration; /* as in Go, "1m30s"; yields milliseconds */
extern const struct value_type value_path, value_directory, value_socket_directory, value_directories;
extern const struct value_type value_file_or_directory;
extern const struct value_type value_program, value_cgroup;

/* In node.c. An empty node name stands for the host name. */
extern const struct value_type value_node_name, value_domain, value_address, value_addresses, value_node_ips;
extern const struct value_type value_labels, value_taints;

/* In gateway.c. */
extern const struct value_type value_tls_version, value_cipher_suites, value_authorization;
extern const struct value_type value_size; /* a quantity; yields bytes */

/* In workload.c. */
extern const struct value_type value_registries, value_mirrors, value_sysctls, value_providers;

/* In pressure.c. */
extern const struct value_type value_reservations, value_thresholds, value_reclaims, value_graces;
extern const struct value_type value_shutdown_groups, value_enforced, value_cgroup_driver;

/* Before defaults are filled in: tell an empty list from an absent one, and check what belongs together. */
int config_complete_pressure(json *values, struct err *e);
