#include "supervisor/manager/plan.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/child.h"
#include "base/text.h"
#include "podvisor/clock.h"
#include "supervisor/config/file.h"
#include "supervisor/manager/fields.h"
#include "supervisor/manager/kinds.h"

#define KIND "Manager"
#define API_VERSION "podvisor/v1"
#define HOUR SECONDS(3600)

#define UNUSED __attribute__((unused))
/* A struct field's read(). */
#define READER(name)                                                                                         \
	static int name(const struct yamlfile *file UNUSED, json *value, json *so_far UNUSED,                \
			json *around UNUSED, json **out, struct err *e UNUSED)

static void inherit(json *object, const char *key, json *fallback)
{
	if (!json_key(object, key))
		json_share(object, key, fallback);
}

/* A list with no empty item, and at most `max`. */
static int check_list(const struct yamlfile *file, json *list, const char *name, size_t max, struct err *e)
{
	int r = yamlfile_expect(file, list, json_type_array, name, e);
	if (r == 0 && json_count(list) > max)
		return yamlfile_error(file, list, e, "%s has more than %zu items", name, max);
	json_each(list, item)
		if (!item)
			return yamlfile_error(file, list, e, "%s has an empty item", name);
	return r;
}

/* One controller. */

static int parse_program(const struct value_input *in, json **out, struct err *e)
{
	auto_free char *beside = file_absolute(in->base, in->text);
	auto_free char *found = NULL;
	if (strchr(in->text, '/') && access(beside, X_OK) < 0)
		return err_set(e, -errno, "cannot execute %s", beside);
	if (!strchr(in->text, '/') && !(found = child_find(in->text, getenv("PATH"))))
		return err_msg(e, -ENOENT,
			       "\"%.200s\" is not in PATH; for one beside this file, write ./%.200s",
			       in->text, in->text);
	return value_path.parse(&(struct value_input){ .text = found ? found : beside }, out, e);
}

READER(read_manages)
{
	return kinds_read(file, value, "manages", out, e);
}

static int read_kinds(const struct yamlfile *file, json *list, const char *name, json **out, struct err *e)
{
	auto_free char *item_name = xasprintf("an item of %s", name);
	int r = check_list(file, list, name, PLAN_KINDS_MAX, e);
	*out = json_new_array();
	for (size_t i = 0; r == 0 && i < json_count(list); i++) {
		json *kind = NULL;
		if ((r = kinds_read(file, json_item(list, i), item_name, &kind, e)) == 0)
			json_push(*out, kind);
	}
	return r;
}

READER(read_owns)
{
	return read_kinds(file, value, "owns", out, e);
}

READER(read_watches)
{
	return read_kinds(file, value, "watches", out, e);
}

READER(read_any)
{
	*out = json_object_get(value);
	return 0;
}

/* Every worker of every controller reads the settings. */
READER(read_config)
{
	if (value && strlen(json_text(value)) > PLAN_CONFIG_MAX)
		return yamlfile_error(file, value, e, "config is larger than %d KiB as JSON",
				      PLAN_CONFIG_MAX >> 10);
	*out = json_object_get(value);
	return 0;
}

READER(read_webhook)
{
	static const struct field table[] = {
		{ "port", .type = &value_number, .min = 1, .max = 65535 },
		{ "address", .type = &value_address },
		{ "secret", .type = &value_subdomain },
		{ "service", .type = &value_dns_label },
		{ 0 },
	};
	return value ? fields_read(file, value, "webhook", table, NULL, out, e) : 0;
}

static int add_controller(const struct yamlfile *file, json *mapping, json *manager, json *all, struct err *e)
{
	static const struct value_type program = { "", json_type_string, .parse = parse_program };
	static const struct field table[] = {
		{ "name", .type = &value_dns_label, .is_required = true },
		{ "program", .type = &program, .is_required = true },
		{ "maxWorkers", .type = &value_number, .min = 1, .max = PLAN_WORKERS_MAX },
		{ "manages", .read = read_manages, .is_required = true },
		{ "owns", .read = read_owns },
		{ "watches", .read = read_watches },
		{ "config", .read = read_config },
		{ "webhook", .read = read_webhook },
		{ 0 },
	};
	auto_json json *controller = NULL;
	int r = fields_read(file, mapping, "a controller", table, NULL, &controller, e);
	if (r < 0)
		return r;
	const char *name = json_str(controller, "name");
	if (json_find(all, "name", name))
		return yamlfile_error(file, mapping, e, "a second controller is named \"%s\"", name);
	inherit(controller, "maxWorkers", json_key(manager, "maxWorkers"));
	json_push(all, TAKE(controller));
	return 0;
}

