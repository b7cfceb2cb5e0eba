/* The messages that plugins send and get, and who has which of their devices. */
#include <string.h>
#include <sys/param.h>

#include "nodeworker/ledger.h"
#include "nodeworker/plugin/grpc/codec.h"
#include "nodeworker/plugin/shares.h"
#include "proto/settings.h"
#include "tests/unit/literal.h"
#include "tests/unit/scratch.h"

#define CSI(name) method(&csi__v1__node__descriptor, name)
#define DEVICES(name) method(&v1beta1__device_plugin__descriptor, name)
#define BYTES(text) (&(struct buf){ .data = (text), .len = sizeof(text) - 1 })

static struct err e;

static const ProtobufCMethodDescriptor *method(const ProtobufCServiceDescriptor *service, const char *name)
{
	const ProtobufCMethodDescriptor *found =
		protobuf_c_service_descriptor_get_method_by_name(service, name);
	assert_non_null(found);
	return found;
}

/* Messages. The bytes are spelt out by the numbers that the protocols give their fields. */

static void expect_encoding(const ProtobufCMessageDescriptor *type, const char *text, const struct buf *bytes)
{
	auto_json json *value = literal("%s", text);
	auto_buf struct buf out = { 0 };
	codec_encode(type, value, &out);
	assert_int_equal(out.len, bytes->len);
	assert_memory_equal(out.data, bytes->data, out.len);
}

TEST(a_request_has_the_protocols_bytes)
{
	expect_encoding(CSI("NodeGetInfo")->input, "{}", BYTES("\0\0\0\0\0"));
	expect_encoding(CSI("NodePublishVolume")->input,
			"{'handle':'h','path':'p','use':{'mount':{},'access':{'mode':5}},"
			"'readOnly':true,'secrets':{'k':'v'}}",
			BYTES("\0\0\0\0\x18\x0a\x01h\x22\x01p\x2a\x06\x12\0\x1a\x02\x08\x05"
			      "\x30\x01\x3a\x06\x0a\x01k\x12\x01v"));
	expect_encoding(DEVICES("Allocate")->input, "{'containers':[{'ids':['x','']}]}",
			BYTES("\0\0\0\0\x07\x0a\x05\x0a\x01x\x0a\0"));
}

TEST(what_is_of_another_type_or_unknown_is_encoded_as_zero)
{
	expect_encoding(CSI("NodePublishVolume")->input,
			"{'handle':1,'path':null,'readOnly':'yes','secrets':['k'],'context':'c','novel':1}",
			BYTES("\0\0\0\0\0"));
	expect_encoding(DEVICES("PreStartContainer")->input, "{'ids':{'x':'y'}}", BYTES("\0\0\0\0\0"));
}

static int decode(const ProtobufCMessageDescriptor *type, const struct buf *bytes, json **out)
{
	auto_buf struct buf in = { 0 };
	buf_add(&in, bytes->data, bytes->len);
	int r = codec_decode(type, &in, out, &e);
	assert_int_equal(in.len, r < 0 ? bytes->len : 0);
	assert_int_equal(*out == NULL, r < 0);
	return r;
}

TEST(an_answer_may_lack_fields_and_have_later_ones)
{
	auto_json json *info = NULL, *stock = NULL;
	assert_succeeds(decode(CSI("NodeGetInfo")->output, BYTES("\0\0\0\0\x05\x10\x80\x01\x78\x01"), &info),
			e);
	assert_json(info, "{'nodeID':'','maxVolumes':128}");
	assert_succeeds(decode(DEVICES("ListAndWatch")->output,
			       BYTES("\0\0\0\0\x08\x0a\x06\x0a\x02x\xff\x1a\0"), &stock),
			e);
	assert_json(stock, "{'devices':[{'id':'x\\ufffd','health':''}]}");
}

static void expect_fault(const struct buf *bytes, int expected, const char *cause)
{
	json *out = NULL;
	assert_int_equal(decode(CSI("NodeGetInfo")->output, bytes, &out), expected);
	assert_contains(e.text, cause);
}

TEST(a_bad_frame_is_named)
{
	expect_fault(BYTES(""), -EAGAIN, "missing");
	expect_fault(BYTES("\0\0\x40\0\0"), -EAGAIN, "cut short");
	expect_fault(BYTES("\0\0\x40\0\x01"), -EMSGSIZE, "larger than 4 MiB");
	expect_fault(BYTES("\0\xff\xff\xff\xff"), -EMSGSIZE, "larger than 4 MiB");
	expect_fault(BYTES("\x01\0\0\0\0"), -EMSGSIZE, "compressed");
	expect_fault(BYTES("\0\0\0\0\x03\x0a\x02x"), -EBADMSG, "malformed");
}

