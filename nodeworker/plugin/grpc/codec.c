/* The recursion here is bounded by the .proto files, in which no message holds its own kind. */
#include "nodeworker/plugin/grpc/codec.h"

#include <arpa/inet.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"

#define FRAME_LEN 5

static bool is_map(const ProtobufCFieldDescriptor *field)
{
	const ProtobufCMessageDescriptor *type = field->descriptor;
	return field->type == PROTOBUF_C_TYPE_MESSAGE && text_ends(type->name, "Entry");
}

static size_t size_of(const ProtobufCFieldDescriptor *field)
{
	return field->type == PROTOBUF_C_TYPE_INT64                                          ? sizeof(int64_t)
	       : field->type == PROTOBUF_C_TYPE_INT32 || field->type == PROTOBUF_C_TYPE_BOOL ? sizeof(int32_t)
											     : sizeof(void *);
}

/* Encoding. All is allocated as protobuf-c would, so that it can free it. */

static ProtobufCMessage *build(const ProtobufCMessageDescriptor *type, json *value);

static void store(const ProtobufCFieldDescriptor *field, json *value, void *slot)
{
	if (field->type == PROTOBUF_C_TYPE_STRING)
		*(char **)slot = xstrdup(json_str_or(value, "", ""));
	else if (field->type == PROTOBUF_C_TYPE_MESSAGE)
		*(ProtobufCMessage **)slot = build(field->descriptor, value);
	else if (field->type == PROTOBUF_C_TYPE_INT64)
		*(int64_t *)slot = json_int(value, "", 0);
	else
		*(int32_t *)slot = (int32_t)json_int(value, "", json_flag(value, "", false));
}

static json *entries_of(json *map)
{
	json *entries = json_new_array();
	json_each_key(map, pair) {
		json *entry = json_push(entries, json_new_object());
		json_put_str(entry, "key", pair.key);
		json_share(entry, "value", pair.value);
	}
	return entries;
}

static void store_all(const ProtobufCFieldDescriptor *field, json *value, char *message)
{
	auto_json json *items = is_map(field) ? entries_of(value) : json_object_get(value);
	size_t *count = (size_t *)(message + field->quantifier_offset);
	char *slots = json_item(items, 0) ? xcalloc(json_count(items), size_of(field)) : NULL;
	json_each(slots ? items : NULL, item)
		store(field, item, slots + (*count)++ * size_of(field));
	*(void **)(message + field->offset) = slots;
}

static ProtobufCMessage *build(const ProtobufCMessageDescriptor *type, json *value)
{
	char *message = xcalloc(1, type->sizeof_message);
	protobuf_c_message_init(type, message);
	for (const ProtobufCFieldDescriptor *field = type->fields; field < type->fields + type->n_fields;
	     field++) {
		json *part = json_key(value, field->name);
		if (field->label == PROTOBUF_C_LABEL_REPEATED)
			store_all(field, part, message);
		else if (part)
			store(field, part, message + field->offset);
	}
	return (ProtobufCMessage *)message;
}

void codec_encode(const ProtobufCMessageDescriptor *type, json *value, struct buf *out)
{
	ProtobufCMessage *message = build(type, value);
	size_t len = protobuf_c_message_get_packed_size(message);
	auto_free uint8_t *frame = xcalloc(1, FRAME_LEN + len);
	memcpy(frame + 1, &(uint32_t){ htonl((uint32_t)len) }, sizeof(uint32_t));
	protobuf_c_message_pack(message, frame + FRAME_LEN);
	protobuf_c_message_free_unpacked(message, NULL);
	buf_add(out, frame, FRAME_LEN + len);
}

/* Decoding. */

static json *describe(const ProtobufCMessage *message);

static json *load(const ProtobufCFieldDescriptor *field, const void *slot)
{
	if (field->type == PROTOBUF_C_TYPE_STRING)
		return json_new_str(*(char *const *)slot ? *(char *const *)slot : "");
	if (field->type == PROTOBUF_C_TYPE_MESSAGE)
		return *(ProtobufCMessage *const *)slot ? describe(*(ProtobufCMessage *const *)slot) : NULL;
	if (field->type == PROTOBUF_C_TYPE_BOOL)
		return json_object_new_boolean(*(const int32_t *)slot != 0);
	return json_object_new_int64(field->type == PROTOBUF_C_TYPE_INT64 ? *(const int64_t *)slot
									  : *(const int32_t *)slot);
}

static json *load_all(const ProtobufCFieldDescriptor *field, const char *message)
{
	json *all = is_map(field) ? json_new_object() : json_new_array();
	const char *slots = *(char *const *)(message + field->offset);
	for (size_t i = 0; i < *(const size_t *)(message + field->quantifier_offset); i++) {
		auto_json json *item = load(field, slots + i * size_of(field));
		if (is_map(field))
			json_share(all, json_str_or(item, "key", ""), json_key(item, "value"));
		else
			json_push(all, TAKE(item));
	}
	return all;
}

static json *describe(const ProtobufCMessage *message)
{
	const ProtobufCMessageDescriptor *type = message->descriptor;
	json *value = json_new_object();
	for (const ProtobufCFieldDescriptor *field = type->fields; field < type->fields + type->n_fields;
	     field++) {
		auto_json json *part = field->label == PROTOBUF_C_LABEL_REPEATED
					       ? load_all(field, (const char *)message)
					       : load(field, (const char *)message + field->offset);
		json_share(value, field->name, part);
	}
	return value;
}

int codec_decode(const ProtobufCMessageDescriptor *type, struct buf *in, json **out, struct err *e)
{
	uint32_t len;
	if (in->len < FRAME_LEN)
		return err_msg(e, -EAGAIN, "a message is missing");
	memcpy(&len, in->data + 1, sizeof(len));
	len = ntohl(len);
	if (*in->data || len > CODEC_MESSAGE_MAX)
		return err_msg(e, -EMSGSIZE, "a message is %s",
			       *in->data ? "compressed" : "larger than 4 MiB");
	if (in->len < FRAME_LEN + len)
		return err_msg(e, -EAGAIN, "a message is cut short");
	ProtobufCMessage *message =
		protobuf_c_message_unpack(type, NULL, len, (uint8_t *)in->data + FRAME_LEN);
	if (!message)
		return err_msg(e, -EBADMSG, "a message is malformed");
	*out = describe(message);
	protobuf_c_message_free_unpacked(message, NULL);
	buf_consume(in, FRAME_LEN + len);
	return 0;
}
