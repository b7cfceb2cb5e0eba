#include "supervisor/config/flags.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "supervisor/config/options.h"

/* These are no settings, so they stand outside the table. */
static const struct config_option config_path = {
	"config", NULL, "config", &value_path, "", .help = "A KubeletConfiguration file. Flags win over it."
};
static const struct config_option check = {
	"check",     NULL, "check",
	&value_bool, "",   .help = "Check the flags, the files and the programs, and exit."
};

struct arguments {
	char **next, **end;
	char *flag;        /* the current one, without dashes */
	const char *value; /* what was attached to it, or NULL */
};

static void print_option(const struct config_option *option)
{
	const char *shape = option->type->shape;
	if (option->flag)
		printf("  %s--%s%s%s", text_equal(option->flag, "v") ? "-v, " : "", option->flag,
		       shape ? "=" : "[=false]", shape ? shape : "");
	if (option->key)
		printf(option->flag ? "  (key %s)" : "  key %s", option->key);
	printf("\n      %s", option->help);
	if (*option->fallback)
		printf(" Default: %s", option->fallback);
	printf("\n");
}

static void print_help(void)
{
	printf("Usage: podvisor --kubeconfig=FILE [--config=FILE] [FLAG...]\n"
	       "       podvisor --pod-manifest-path=PATH [FLAG...]\n"
	       "       podvisor --manager=FILE [FLAG...]\n\n"
	       "Joins this machine to a Kubernetes cluster as a node and runs its pods, in\n"
	       "kubelet's place; or, without a kubeconfig, runs the pods in files at PATH.\n"
	       "Other flags and keys of kubelet are accepted and named in the log.\n"
	       "With --manager it runs operators' controllers instead, as any user.\n\n");
	print_option(&config_path);
	for (const struct config_option *option = config_options; option->type; option++)
		print_option(option);
	print_option(&check);
	printf("  -h, --help\n      Print this text.\n  --version\n      Print the version.\n");
}

static void answer_questions(const struct arguments *args)
{
	if (text_equal(args->flag, "help"))
		print_help();
	else if (text_equal(args->flag, "version"))
		printf("podvisor %s\n", PODVISOR_VERSION);
	else
		return;
	exit(fflush(stdout) == 0 ? 0 : 1);
}

/* The word is not quoted: it may be the stray half of a secret. */
static int refuse_word(const struct arguments *args, struct err *e)
{
	if (!args->flag)
		return err_msg(e, -EINVAL, "the first argument is not a flag; see podvisor --help");
	return err_msg(e, -EINVAL,
		       "the argument after --%s is not a flag; a value follows \"=\", as in --%s=VALUE",
		       args->flag, args->flag);
}

static int next_flag(struct arguments *args, struct err *e)
{
	const char *word = *args->next++;
	if (*word != '-' || !word[1])
		return refuse_word(args, e);
	size_t len = strcspn(word, "=");
	args->value = word[len] ? word + len + 1 : NULL;
	free(args->flag);
	args->flag = xstrndup(word + 2, len - 2);
	for (char *at = args->flag; (at = strchr(at, '_'));)
		*at = '-';
	if (word[1] == '-')
		return 0;

	if (!text_equal(word, "-h") && (word[1] != 'v' || !strchr("=0123456789", word[2])))
		return err_msg(e, -EINVAL, "unknown flag -%c; long flags start with two dashes", word[1]);
	if (*args->flag)
		args->value = word + 2;
	str_set(&args->flag, word[1] == 'h' ? "help" : "v");
	return 0;
}

static int take_value(struct arguments *args, bool is_switch, struct err *e)
{
	if (!args->value && !is_switch && args->next == args->end)
		return err_msg(e, -EINVAL, "needs a value");
	if (!args->value)
		args->value = is_switch ? "true" : *args->next++;
	return 0;
}

static int set_list(const struct config_option *option, const char *text, json *values, struct err *e)
{
	if (!option->type->accumulates || !json_key(values, option->field))
		config_option_clear(option, values);
	auto_free char *copy = xstrdup(text);
	int r = 0;
	for (char *rest = copy, *item; r == 0 && (item = strtok_r(rest, ",", &rest));)
		r = config_option_set(option, item, NULL, values, e);
	return r;
}

static int honour(struct arguments *args, const struct config_option *option, json *values, struct err *e)
{
	int r = take_value(args, !option->type->shape, e);
	if (r < 0)
		return r;
	if (option->type->add)
		return set_list(option, args->value, values, e);
	/* Service files have such flags as --address=$ADDRESS, and kubelet takes these empty. */
	bool is_unset =
		!*args->value && (option->type == &value_address || option->type == &value_tls_version);
	return config_option_set(option, is_unset ? option->fallback : args->value, NULL, values, e);
}

static int pass_over(struct arguments *args, json *ignored, struct err *e)
{
	enum kubelet_flag kind = config_kubelet_flag(args->flag);
	if (kind == NO_KUBELET_FLAG)
		return err_msg(e, -EINVAL, "no such flag; see podvisor --help");
	auto_json json *truth = NULL;
	int r = take_value(args, kind == KUBELET_SWITCH, e);
	if (r == 0 && kind == KUBELET_SWITCH)
		r = value_bool.parse(&(struct value_input){ .text = args->value }, &truth, e);
	auto_free char *name = xasprintf("--%s", args->flag);
	if (r == 0 && !config_flag_is_met(args->flag, truth ? json_text(truth) : args->value))
		json_put(ignored, name, NULL);
	return r;
}

static int read_flag(struct arguments *args, json *values, json *ignored, struct err *e)
{
	int r = next_flag(args, e);
	if (r < 0)
		return r;
	answer_questions(args);
	const struct config_option *option = text_equal(args->flag, config_path.flag) ? &config_path
					     : text_equal(args->flag, check.flag)
						     ? &check
						     : config_option_by_flag(args->flag);
	json_push_str(json_put_array(values, "given"), args->flag);
	r = option ? honour(args, option, values, e) : pass_over(args, ignored, e);
	return r < 0 ? err_wrap(e, r, "--%s", args->flag) : 0;
}

int config_flags_read(int argc, char **argv, json *values, json *ignored, struct err *e)
{
	/* "--" ends the flags, and nothing else is taken. */
	if (argc > 1 && text_equal(argv[argc - 1], "--"))
		argc--;
	struct arguments args = { .next = argv + 1, .end = argv + argc };
	int r = 0;
	while (r == 0 && args.next < args.end)
		r = read_flag(&args, values, ignored, e);
	free(args.flag);
	return r;
}