READER(read_controllers)
{
	int r = check_list(file, value, "controllers", PLAN_CONTROLLERS_MAX, e);
	if (r == 0 && !json_count(value))
		return yamlfile_error(file, value, e, "controllers is empty");
	*out = json_new_array();
	for (size_t i = 0; r == 0 && i < json_count(value); i++)
		r = add_controller(file, json_item(value, i), so_far, *out, e);
	return r;
}

/* The manager. */

/* The rules are client-go's. A Lease holds its duration in seconds. */
static int check_times(const struct yamlfile *file, json *at, json *election, struct err *e)
{
	int64_t lease_ms = json_int(election, "leaseMs", 0), renew_ms = json_int(election, "renewMs", 0);
	if (lease_ms % 1000)
		return yamlfile_error(file, json_key(at, "leaseDuration"), e,
				      "leaseDuration must be whole seconds");
	if (renew_ms >= lease_ms)
		return yamlfile_error(file, at, e,
				      "renewDeadline (%gs) must be less than leaseDuration (%gs)",
				      (double)renew_ms / 1000, (double)lease_ms / 1000);
	if (json_int(election, "retryMs", 0) * 12 >= renew_ms * 10)
		return yamlfile_error(file, at, e,
				      "renewDeadline (%gs) must be more than 1.2 times retryPeriod",
				      (double)renew_ms / 1000);
	return 0;
}

READER(read_election)
{
	static const struct field table[] = {
		{ "name", .type = &value_subdomain },
		{ "namespace", .type = &value_dns_label },
		{ "leaseDuration", .type = &value_duration, .fallback = "15s", .min = SECONDS(1),
		  .max = HOUR },
		{ "renewDeadline", .type = &value_duration, .fallback = "10s", .min = 100, .max = HOUR },
		{ "retryPeriod", .type = &value_duration, .fallback = "2s", .min = 50, .max = HOUR },
		{ 0 },
	};
	bool is_switch = json_object_is_type(value, json_type_boolean);
	if (!value || (is_switch && !json_flag(value, "", false)))
		return 0;
	auto_json json *given = NULL;
	int r = fields_read(file, is_switch ? NULL : value, "leaderElection", table, NULL, &given, e);
	if (r < 0)
		return r;
	*out = json_new_object();
	json_put_str(*out, "namespace",
		     json_str_or(given, "namespace", json_str_or(so_far, "namespace", json_str(around, ""))));
	json_put_str(*out, "name", json_str_or(given, "name", json_str(so_far, "name")));
	json_share(*out, "leaseMs", json_key(given, "leaseDuration"));
	json_share(*out, "renewMs", json_key(given, "renewDeadline"));
	json_share(*out, "retryMs", json_key(given, "retryPeriod"));
	return check_times(file, value, *out, e);
}

static int read_root(const struct yamlfile *file, json *root, const char *namespace, json **out,
		     struct err *e)
{
	static const struct field table[] = {
		{ "apiVersion", .read = read_any },
		{ "kind", .read = read_any },
		{ "name", .type = &value_dns_label, .is_required = true },
		{ "namespace", .type = &value_dns_label },
		{ "maxWorkers", .type = &value_number, .fallback = "32", .min = 1, .max = PLAN_WORKERS_MAX },
		{ "leaderElection", .read = read_election },
		{ "controllers", .read = read_controllers, .is_required = true },
		{ 0 },
	};
	/* Taken as absent, it would let two managers work at once. */
	json *election = NULL;
	if (json_object_object_get_ex(root, "leaderElection", &election) && !election)
		return yamlfile_error(file, root, e, "leaderElection has no value; write true, or false");
	auto_json json *usual_namespace = json_new_str(namespace), *given = NULL;
	int r = fields_read(file, root, "a " KIND, table, usual_namespace, &given, e);
	if (r < 0)
		return r;
	*out = json_new_object();
	json_share(*out, "name", json_key(given, "name"));
	json_put_str(*out, "namespace", json_str_or(given, "namespace", namespace));
	json_share(*out, "election", json_key(given, "leaderElection"));
	json_share(*out, "controllers", json_key(given, "controllers"));
	return 0;
}

int plan_read(const char *path, const char *namespace, json **out, struct err *e)
{
	auto_yamlfile struct yamlfile file = { 0 };
	json *root = NULL;
	int r = config_file_open(&file, path, API_VERSION, KIND, &root, e);
	return r ? r : read_root(&file, root, namespace, out, e);
}
