#include "proto/settings.h"

#include "base/log.h"
#include "kube/amounts.h"

struct settings settings;

static json *loaded; /* owns what the settings point to */

#define PUT_TEXT json_put_str
#define PUT_JSON json_share
#define PUT_FLAG json_put_bool
#define PUT_NUMBER json_put_int

#define GET_TEXT(from, key) json_str_or(from, key, "")
#define GET_JSON(from, key) json_key(from, key)
#define GET_FLAG(from, key) json_flag(from, key, false)
#define GET_NUMBER(from, key) json_int(from, key, 0)

json *settings_as_json(void)
{
	json *saved = json_new_object();
	json_put_int(saved, "version", SETTINGS_VERSION);
#define X(type, name) PUT_##type(saved, #name, settings.name);
	SETTINGS(X)
#undef X
	return saved;
}

int settings_save(struct err *e)
{
	auto_json json *saved = settings_as_json();
	auto_free char *path = xasprintf("%s/settings.json", settings.run_dir);
	auto_json json *present = NULL;
	if (json_load(AT_FDCWD, path, &present, e) == 0 && json_object_equal(present, saved))
		return 0;
	return json_save(AT_FDCWD, path, saved, FILE_ATOMIC, e);
}

int settings_load(const char *run_dir, struct err *e)
{
	auto_free char *path = xasprintf("%s/settings.json", run_dir);
	auto_json json *saved = NULL;
	int r = json_load(AT_FDCWD, path, &saved, e);
	if (r < 0)
		return r;
	if (json_int(saved, "version", 0) != SETTINGS_VERSION)
		return err_msg(e, -EPROTO, "%s: written by another release of podvisor", path);
	settings_adopt(TAKE(saved));
	return 0;
}

bool settings_standalone(void)
{
	return !*settings.kubeconfig;
}

char *settings_cert_path(const char *name)
{
	return *settings.cert_dir ? xasprintf("%s/%s", settings.cert_dir, name)
				  : xasprintf("%s/pki/%s", settings.root_dir, name);
}

int64_t settings_reserved(const char *resource)
{
	return amounts_sum(amounts_in(settings.kube_reserved, resource),
			   amounts_in(settings.system_reserved, resource));
}

bool settings_confine_pods(void)
{
	return json_find(settings.enforce_allocatable, "", "pods");
}

void settings_configure_log(void)
{
	log_configure((enum log_level)settings.log_level, (enum log_format)settings.log_format);
}

void settings_adopt(json *values)
{
	json_replace(&loaded, values);
#define X(type, name) settings.name = GET_##type(loaded, #name);
	SETTINGS(X)
#undef X
}