static const ProtobufCMessageDescriptor *random_type(void)
{
	static const ProtobufCServiceDescriptor *const services[] = {
		&csi__v1__node__descriptor, &pluginregistration__registration__descriptor,
		&v1beta1__registration__descriptor, &v1beta1__device_plugin__descriptor
	};
	const ProtobufCServiceDescriptor *service = property_pick(services);
	const ProtobufCMethodDescriptor *one = &service->methods[property_below(service->n_methods)];
	return property_chance(50) ? one->input : one->output;
}

static json *random_message(const ProtobufCMessageDescriptor *type);

static json *random_value(const ProtobufCFieldDescriptor *field)
{
	auto_free char *text = property_text("ab./ \"", property_chance(5) ? 300 : 3);
	switch (field->type) {
	case PROTOBUF_C_TYPE_STRING:
		return json_new_str(text);
	case PROTOBUF_C_TYPE_BOOL:
		return json_object_new_boolean(property_chance(50));
	case PROTOBUF_C_TYPE_INT32:
		return json_object_new_int64((int32_t)property_bits());
	case PROTOBUF_C_TYPE_INT64:
		return json_object_new_int64((int64_t)property_bits());
	default:
		/* A field of any other type needs code of its own in the codec. */
		assert_int_equal(field->type, PROTOBUF_C_TYPE_MESSAGE);
		return random_message(field->descriptor);
	}
}

static json *random_values(const ProtobufCFieldDescriptor *field)
{
	bool is_map = field->type == PROTOBUF_C_TYPE_MESSAGE &&
		      protobuf_c_message_descriptor_get_field_by_name(field->descriptor, "key");
	json *all = is_map ? json_new_object() : json_new_array();
	for (size_t left = property_below(4); left--;) {
		auto_json json *item = random_value(field);
		if (is_map)
			json_share(all, json_str(item, "key"), json_key(item, "value"));
		else
			json_push(all, TAKE(item));
	}
	return all;
}

static json *random_message(const ProtobufCMessageDescriptor *type)
{
	json *message = json_new_object();
	for (const ProtobufCFieldDescriptor *field = type->fields; field < type->fields + type->n_fields;
	     field++)
		if (field->label == PROTOBUF_C_LABEL_REPEATED)
			json_put(message, field->name, random_values(field));
		else if (field->type != PROTOBUF_C_TYPE_MESSAGE || property_chance(70))
			json_put(message, field->name, random_value(field));
	return message;
}

TEST(messages_come_back_whole_however_their_stream_is_cut)
{
	property_rounds(500) {
		const ProtobufCMessageDescriptor *type = random_type();
		auto_json json *sent = json_new_array(), *received = json_new_array();
		auto_buf struct buf stream = { 0 }, in = { 0 };
		for (size_t left = 1 + property_below(3); left--;)
			codec_encode(type, json_push(sent, random_message(type)), &stream);
		for (size_t at = 0, len; at < stream.len; at += len) {
			len = 1 + property_below(MIN(stream.len - at, 20));
			buf_add(&in, stream.data + at, len);
			int r;
			for (json *message; (r = codec_decode(type, &in, &message, &e)) == 0;)
				json_push(received, message);
			assert_int_equal(r, -EAGAIN);
		}
		assert_int_equal(in.len, 0);
		assert_string_equal(json_text(received), json_text(sent));
	}
}

TEST(a_damaged_message_is_malformed_or_reads_as_one_that_can_be_sent)
{
	property_rounds(2000) {
		const ProtobufCMessageDescriptor *type = random_type();
		auto_json json *sent = random_message(type), *first = NULL, *second = NULL;
		auto_buf struct buf frame = { 0 }, again = { 0 };
		codec_encode(type, sent, &frame);
		size_t len = property_below(MIN(frame.len - 5, 255) + 1);
		frame.len = 5 + len;
		memcpy(frame.data, (char[]){ 0, 0, 0, 0, (char)len }, 5);
		if (len && property_chance(50))
			property_bytes(frame.data + 5 + property_below(len), 1);
		int r = decode(type, &frame, &first);
		if (r < 0) {
			assert_int_equal(r, -EBADMSG);
			continue;
		}
		codec_encode(type, first, &again);
		assert_succeeds(decode(type, &again, &second), e);
		assert_string_equal(json_text(second), json_text(first));
	}
}

