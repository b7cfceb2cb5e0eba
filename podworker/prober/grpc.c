#include "podworker/prober/grpc.h"

#include <arpa/inet.h>
#include <string.h>

#include "base/text.h"
#include "podworker/probe/outcome.h"
#include "podworker/prober/call.h"

#define PREFIX_LEN 5 /* a flag for compression, and the length */
#define SERVING 1

enum wire_type { WIRE_VARINT = 0, WIRE_64_BITS = 1, WIRE_BYTES = 2, WIRE_32_BITS = 5 };
#define FIRST_FIELD(type) (1 << 3 | (type))

static void frame_request(const char *service, struct buf *out)
{
	auto_buf struct buf message = { 0 };
	buf_add(&message, &(uint8_t){ FIRST_FIELD(WIRE_BYTES) }, 1);
	size_t rest = strlen(service);
	for (; rest > 0x7f; rest >>= 7)
		buf_add(&message, &(uint8_t){ (uint8_t)(rest | 0x80) }, 1);
	buf_add(&message, &(uint8_t){ (uint8_t)rest }, 1);
	buf_puts(&message, service);
	uint32_t len = htonl((uint32_t)message.len);
	buf_add(out, "", 1);
	buf_add(out, &len, sizeof(len));
	buf_add(out, message.data, message.len);
}

static bool read_varint(const struct buf *in, size_t *at, uint64_t *out)
{
	*out = 0;
	for (unsigned shift = 0; shift < 64 && *at < in->len; shift += 7) {
		uint8_t byte = (uint8_t)in->data[(*at)++];
		*out |= (uint64_t)(byte & 0x7f) << shift;
		if (byte < 0x80)
			return true;
	}
	return false;
}

int64_t grpc_serving_status(const struct buf *frame)
{
	uint32_t len;
	if (frame->len < PREFIX_LEN || frame->data[0])
		return -1;
	memcpy(&len, frame->data + 1, sizeof(len));
	if (ntohl(len) != frame->len - PREFIX_LEN)
		return -1;
	int64_t status = 0;
	for (size_t at = PREFIX_LEN; at < frame->len;) {
		uint64_t tag, value = 0;
		if (!read_varint(frame, &at, &tag))
			return -1;
		uint64_t type = tag & 7, fixed = type == WIRE_64_BITS ? 8 : type == WIRE_32_BITS ? 4 : 0;
		if (!fixed &&
		    ((type != WIRE_VARINT && type != WIRE_BYTES) || !read_varint(frame, &at, &value)))
			return -1;
		uint64_t skipped = type == WIRE_BYTES ? value : fixed;
		if (skipped > frame->len - at)
			return -1;
		at += skipped;
		if (tag == FIRST_FIELD(WIRE_VARINT))
			status = (int64_t)(value & INT32_MAX);
	}
	return status;
}

/* The call's status is a trailer, or a header where there is no body. libcurl passes on both alike. */
static size_t on_header(char *data, size_t size, size_t count, void *fields)
{
	auto_free char *line = xstrndup(data, size * count);
	char *rest = line, *name = strsep(&rest, ":");
	auto_free char *value = rest && text_starts(name, "grpc-") ? text_trimmed(rest) : NULL;
	json_put_str(fields, name, value);
	return size * count;
}

static json *judge(json *fields, const struct buf *body)
{
	static const char *const names[] = { "UNKNOWN", "SERVING", "NOT_SERVING", "SERVICE_UNKNOWN" };
	if (json_str_is(fields, "grpc-status", "12"))
		return outcome_new(RESULT_FAILURE, "this server does not implement grpc.health.v1.Health");
	if (!json_str_is(fields, "grpc-status", "0"))
		return outcome_new(RESULT_FAILURE, "health rpc probe failed with code %s: %s",
				   json_str_or(fields, "grpc-status", "none"),
				   json_str_or(fields, "grpc-message", ""));
	int64_t status = grpc_serving_status(body);
	if (status == SERVING)
		return outcome_new(RESULT_SUCCESS, "%s", "");
	return outcome_new(RESULT_FAILURE, "service unhealthy (responded with \"%s\")",
			   (uint64_t)status < COUNT(names) ? names[status] : "something else");
}

json *grpc_check(json *action)
{
	auto_call struct call call = { 0 };
	auto_buf struct buf request = { 0 };
	auto_json json *fields = json_new_object();
	auto_free char *url =
		xasprintf("http://%s/grpc.health.v1.Health/Check", json_str_or(action, "authority", ""));
	frame_request(json_str_or(action, "service", ""), &request);
	call_open(&call, action);
	call_add_header(&call, "Content-Type: application/grpc");
	call_add_header(&call, "TE: trailers");
	curl_easy_setopt(call.curl, CURLOPT_HTTP_VERSION, (long)CURL_HTTP_VERSION_2_PRIOR_KNOWLEDGE);
	curl_easy_setopt(call.curl, CURLOPT_POSTFIELDSIZE, (long)request.len);
	curl_easy_setopt(call.curl, CURLOPT_POSTFIELDS, request.data);
	curl_easy_setopt(call.curl, CURLOPT_HEADERFUNCTION, on_header);
	curl_easy_setopt(call.curl, CURLOPT_HEADERDATA, fields);
	json *failure = call_perform(&call, url);
	/* A server may reset the stream once it has answered, which libcurl takes for an error. */
	if (failure && !json_key(fields, "grpc-status"))
		return failure;
	json_release(&failure);
	return judge(fields, &call.body);
}
