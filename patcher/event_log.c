#include "patcher/event_log.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "base/text.h"
#include "podvisor/clock.h"

#define NAME_STEM_MAX (253 - 1 - 16) /* a DNS subdomain, less a dot and the time in hexadecimal */
#define RECORD_TEXT_MAX (8 << 10)

/* A token bucket, kept as the time at which it is full again. */
struct ration {
	int64_t full_ms;
	char key[];
};

static struct ration *ration_of(struct event_log *log, json *event)
{
	json *object = json_key(event, "involvedObject");
	auto_free char *key = xasprintf("%s %s %s %s/%s %s", json_str_or(event, "reportingComponent", ""),
					json_str_or(event, "type", ""), json_str_or(object, "kind", ""),
					json_str_or(object, "namespace", ""), json_str_or(object, "name", ""),
					json_str_or(object, "uid", ""));
	struct ration *ration = map_take(&log->rations, key);
	if (!ration) {
		size_t size = strlen(key) + 1;
		ration = xcalloc(1, sizeof(*ration) + size);
		memcpy(ration->key, key, size);
	}
	if (map_count(&log->rations) == EVENT_RECORDS_MAX)
		free(map_take(&log->rations, ((struct ration *)map_first(&log->rations))->key));
	map_put(&log->rations, key, ration);
	return ration;
}

static bool spend(struct ration *ration, int64_t now_ms)
{
	int64_t full_ms = MAX(ration->full_ms, now_ms) + EVENT_REFILL_MS;
	if (full_ms - now_ms > EVENT_BURST * EVENT_REFILL_MS)
		return false;
	ration->full_ms = full_ms;
	return true;
}

/* Not every object's name is a DNS subdomain, and one that is may leave no room for the suffix. */
static char *event_name(const char *object_name, int64_t wall_ns)
{
	char stem[NAME_STEM_MAX];
	int len = 0;
	for (const unsigned char *at = (const unsigned char *)object_name; *at && len < NAME_STEM_MAX; at++) {
		if (isalnum(*at))
			stem[len++] = (char)tolower(*at);
		else if (len)
			stem[len++] = *at == '.' && isalnum(at[-1]) && isalnum(at[1]) ? '.' : '-';
	}
	while (len && !isalnum((unsigned char)stem[len - 1]))
		len--;
	return xasprintf("%.*s%s%" PRIx64, len, len ? stem : "", len ? "." : "", (uint64_t)wall_ns);
}

static const char *namespace_of(json *event)
{
	return json_str_or(event, "involvedObject.namespace", "default");
}

/* What identifies the Event, or NULL if the message is malformed. */
static json *identify(json *message)
{
	const char *text = json_str_or(message, "message", "");
	if (!json_str_or(message, "involvedObject.name", NULL) || !text_is_name(namespace_of(message)))
		return NULL;
	auto_json json *event = json_new_object();
	/* The version changes between repeats. */
	json_object_object_del(
		json_put(event, "involvedObject", json_copy(json_key(message, "involvedObject"))),
		"resourceVersion");
	json_put_str(event, "type", json_str_is(message, "type", "Warning") ? "Warning" : "Normal");
	json_put_str(event, "reason", json_str_or(message, "reason", ""));
	json_put_str(event, "reportingComponent", json_str_or(message, "controller", NULL));
	json_put(event, "message", json_new_bytes(text, strnlen(text, EVENT_MESSAGE_MAX)));
	return strlen(json_text(event)) <= RECORD_TEXT_MAX ? TAKE(event) : NULL;
}

static void forget(struct event_log *log, struct event_record *record)
{
	map_take(&log->records, record->text);
	map_take(&log->unsent, record->text);
	free(record->text);
	free(record->name);
	free(record->namespace);
	free(record);
}

static struct event_record *record_new(struct event_log *log, json *event, int64_t wall_ns)
{
	if (map_count(&log->records) == EVENT_RECORDS_MAX)
		forget(log, map_first(&log->records));
	log->last_name_ns = MAX(wall_ns, log->last_name_ns + 1);
	struct event_record *record = xcalloc(1, sizeof(*record));
	*record = (struct event_record){
		.text = xstrdup(json_text(event)),
		.name = event_name(json_str_or(event, "involvedObject.name", ""), log->last_name_ns),
		.namespace = xstrdup(namespace_of(event)),
		.first_s = wall_ns / NS_PER_SECOND,
	};
	return record;
}

int event_log_add(struct event_log *log, json *message, int64_t now_ms, int64_t wall_ns)
{
	auto_json json *event = identify(message);
	if (!event)
		return -EINVAL;
	struct event_record *record = map_take(&log->records, json_text(event));
	bool allowed =
		(record && map_get(&log->unsent, record->text)) || spend(ration_of(log, event), now_ms);
	if (!record && !allowed)
		return -EBUSY;
	if (!record)
		record = record_new(log, event, wall_ns);
	record->count++;
	record->last_s = wall_ns / NS_PER_SECOND;
	record->last_ms = now_ms;
	map_put(&log->records, record->text, record);
	if (!allowed)
		return -EBUSY;
	map_put(&log->unsent, record->text, record);
	return 0;
}

bool event_log_expire(struct event_log *log, int64_t now_ms)
{
	map_each(&log->records, struct event_record, record)
		if (now_ms - record->last_ms >= EVENT_KEEP_MS && !map_get(&log->unsent, record->text))
			forget(log, record);
	map_each(&log->rations, struct ration, ration)
		if (ration->full_ms <= now_ms)
			free(map_take(&log->rations, ration->key));
	return map_count(&log->records) || map_count(&log->rations);
}

json *event_log_body(const struct event_record *record, const char *instance)
{
	struct err e;
	json *event =
		record->created ? json_new_object() : json_parse(record->text, strlen(record->text), &e);
	json_put_int(event, "count", MIN(record->count, INT32_MAX));
	json_put_time(event, "lastTimestamp", record->last_s);
	if (record->created)
		return event;
	json_put_time(event, "firstTimestamp", record->first_s);
	json_put_str(event, "apiVersion", "v1");
	json_put_str(event, "kind", "Event");
	json_put_str(json_put_object(event, "metadata"), "name", record->name);
	json_put_str(json_put_object(event, "metadata"), "namespace", record->namespace);
	if (!json_key(event, "reportingComponent")) {
		json_put_str(event, "reportingComponent", "podvisor");
		json_put_str(json_put_object(event, "source"), "host", instance);
	}
	json_share(json_put_object(event, "source"), "component", json_key(event, "reportingComponent"));
	json_put_str(event, "reportingInstance", instance);
	return event;
}
