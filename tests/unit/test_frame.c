#include "proto/frame.h"

#include <string.h>

#include "tests/unit/scratch.h"

static struct err e;

static struct msg any_message(const char *key, char *body, size_t room)
{
	size_t len = property_below(room);
	property_bytes(body, len);
	return (struct msg){ .type = (enum msg_type)property_below(MSG_COUNT),
			     .from = (enum role)property_below(ROLE_COUNT),
			     .wants_ack = property_chance(50),
			     .sequence = (uint32_t)property_bits(),
			     .key = key,
			     .body = body,
			     .len = len };
}

static char *encode(const struct msg *m)
{
	char *frame = xcalloc(frame_size(m), 1);
	frame_encode(m, frame);
	return frame;
}

TEST(the_layout_is_as_documented)
{
	struct msg m = { MSG_SUBSCRIBE, ROLE_WORKER, true, 0x01020304, "k", "{}", 2 };
	const char expected[] = { IPC_VERSION, 3, 4, 1, 1, 2, 3, 4, 'k', 0, '{', '}', 0 };
	auto_free char *frame = encode(&m);
	assert_int_equal(frame_size(&m), sizeof(expected));
	assert_memory_equal(frame, expected, sizeof(expected));
}

TEST(what_the_table_allows_comes_back_the_same)
{
	static const struct {
		unsigned from, to;
	} allowed[] = {
#define X(type, from, to, kind) { from, to },
		IPC_MESSAGES(X)
#undef X
	};
	property_rounds(5000) {
		char body[40];
		auto_free char *key = property_text("az /~", 10);
		struct msg sent = any_message(key, body, sizeof(body)), got;
		enum role to = (enum role)property_below(ROLE_COUNT);
		auto_free char *frame = encode(&sent);
		bool legal = allowed[sent.type].from >> sent.from & allowed[sent.type].to >> to & 1;
		assert_int_equal(frame_decode(frame, frame_size(&sent), to, &got, &e), legal ? 0 : -EPERM);
		if (!legal)
			continue;
		assert_true(got.type == sent.type && got.from == sent.from &&
			    got.wants_ack == sent.wants_ack);
		assert_true(got.sequence == sent.sequence && got.len == sent.len && !got.body[got.len]);
		assert_string_equal(got.key, key);
		assert_memory_equal(got.body, body, sent.len);
	}
}

TEST(damaged_bytes_are_refused_or_are_a_message_in_their_own_right)
{
	property_rounds(30000) {
		char body[8];
		struct msg sent = any_message("key", body, sizeof(body)), got;
		size_t size = property_chance(50) ? frame_size(&sent) : property_below(frame_size(&sent));
		/* Exactly as large as the frame, so that ASan sees any step beyond it. */
		auto_free char *frame = xrealloc(encode(&sent), size, 1);
		for (size_t hits = size ? property_below(size) : 0; hits; hits /= 2)
			frame[property_below(size)] = (char)(property_chance(50) ? 0 : property_bits());
		if (frame_decode(frame, size, ROLE_PATCHER, &got, &e) < 0)
			continue;
		auto_free char *again = encode(&got);
		assert_int_equal(frame_size(&got), size);
		assert_memory_equal(again, frame, size);
	}
}

TEST(a_key_has_a_limit)
{
	auto_free char *key = xasprintf("%*s", IPC_KEY_MAX + 1, "");
	struct msg m = { MSG_STATUS, ROLE_WORKER, .key = key };
	assert_int_equal(frame_check(&m, ROLE_PATCHER, &e), -EINVAL);
	m.key++;
	assert_succeeds(frame_check(&m, ROLE_PATCHER, &e), e);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_layout_is_as_documented),
		cmocka_unit_test(what_the_table_allows_comes_back_the_same),
		cmocka_unit_test(damaged_bytes_are_refused_or_are_a_message_in_their_own_right),
		cmocka_unit_test(a_key_has_a_limit),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