/* Shares. */

#define GPU "a.io/gpu"

static void give(json *shares, const char *container, const char *resource, const char *id, bool is_lasting)
{
	json_push_str(json_put_array(shares_of(shares, container, resource), "ids"), id);
	json_put_bool(json_key(json_key(shares, "containers"), container), "isLasting", is_lasting);
}

TEST(a_container_chooses_among_the_healthy_and_free_and_its_pods_finished_ones)
{
	auto_json json *devices =
		literal("{'0':true,'1':true,'2':true,'3':true,'4':true,'5':true,'6':false,'7':false}");
	auto_json json *own = json_new_object(), *others = literal("[null,{}]");
	give(json_item(others, 1), "init", GPU, "0", false);
	give(json_item(others, 1), "main", "a.io/nic", "5", true);
	give(own, "init", GPU, "1", false);
	give(own, "init", GPU, "2", false);
	give(own, "init", GPU, "6", false);
	give(own, "sidecar", GPU, "2", true);
	give(own, "main", GPU, "3", true);
	auto_json json *choices = shares_choices(own, others, "main", GPU, devices);
	assert_json(choices, "{'required':['1'],'available':['1','3','4','5']}");
}

TEST(no_device_goes_to_two_containers_that_may_run_together)
{
	auto_json json *devices = literal("{'0':true,'1':true,'2':true,'3':true,'4':true}");
	property_rounds(300) {
		auto_json json *others = json_new_array();
		size_t pod_of[5] = { 0 };
		bool is_kept[5] = { false };
		for (size_t pod = 1; pod <= 3; pod++) {
			json *shares = json_new_object();
			for (char name[] = "a"; *name <= 'c'; ++*name) {
				auto_json json *choices = shares_choices(shares, others, name, GPU, devices);
				json *available = json_key(choices, "available");
				for (size_t i = 0; i < COUNT(pod_of); i++)
					assert_int_equal(json_find(available, "",
								   (char[]){ (char)('0' + i), 0 }) != NULL,
							 !pod_of[i] || (pod_of[i] == pod && !is_kept[i]));
				if (!json_count(available))
					continue;
				const char *id = json_str(
					json_item(available, property_below(json_count(available))), "");
				pod_of[*id - '0'] = pod;
				is_kept[*id - '0'] = property_chance(50);
				give(shares, name, GPU, id, is_kept[*id - '0']);
			}
			json_push(others, shares);
		}
	}
}

static void admit_with(const char *uid, const char *id)
{
	auto_free char *path = xasprintf("state/pods/%s/manifest.json", uid);
	auto_json json *pod = literal("{'metadata':{'uid':'%s'}}", uid), *shares = shares_load(uid, &e);
	assert_json(shares, "{}");
	scratch_write(path, "{\"version\":1,\"manifest\":%s}", json_text(pod));
	ledger_grant(uid, pod, 1);
	give(shares, "main", GPU, id, true);
	assert_succeeds(shares_save(uid, shares, &e), e);
}

TEST(stored_shares_count_while_their_pod_holds_room)
{
	settings.state_dir = "state";
	settings.run_dir = "run";
	ledger_start(1);
	admit_with("own", "0");
	admit_with("living", "1");
	admit_with("gone", "2");
	assert_succeeds(file_remove_tree(AT_FDCWD, "state/pods/gone", &e), e);
	auto_json json *others = shares_of_others("own");
	assert_json(others, "[{'version':1,'containers':{'main':{'isLasting':true,'resources':{'" GPU
			    "':{'ids':['1']}}}}}]");

	scratch_write("state/pods/own/devices.json", "{\"version\":2}");
	assert_null(shares_load("own", &e));
	assert_contains(e.text, "own/devices.json was written by a later release");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_request_has_the_protocols_bytes),
		cmocka_unit_test(what_is_of_another_type_or_unknown_is_encoded_as_zero),
		cmocka_unit_test(an_answer_may_lack_fields_and_have_later_ones),
		cmocka_unit_test(a_bad_frame_is_named),
		cmocka_unit_test(messages_come_back_whole_however_their_stream_is_cut),
		cmocka_unit_test(a_damaged_message_is_malformed_or_reads_as_one_that_can_be_sent),
		cmocka_unit_test(a_container_chooses_among_the_healthy_and_free_and_its_pods_finished_ones),
		cmocka_unit_test(no_device_goes_to_two_containers_that_may_run_together),
		scratch_test(stored_shares_count_while_their_pod_holds_room),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
