#include "podworker/sources.h"

#include <stdlib.h>

#include "base/map.h"
#include "base/text.h"
#include "kube/api_path.h"
#include "podvisor/feed.h"
#include "podvisor/operator.h"
#include "podworker/kept.h"
#include "proto/settings.h"
#include "proto/static_pods.h"

struct source {
	struct feed *feed;
	struct kept kept;
};

static struct map sources; /* by query */
static unsigned version;

/* Only what is read of it, so that a new annotation costs no write. Empty if there is none. */
static json *object_content(void *arg)
{
	static const char *const keys[] = { "kind", "type", "data", "binaryData" };
	const struct source *source = arg;
	auto_json json *object = feed_parse(feed_next(source->feed, &(struct feed_cursor){ 0 }));
	json *content = json_new_object();
	for (size_t i = 0; i < COUNT(keys); i++)
		json_share(content, keys[i], json_key(object, keys[i]));
	return content;
}

static json *services_content(void *arg)
{
	static const char *const port_keys[] = { "name", "port", "protocol" };
	const struct source *source = arg;
	json *content = json_new_object();
	struct feed_cursor cursor = { 0 };
	for (const struct feed_object *object; (object = feed_next(source->feed, &cursor));) {
		auto_json json *whole = feed_parse(object);
		const char *ip = json_str_or(whole, "spec.clusterIP", "None");
		if (text_equal(ip, "None"))
			continue;
		json *service = json_put_object(content, json_str_or(whole, "metadata.name", ""));
		json_put_str(service, "ip", ip);
		json_each(json_at(whole, "spec.ports"), port) {
			json *brief = json_push(json_put_array(service, "ports"), json_new_object());
			for (size_t i = 0; i < COUNT(port_keys); i++)
				json_share(brief, port_keys[i], json_key(port, port_keys[i]));
		}
	}
	return content;
}

static void on_state(void *arg)
{
	struct source *source = arg;
	if (feed_is_synced(source->feed))
		kept_save(&source->kept);
	op_wake(NULL);
}

static void on_news(void *arg)
{
	version++;
	on_state(arg);
}

static void on_changed(void *arg, const struct feed_object *object)
{
	(void)object;
	on_news(arg);
}

static void on_gone(void *arg, const char *uid)
{
	(void)uid;
	on_news(arg);
}

/* Without a name, all in the namespace. */
static struct source *follow(enum kept_kind kind, const char *namespace, const char *name)
{
	static const char *const plurals[] = {
		[KEPT_CONFIGMAP] = "configmaps", [KEPT_SERVICES] = "services", [KEPT_SECRET] = "secrets"
	};
	/* Services are read only at a container's start, which waits for nothing but their first list. */
	static const struct feed_handlers on_object = { on_changed, on_gone, on_news },
					  on_services = { .state = on_state };
	auto_free char *collection = api_path("/api/v1", namespace, plurals[kind], NULL);
	auto_free char *query = name ? feed_query(collection, "metadata.name", name) : TAKE(collection);
	struct source *source = map_get(&sources, query);
	if (source)
		return source;

	source = xcalloc(1, sizeof(*source));
	map_put(&sources, query, source);
	if (kind == KEPT_SERVICES) {
		auto_free char *scope = xasprintf("%s/%s", namespace, name ? name : "*");
		kept_init(&source->kept, kind, scope, services_content, source);
	} else {
		kept_init(&source->kept, kind, name, object_content, source);
	}
	source->feed = feed_open(query, kind == KEPT_SERVICES ? &on_services : &on_object, source);
	return source;
}

static const char *own_namespace(void)
{
	return json_str_or(op_manifest(), "metadata.namespace", "default");
}

static struct source *own_object(enum source_kind kind, const char *name)
{
	return follow(kind == SOURCE_SECRET ? KEPT_SECRET : KEPT_CONFIGMAP, own_namespace(), name);
}

int sources_get(enum source_kind kind, const char *name, bool live_only, json **out, struct err *e)
{
	const char *noun = kind == SOURCE_SECRET ? "secret" : "configmap";
	if (!text_is_name(name))
		return err_msg(e, -ENOENT, "%s \"%s\" not found", noun, name ? name : "");
	struct source *source = own_object(kind, name);
	auto_json json *object = NULL;
	if (feed_is_synced(source->feed))
		object = object_content(source);
	else if (live_only)
		return err_msg(e, -EAGAIN, "%s", "");
	else if (kept_stand_in(&source->kept, feed_error(source->feed), &object, e) < 0)
		return -EAGAIN;
	if (!json_count(object))
		return err_msg(e, -ENOENT, "%s \"%s\" not found", noun, name);
	*out = TAKE(object);
	return 0;
}

void sources_follow(enum source_kind kind, const char *name)
{
	if (text_is_name(name))
		own_object(kind, name);
}

int sources_value(json *object, const char *key, struct buf *out)
{
	json *value = json_key(json_key(object, "data"), key);
	if (json_str(value, "") && !json_str_is(object, "kind", "Secret")) {
		size_t len;
		const char *data = json_bytes(value, "", &len);
		buf_add(out, data, len);
		return 0;
	}
	const char *encoded = json_str(value ? value : json_key(json_key(object, "binaryData"), key), "");
	return encoded ? text_base64_decode(out, encoded) : -ENOENT;
}

static struct source *api_service(void)
{
	return follow(KEPT_SERVICES, "default", "kubernetes");
}

static struct source *own_services(void)
{
	return follow(KEPT_SERVICES, own_namespace(), NULL);
}

static int put_services(struct source *source, json *services, struct err *e)
{
	auto_json json *content = NULL;
	if (feed_is_synced(source->feed)) {
		kept_save(&source->kept);
		content = services_content(source);
	} else if (kept_stand_in(&source->kept, feed_error(source->feed), &content, e) < 0) {
		return -EAGAIN;
	}
	json_each_key(content, service)
		json_share(services, service.key, service.value);
	return 0;
}

/* A static pod may be what brings the API server up, so it takes what there is. */
static void put_services_at_hand(struct source *source, json *services)
{
	auto_json json *content = feed_is_synced(source->feed) ? services_content(source) : NULL;
	json_each_key(content, service)
		json_share(services, service.key, service.value);
}

int sources_services(bool with_namespace, json *services, struct err *e)
{
	if (settings_standalone())
		return 0;
	if (static_is_uid(op_uid())) {
		put_services_at_hand(api_service(), services);
		if (with_namespace)
			put_services_at_hand(own_services(), services);
		return 0;
	}
	int r = put_services(api_service(), services, e);
	return r == 0 && with_namespace ? put_services(own_services(), services, e) : r;
}

void sources_follow_services(bool with_namespace)
{
	if (settings_standalone())
		return;
	api_service();
	if (with_namespace)
		own_services();
}

int sources_worse(int result, struct err *e, int other, const struct err *other_error)
{
	if (!other || (result && (result != -EAGAIN || (other == -EAGAIN && *e->text))))
		return result;
	*e = *other_error;
	return other;
}

unsigned sources_version(void)
{
	return version;
}

static void source_free(void *value)
{
	struct source *source = value;
	feed_close(source->feed);
	kept_free(&source->kept);
	free(source);
}

void sources_close(void)
{
	map_clear(&sources, source_free);
}
