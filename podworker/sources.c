#include "podworker/sources.h"

#include "base/text.h"
#include "kube/api_path.h"
#include "operator/operator.h"
#include "proto/feed.h"

static struct map feeds; /* by query */
static unsigned version;

static void on_news(void *unused)
{
	version++;
	op_wake(unused);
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

/* NULL until it is synced. Without a name, all in the namespace. */
static const struct feed *follow(const char *namespace, const char *plural, const char *name, struct err *e)
{
	/* Services are read only at a container's start, which waits for nothing but their first list. */
	static const struct feed_handlers on_object = { on_changed, on_gone, on_news },
					  on_services = { .state = op_wake };
	const struct feed_handlers *handlers = text_equal(plural, "services") ? &on_services : &on_object;
	auto_free char *collection = api_path("/api/v1", namespace, plural, NULL);
	auto_free char *query = name ? feed_query(collection, "metadata.name", name) : TAKE(collection);

	struct feed *feed = map_get(&feeds, query);
	if (!feed)
		map_put(&feeds, query, feed = feed_open(query, handlers, NULL));
	if (feed_is_synced(feed))
		return feed;
	err_msg(e, -EAGAIN, "%s", feed_error(feed) ? feed_error(feed) : "");
	return NULL;
}

static const char *own_namespace(void)
{
	return json_str_or(op_manifest(), "metadata.namespace", "default");
}

int sources_get(enum source_kind kind, const char *name, json **out, struct err *e)
{
	const char *noun = kind == SOURCE_SECRET ? "secret" : "configmap";
	if (!text_is_name(name))
		return err_msg(e, -ENOENT, "%s \"%s\" not found", noun, name ? name : "");
	const struct feed *feed =
		follow(own_namespace(), kind == SOURCE_SECRET ? "secrets" : "configmaps", name, e);
	if (!feed)
		return -EAGAIN;
	json *object = feed_parse(map_first(feed_objects(feed)));
	if (!object)
		return err_msg(e, -ENOENT, "%s \"%s\" not found", noun, name);
	*out = object;
	return 0;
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

static void push_services(json *services, const struct feed *feed)
{
	map_each(feed_objects(feed), struct feed_object, object)
		json_push(services, feed_parse(object));
}

int sources_services(bool with_namespace, json **out, struct err *e)
{
	struct err other;
	const struct feed *own = with_namespace ? follow(own_namespace(), "services", NULL, &other) : NULL;
	const struct feed *api = follow("default", "services", "kubernetes", e);
	if (!api)
		return -EAGAIN;
	if (with_namespace && !own)
		return err_msg(e, -EAGAIN, "%s", other.text);
	*out = json_new_array();
	push_services(*out, api);
	if (own)
		push_services(*out, own);
	return 0;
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

static void close_feed(void *feed)
{
	feed_close(feed);
}

void sources_close(void)
{
	map_clear(&feeds, close_feed);
}
