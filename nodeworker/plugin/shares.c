#include "nodeworker/plugin/shares.h"

#include "base/text.h"
#include "nodeworker/ledger.h"
#include "proto/layout.h"

#define SHARES_VERSION 1

static char *path_of(const char *uid)
{
	return layout_state_file(uid, "devices.json");
}

json *shares_load(const char *uid, struct err *e)
{
	auto_free char *path = path_of(uid);
	auto_json json *shares = NULL;
	if (json_load(AT_FDCWD, path, &shares, e) < 0)
		return json_new_object();
	if (json_int(shares, "version", 0) <= SHARES_VERSION)
		return TAKE(shares);
	err_msg(e, -EPROTO, "%s was written by a later release", path);
	return NULL;
}

int shares_save(const char *uid, json *shares, struct err *e)
{
	auto_free char *path = path_of(uid);
	json_put_int(shares, "version", SHARES_VERSION);
	return json_save(AT_FDCWD, path, shares, FILE_DURABLE, e);
}

json *shares_of(json *shares, const char *container, const char *resource)
{
	json *own = json_put_object(json_put_object(shares, "containers"), container);
	return json_put_object(json_put_object(own, "resources"), resource);
}

json *shares_of_others(const char *uid)
{
	ledger_read(true);
	auto_json json *pods = ledger_holders();
	json *all = json_new_array();
	json_each_key(pods, pod)
		if (!text_equal(pod.key, uid))
			json_push(all, shares_load(pod.key, &(struct err){ "" }));
	return all;
}

static void mark(json *container, const char *resource, json *ids)
{
	json_each(json_key(json_key(json_key(container, "resources"), resource), "ids"), id)
		json_put_bool(ids, json_str_or(id, "", ""), true);
}

json *shares_choices(json *shares, json *others, const char *container, const char *resource, json *devices)
{
	auto_json json *taken = json_new_object(), *reusable = json_new_object();
	json_each(others, other)
		json_each_key(json_key(other, "containers"), each)
			mark(each.value, resource, taken);
	json_each_key(json_key(shares, "containers"), each)
		if (!text_equal(each.key, container))
			mark(each.value, resource,
			     json_flag(each.value, "isLasting", true) ? taken : reusable);

	json *choices = json_new_object();
	json *required = json_put_array(choices, "required"),
	     *available = json_put_array(choices, "available");
	json_each_key(devices, device) {
		if (!json_flag(device.value, "", false) || json_key(taken, device.key))
			continue;
		json_push_str(available, device.key);
		if (json_key(reusable, device.key))
			json_push_str(required, device.key);
	}
	return choices;
}
