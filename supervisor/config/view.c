/* The settings in force, spelt as a KubeletConfiguration again. */
#include "supervisor/config/config.h"

#include <string.h>

#include "base/log.h"
#include "base/text.h"
#include "kube/quantity.h"
#include "proto/settings.h"
#include "supervisor/config/options.h"

/* As Go prints one: "1h0m0s", "2m0s", "1.5s", "250ms". */
static json *spell_duration(int64_t ms)
{
	auto_buf struct buf text = { 0 };
	if (ms >= 3600000)
		buf_printf(&text, "%lldh", (long long)(ms / 3600000));
	if (ms >= 60000)
		buf_printf(&text, "%lldm", (long long)(ms / 60000 % 60));
	if (ms && ms < 1000)
		buf_printf(&text, "%lldms", (long long)ms);
	else
		buf_printf(&text, "%.5gs", (double)(ms % 60000) / 1000);
	return json_new_str(text.data);
}

static json *spell_size(int64_t amount)
{
	auto_free char *text = quantity_format(amount);
	return json_new_str(text);
}

static json *spell_durations(json *all)
{
	json *spelt = json_new_object();
	json_each_key(all, entry)
		json_put(spelt, entry.key, spell_duration(json_int(entry.value, "", 0)));
	return spelt;
}

static json *spell(const struct value_type *type, json *value)
{
	int64_t number = json_int(value, "", 0);
	if (type == &value_duration)
		return spell_duration(number);
	if (type == &value_graces)
		return spell_durations(value);
	if (type == &value_size)
		return spell_size(number);
	if (type == &value_log_format)
		return json_new_str(log_format_names[number]);
	if (type == &value_verbosity)
		return json_object_new_int(number == LEVEL_DEBUG ? VALUE_DEBUG_VERBOSITY : 0);
	if (type == &value_tls_version)
		return json_new_str(number == 3 ? "VersionTLS13" : "VersionTLS12");
	if (type == &value_authorization)
		return json_new_str(json_flag(value, "", false) ? "AlwaysAllow" : "Webhook");
	return json_object_get(value);
}

json *config_view(void)
{
	auto_json json *values = settings_as_json();
	json *config = json_new_object();
	for (const struct config_option *option = config_options; option->type; option++) {
		/* One without a default only stands in for another. */
		if (!option->key || (option->type == &value_duration && !*option->fallback))
			continue;
		auto_free char *key = xstrdup(option->key);
		json *section = config;
		char *rest = key;
		while (strchr(rest, '.'))
			section = json_put_object(section, strsep(&rest, "."));
		json_put(section, rest, spell(option->type, json_key(values, option->field)));
	}
	return config;
}
