#include "supervisor/config/config.h"

#include <string.h>

#include "base/log.h"
#include "proto/settings.h"
#include "supervisor/config/file.h"
#include "supervisor/config/flags.h"
#include "supervisor/config/options.h"
#include "supervisor/manager/setup.h"

#define NAMES_PER_LINE 20

static bool only_checks;

bool config_only_checks(void)
{
	return only_checks;
}

static int set_default(const struct config_option *option, json *values, struct err *e)
{
	config_option_clear(option, values);
	if ((option->type->add || option->type == &value_duration) && !*option->fallback)
		return 0;
	int r = config_option_set(option, option->fallback, NULL, values, e);
	return r < 0 ? err_wrap(e, r, "--%s", option->flag) : 0;
}

/* A list that has a default cannot be empty. */
static bool is_unset(const struct config_option *option, json *values)
{
	json *value = json_key(values, option->field);
	return !value || (option->type->add && !json_count(value));
}

/* Defaults come last, so that an unfit host name matters only where it would be used. */
static int fill_in_defaults(json *values, struct err *e)
{
	int r = 0;
	for (const struct config_option *option = config_options; r == 0 && option->type; option++)
		if (is_unset(option, values))
			r = set_default(option, values, e);
	return r;
}

static int check_together(json *values, struct err *e)
{
	if (!json_str_or(values, "kubeconfig", NULL) && !json_str_or(values, "static_pod_path", NULL))
		return err_msg(
			e, -EINVAL,
			"--kubeconfig is required to join a cluster, or --pod-manifest-path (staticPodPath) "
			"to run pods from files without one; see podvisor --help");
	if (json_str_or(values, "bootstrap_kubeconfig", NULL) && !json_str_or(values, "kubeconfig", NULL))
		return err_msg(e, -EINVAL, "--bootstrap-kubeconfig needs --kubeconfig, the file to write");
	int low = (int)json_int(values, "image_gc_low_percent", 0);
	int high = (int)json_int(values, "image_gc_high_percent", 0);
	if (low > high)
		return err_msg(e, -EINVAL,
			       "imageGCLowThresholdPercent (--image-gc-low-threshold) is %d, above "
			       "imageGCHighThresholdPercent (--image-gc-high-threshold), which is %d",
			       low, high);
	int64_t max_age = json_int(values, "image_max_age_ms", 0);
	if (max_age && max_age < json_int(values, "image_min_age_ms", 0))
		return err_msg(e, -EINVAL, "imageMaximumGCAge is less than imageMinimumGCAge");
	return 0;
}

static void name_ignored(json *ignored, const char *where)
{
	auto_buf struct buf names = { 0 };
	size_t count = 0;
	json_each_key(ignored, entry) {
		buf_printf(&names, "%s%s", names.len ? ", " : "", entry.key);
		if (++count % NAMES_PER_LINE == 0 || count == json_count(ignored)) {
			log_warn("not honoured, %s: %s", where, names.data);
			buf_free(&names);
		}
	}
}

int config_load(int argc, char **argv, struct err *e)
{
	auto_json json *flags = json_new_object();
	auto_json json *values = json_new_object();
	auto_json json *ignored_flags = json_new_object();
	auto_json json *ignored_keys = json_new_object();
	int r = config_flags_read(argc, argv, flags, ignored_flags, e);
	only_checks = json_flag(flags, "check", false);
	bool is_manager = json_key(flags, "manager");
	const char *path = is_manager ? NULL : json_str_or(flags, "config", NULL);
	if (r == 0 && path)
		r = config_file_read(path, values, ignored_keys, e);
	json_each_key(flags, entry)
		json_share(values, entry.key, entry.value);
	r = r || !is_manager ? r : setup_configure(values, e);
	if (json_str_or(values, "bootstrap_kubeconfig", NULL) && !json_key(values, "rotate_client"))
		json_put_bool(values, "rotate_client", true);
	r = r ? r : config_complete_pressure(values, e);
	r = r ? r : fill_in_defaults(values, e);
	r = r ? r : check_together(values, e);
	if (r < 0)
		return r;

	if (!is_manager)
		json_object_object_del(values, "manager");
	settings_adopt(TAKE(values));
	settings_configure_log();
	auto_free char *in_file = xasprintf("in %s", path ? path : "");
	name_ignored(ignored_flags, "on the command line");
	name_ignored(ignored_keys, in_file);
	json_each(settings.enforce_allocatable, item)
		if (strstr(json_str(item, ""), "-reserved"))
			log_warn("not honoured, in enforceNodeAllocatable: %s", json_str(item, ""));
	return 0;
}
