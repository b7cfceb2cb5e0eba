/*
 * What is read from a header reads the same when written out again, and no text
 * in a quoted parameter can pose as another parameter or challenge.
 */
#include "nodeworker/puller/challenge.h"
#include "tests/fuzz/fuzz.h"

static void add_parameter(struct buf *header, const char *name, const char *value)
{
	if (!value)
		return;
	buf_printf(header, "%s=\"", name);
	for (; *value; value++) {
		buf_puts(header, *value == '"' || *value == '\\' ? "\\" : "");
		buf_add(header, value, 1);
	}
	buf_puts(header, "\", ");
}

static void require_round_trip(const char *realm, const char *service, const char *noise)
{
	auto_buf struct buf header = { 0 };
	buf_puts(&header, "Other ");
	add_parameter(&header, "realm", noise);
	buf_puts(&header, "Bearer ");
	add_parameter(&header, "realm", realm);
	add_parameter(&header, "error", noise);
	add_parameter(&header, "service", service);

	auto_challenge struct challenge bearer = { 0 };
	auto_challenge struct challenge basic = { 0 };
	require(challenge_find(header.data, "Bearer", &bearer));
	require(text_equal(bearer.realm, realm) && text_equal(bearer.service, service));
	require(!challenge_find(header.data, "Basic", &basic));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	auto_free char *header = fuzz_text(data, size);
	auto_challenge struct challenge found = { 0 };
	if (challenge_find(header, "Bearer", &found))
		require(strcasestr(header, "bearer"));
	else
		require(!found.realm && !found.service);
	require_round_trip(found.realm, found.service, header);
	require_round_trip(header, header, "");
	return 0;
}
