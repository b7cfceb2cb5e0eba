/*
 * options.h - the flags and configuration keys that podvisor knows
 *
 * One table holds what we honour; parsing, defaults and --help all come from
 * it. A second holds what only kubelet acts on.
 */
#pragma once

#include "supervisor/config/values.h"

struct config_option {
	const char *flag;  /* without the dashes; NULL if only the file can set it */
	const char *key;   /* in the KubeletConfiguration, with dots; NULL if only a flag can set it */
	const char *field; /* of struct settings */
	const struct value_type *type;
	const char *fallback; /* the default, spelt as a flag's value */
	const char *help;
	int64_t min, max;     /* for numbers, and for durations in milliseconds */
	bool zero_is_default; /* in the file, 0 or "" means "not set", as it does to kubelet */
};

/* Ends with a row whose type is NULL. Where two keys set one field, the later row wins. */
extern const struct config_option config_options[];

const struct config_option *config_option_by_flag(const char *flag);

/*
 * Check one value and store it in `values` under the option's field. For a
 * list, text is one item, which is added. Relative paths count from base, or
 * from the working directory if that is NULL.
 */
int config_option_set(const struct config_option *option, const char *text, const char *base, json *values,
		      struct err *e);

/* Forget what `values` holds for this option; a list becomes empty. */
void config_option_clear(const struct config_option *option, json *values);

enum kubelet_flag { NO_KUBELET_FLAG, KUBELET_SWITCH, KUBELET_FLAG_WITH_VALUE };

/* What a flag that we do not honour is to kubelet 1.34. */
enum kubelet_flag config_kubelet_flag(const char *flag);

/* Whether such a flag or key, with this value, asks for what podvisor does anyway. */
bool config_flag_is_met(const char *flag, const char *value);
bool config_key_is_met(const char *key, const char *value);
