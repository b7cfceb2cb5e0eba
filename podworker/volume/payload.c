#include "podworker/volume/payload.h"

#include "podworker/security.h"
#include "podworker/sources.h"
#include "podworker/volume/mounts.h"
#include "podworker/volume/token.h"

#define DEFAULT_MODE 0644

struct gathering {
	const struct downward *facts;
	bool live_only;
	json *files;
	int64_t mode;
	size_t *total;
};

static json *put_file(const struct gathering *g, const char *path, const struct buf *data, int64_t mode)
{
	json *file = json_put(g->files, path, json_new_object());
	/* Items can name one large key any number of times, so count before it is copied. */
	*g->total += data->len;
	if (*g->total <= PAYLOAD_MAX)
		json_put(file, "data", json_object_new_string_len(buf_str(data), (int)data->len));
	json_put_int(file, "mode", (mode & 0777) | (mounts_group(g->facts->pod) < 0 ? 0 : 0440));
	return file;
}

static void put_all_keys(const struct gathering *g, json *object, const char *part)
{
	json_each_key(json_key(object, part), entry) {
		auto_buf struct buf data = { 0 };
		if (sources_value(object, entry.key, &data) == 0)
			put_file(g, entry.key, &data, g->mode);
	}
}

static int put_object(const struct gathering *g, enum source_kind kind, json *source, struct err *e)
{
	auto_json json *object = NULL;
	bool optional = json_flag(source, "optional", false);
	const char *name = json_str_or(source, "name", json_str(source, "secretName"));
	int r = sources_get(kind, name, g->live_only, &object, e);
	if (r < 0)
		return r == -ENOENT && optional ? 0 : r;
	if (!json_count(json_key(source, "items"))) {
		put_all_keys(g, object, "data");
		put_all_keys(g, object, "binaryData");
	}
	json_each(json_key(source, "items"), item) {
		auto_buf struct buf data = { 0 };
		if (sources_value(object, json_str(item, "key"), &data) == 0)
			put_file(g, json_str_or(item, "path", ""), &data, json_int(item, "mode", g->mode));
		else if (!optional)
			return err_msg(e, -ENOENT, "%s \"%s\" has no key \"%s\"",
				       kind == SOURCE_SECRET ? "secret" : "configmap", name,
				       json_str_or(item, "key", ""));
	}
	return 0;
}

static int put_downward(const struct gathering *g, json *source, struct err *e)
{
	json_each(json_key(source, "items"), item) {
		auto_buf struct buf data = { 0 };
		int r = downward_value(g->facts, NULL, item, &data, e);
		if (r < 0)
			return r;
		put_file(g, json_str_or(item, "path", ""), &data, json_int(item, "mode", g->mode));
	}
	return 0;
}

/* The runAsUser that all of the pod's containers have, or -1. */
static int64_t common_user(json *pod)
{
	static const char *const lists[] = { "spec.containers", "spec.initContainers" };
	int64_t common =
		json_int(security_field(pod, json_item(json_at(pod, lists[0]), 0), "runAsUser"), "", -1);
	for (size_t i = 0; i < COUNT(lists); i++)
		json_each(json_at(pod, lists[i]), container)
			if (json_int(security_field(pod, container, "runAsUser"), "", -1) != common)
				return -1;
	return common;
}

static int put_token(const struct gathering *g, json *source, struct err *e)
{
	auto_buf struct buf token = { 0 };
	int r = tokens_get(source, g->live_only, &token, e);
	if (r < 0)
		return r;
	int64_t owner = common_user(g->facts->pod);
	bool is_private = owner >= 0 || mounts_group(g->facts->pod) >= 0;
	json *file = put_file(g, json_str_or(source, "path", ""), &token, is_private ? 0600 : g->mode);
	if (owner >= 0)
		json_put_int(file, "uid", owner);
	return 0;
}

/* A volume and a source of a projected volume name their kinds alike. */
static int put_source(const struct gathering *g, json *source, struct err *e)
{
	if (json_key(source, "configMap"))
		return put_object(g, SOURCE_CONFIGMAP, json_key(source, "configMap"), e);
	if (json_key(source, "secret"))
		return put_object(g, SOURCE_SECRET, json_key(source, "secret"), e);
	if (json_key(source, "serviceAccountToken"))
		return put_token(g, json_key(source, "serviceAccountToken"), e);
	return put_downward(g, json_key(source, "downwardAPI"), e);
}

static int put_projections(const struct gathering *g, json *sources, struct err *e)
{
	int result = 0;
	json_each(sources, source) {
		struct err problem;
		result = sources_worse(result, e, put_source(g, source, &problem), &problem);
	}
	return result;
}

int payload_gather(const struct downward *facts, json *volume, bool live_only, json *files, size_t *total,
		   struct err *e)
{
	size_t sum = *total;
	struct gathering g = { facts, live_only, files, DEFAULT_MODE, &sum };
	json_each_key(volume, field)
		g.mode = json_int(field.value, "defaultMode", g.mode);
	int r = json_key(volume, "projected") ? put_projections(&g, json_at(volume, "projected.sources"), e)
					      : put_source(&g, volume, e);
	if (sum > PAYLOAD_MAX)
		return err_msg(e, -EFBIG, "the pod's volumes hold more than the limit of %d bytes",
			       PAYLOAD_MAX);
	*total = sum;
	return r;
}
