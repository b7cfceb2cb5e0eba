#include "watcher/static/podfile.h"

#include <openssl/sha.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "kube/names.h"
#include "proto/static_pods.h"
#include "watcher/static/coherence.h"
#include "watcher/static/conform.h"
#include "watcher/static/defaults.h"

/* What the API server would take for a mirror. */
#define POD_TEXT_MAX (1 << 20)

struct reading {
	struct yamlfile file;
	const char *node_name;
	json *pods, *notes;
	struct err *e;
};

static int by_key(const void *a, const void *b)
{
	return strcmp(((const struct json_entry *)a)->key, ((const struct json_entry *)b)->key);
}

static json *sorted_copy(json *value)
{
	bool is_array = json_object_is_type(value, json_type_array);
	if (!is_array && !json_object_is_type(value, json_type_object))
		return json_object_get(value);
	json *copy = is_array ? json_new_array() : json_new_object();
	json_each(value, item)
		json_push(copy, sorted_copy(item));
	auto_free struct json_entry *entries = xcalloc(json_count(value) + 1, sizeof(*entries));
	size_t count = 0;
	json_each_key(value, entry)
		entries[count++] = entry;
	qsort(entries, count, sizeof(*entries), by_key);
	for (size_t i = 0; i < count; i++)
		json_put(copy, entries[i].key, sorted_copy(entries[i].value));
	return copy;
}

/* No taint evicts it: it would not go. */
static void tolerate_everything(json *spec)
{
	json *tolerations = json_put_array(spec, "tolerations");
	auto_json json *all = json_new_object();
	json_put_str(all, "operator", "Exists");
	json_put_str(all, "effect", "NoExecute");
	json_each(tolerations, toleration)
		if (json_object_equal(toleration, all))
			return;
	json_push(tolerations, TAKE(all));
}

static int bind_to_node(const struct reading *r, json *pod)
{
	json *metadata = json_key(pod, "metadata"), *spec = json_key(pod, "spec");
	auto_free char *name = xasprintf("%s-%s", json_str_or(metadata, "name", ""), r->node_name);
	if (!names_is_subdomain(name))
		return yamlfile_error(&r->file, json_key(metadata, "name"), r->e,
				      "metadata.name is longer than 253 bytes once the node's name is added");
	json_put_str(metadata, "name", name);
	json_put_str(spec, "nodeName", r->node_name);
	tolerate_everything(spec);
	/* The file may be a mirror that kubectl printed. */
	json *annotations = json_put_object(metadata, "annotations");
	json_each_key(annotations, entry)
		if (text_starts(entry.key, "kubernetes.io/config."))
			json_object_object_del(annotations, entry.key);
	json_put_str(annotations, "kubernetes.io/config.source", "file");
	return 0;
}

static void identify(json *pod)
{
	const char *text = json_text(pod);
	unsigned char hash[SHA256_DIGEST_LENGTH];
	SHA256((const unsigned char *)text, strlen(text), hash);
	char uid[STATIC_UID_DIGITS + 1];
	for (size_t i = 0; i < STATIC_UID_DIGITS / 2; i++)
		snprintf(uid + 2 * i, 3, "%02x", hash[i]);
	json *metadata = json_key(pod, "metadata"), *status = json_put_object(pod, "status");
	json_put_str(metadata, "uid", uid);
	json_put_int(metadata, "generation", 1);
	json_put_str(json_key(metadata, "annotations"), "kubernetes.io/config.hash", uid);
	json_put_str(status, "phase", "Pending");
	json_put_str(status, "qosClass", defaults_qos_class(pod));
}

static int check_kind(const struct reading *r, json *pod)
{
	if (!json_object_is_type(pod, json_type_object))
		return yamlfile_error(&r->file, pod, r->e,
				      "expected a Pod, in lines of the form \"key: value\"");
	if (!json_str(pod, "kind"))
		return yamlfile_error(&r->file, pod, r->e, "\"kind: Pod\" is missing");
	if (!json_str_is(pod, "kind", "Pod"))
		return yamlfile_error(&r->file, json_key(pod, "kind"), r->e,
				      "kind is \"%.100s\", but only a Pod runs from a file",
				      json_str(pod, "kind"));
	return 0;
}

static int read_pod(const struct reading *r, json *written)
{
	int result = check_kind(r, written);
	result = result ? result : conform_pod(&r->file, written, r->notes, r->e);
	if (result < 0)
		return result;
	defaults_apply(written);
	result = coherence_check(&r->file, written, r->e);
	result = result ? result : bind_to_node(r, written);
	if (result < 0)
		return result;
	json *pod = json_push(r->pods, sorted_copy(written));
	identify(pod);
	if (strlen(json_text(pod)) > POD_TEXT_MAX)
		return yamlfile_error(&r->file, written, r->e,
				      "the pod is larger than the limit of 1 MiB, as JSON");
	return 0;
}

static int read_document(const struct reading *r, json *document)
{
	bool is_typed = json_str_is(document, "kind", "PodList");
	if (!is_typed && !json_str_is(document, "kind", "List"))
		return read_pod(r, document);
	json *items = json_key(document, "items");
	if (!json_object_is_type(items, json_type_array))
		return yamlfile_error(&r->file, document, r->e, "a List needs a list of items");
	json_each(items, item) {
		if (is_typed && json_object_is_type(item, json_type_object) && !json_key(item, "kind")) {
			json_put_str(item, "apiVersion", "v1");
			json_put_str(item, "kind", "Pod");
		}
		int result = read_pod(r, item);
		if (result < 0)
			return result;
	}
	return 0;
}

int podfile_parse(const char *path, const struct buf *data, const char *node_name, json **pods, json *notes,
		  struct err *e)
{
	auto_json json *found = json_new_array();
	struct reading r = { .node_name = node_name, .pods = found, .notes = notes, .e = e };
	int result = yamlfile_parse(&r.file, path, buf_str(data), data->len, e);
	if (result == 0 && !json_count(r.file.documents))
		result = yamlfile_error(&r.file, NULL, e, "the file is empty");
	for (size_t i = 0; result == 0 && i < json_count(r.file.documents); i++)
		result = read_document(&r, json_item(r.file.documents, i));
	yamlfile_free(&r.file);
	if (result == 0)
		*pods = TAKE(found);
	return result;
}
