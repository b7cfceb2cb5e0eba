#include "watcher/objects.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "kube/shallow.h"

#define UNREADABLE "null"

static void stored_free(void *value)
{
	struct stored *object = value;
	if (object)
		free(object->text);
	free(object);
}

static char *uid_of(struct span object, struct err *e)
{
	auto_free char *uid = span_string(span_member(object, "metadata"), "uid");
	if (uid && text_is_name(uid))
		return TAKE(uid);
	err_msg(e, -EINVAL, "an object has no usable UID");
	return NULL;
}

static char *without_managed_fields(struct span object)
{
	struct span cut = span_member_whole(span_member(object, "metadata"), "managedFields");
	if (!cut.at)
		return xstrndup(object.at, object.len);
	size_t head = (size_t)(cut.at - object.at), tail = object.len - head - cut.len;
	char *text = xcalloc(1, head + tail + 1);
	memcpy(mempcpy(text, object.at, head), cut.at + cut.len, tail);
	return text;
}

static char *text_to_keep(struct span object)
{
	auto_free char *text = without_managed_fields(object);
	char *shallow = shallow_copy((struct span){ text, strlen(text) });
	return shallow ? shallow : TAKE(text);
}

/* *out is set whenever there is a UID, even if the result is a failure. */
static int read_object(struct span object, bool truncated, struct stored **out, struct err *e)
{
	auto_free char *uid = uid_of(object, e);
	if (!uid)
		return -EINVAL;
	bool readable = !truncated && span_is_object(object);
	size_t uid_size = strlen(uid) + 1;
	*out = xcalloc(1, sizeof(**out) + uid_size);
	memcpy((*out)->uid, uid, uid_size);
	(*out)->text = readable ? text_to_keep(object) : xstrdup(UNREADABLE);
	return readable ? 0 : err_msg(e, -EINVAL, "object %s is too %s", uid, truncated ? "large" : "broken");
}

/* Takes over the object. */
static void adopt(struct objects *o, struct stored *object)
{
	struct stored *old = map_get(&o->current, object->uid);
	if (old && (text_equal(object->text, old->text) || text_equal(object->text, UNREADABLE))) {
		stored_free(object);
		return;
	}
	map_put(&o->current, object->uid, object);
	stored_free(old);
	o->on_change(o->arg, object->uid, object->text);
}

static void forget(struct objects *o, const char *uid)
{
	struct stored *object = map_take(&o->current, uid);
	if (object)
		o->on_change(o->arg, object->uid, NULL);
	stored_free(object);
}

int objects_put(struct objects *o, struct span object, bool truncated, struct err *e)
{
	struct stored *read = NULL;
	int r = read_object(object, truncated, &read, e);
	if (read)
		adopt(o, read);
	return r;
}

int objects_remove(struct objects *o, struct span object, struct err *e)
{
	auto_free char *uid = uid_of(object, e);
	if (!uid)
		return -EINVAL;
	forget(o, uid);
	return 0;
}

int objects_list_add(struct objects *o, struct span item, bool truncated, struct err *e)
{
	struct stored *read = NULL;
	int r = read_object(item, truncated, &read, e);
	if (!read) {
		o->list_has_unknown |= truncated;
		return r;
	}
	stored_free(map_take(&o->listed, read->uid));
	map_put(&o->listed, read->uid, read);
	o->listed_bytes += strlen(read->text);
	return r;
}

/* `{"kind":"Pod","apiVersion":"v1",`, as a watch event begins, so that equal objects have equal text. */
static char *type_prefix(json *envelope)
{
	const char *list_kind = json_str_or(envelope, "kind", "");
	const char *version = json_str_or(envelope, "apiVersion", "");
	size_t len = strlen(list_kind) - (text_ends(list_kind, "List") ? strlen("List") : 0);
	auto_json json *type = json_new_object();
	json_put_format(type, "kind", "%.*s", (int)(len < 128 ? len : 128), list_kind);
	json_put_format(type, "apiVersion", "%.320s", version);
	char *prefix = xstrdup(json_text(type));
	prefix[strlen(prefix) - 1] = ',';
	return prefix;
}

static void add_type(struct stored *object, const char *prefix)
{
	struct span text = { object->text, strlen(object->text) };
	if (*text.at != '{' || span_member(text, "kind").at)
		return;
	auto_free char *bare = object->text;
	object->text = xasprintf("%s%s", prefix, bare + 1);
}

void objects_list_commit(struct objects *o, json *envelope)
{
	if (!o->list_has_unknown)
		map_each(&o->current, struct stored, object)
			if (!map_get(&o->listed, object->uid))
				forget(o, object->uid);
	auto_free char *prefix = type_prefix(envelope);
	map_each(&o->listed, struct stored, object) {
		add_type(object, prefix);
		adopt(o, object);
	}
	map_clear(&o->listed, NULL);
	objects_list_abandon(o);
}

void objects_list_abandon(struct objects *o)
{
	map_clear(&o->listed, stored_free);
	o->listed_bytes = 0;
	o->list_has_unknown = false;
}

void objects_free(struct objects *o)
{
	objects_list_abandon(o);
	map_clear(&o->current, stored_free);
}
