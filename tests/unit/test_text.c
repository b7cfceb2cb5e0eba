#include "base/text.h"

#include <locale.h>
#include <openssl/evp.h>
#include <stdlib.h>
#include <string.h>

#include "base/log.h"
#include "podvisor/err.h"
#include "tests/unit/scratch.h"

#define TRICKY_BYTES "a\n\x7f\x80\x9f\xa0\xbf\xc0\xc2\xe0\xed\xef\xf0\x90\xf4\x8f\xff"

TEST(comparisons_take_null)
{
	assert_true(text_equal(NULL, NULL) && text_starts("ab", "") && text_ends("ab", "ab"));
	assert_false(text_equal("", NULL) || text_starts(NULL, "") || text_ends(NULL, "") ||
		     text_ends("b", "ab"));
}

TEST(integers_are_whole_and_in_range)
{
	int64_t value = 0;
	assert_int_equal(text_to_int("-9223372036854775808", &value), 0);
	assert_true(value == INT64_MIN);
	assert_int_equal(text_to_int("9223372036854775808", &value), -ERANGE);
	const char *const bad[] = { NULL, "", "-", "+1", " 1", "1 ", "1.0", "0x1" };
	for (size_t i = 0; i < COUNT(bad); i++)
		assert_int_equal(text_to_int(bad[i], &value), -EINVAL);
	assert_true(value == INT64_MIN);
}

TEST(a_name_is_one_harmless_component)
{
	auto_free char *long_name = xasprintf("%0254d", 0);
	const char *const bad[] = { NULL, "", ".", "..", "-a", "a/b", "a b", "a\n", "\xc3\xa4", long_name };
	for (size_t i = 0; i < COUNT(bad); i++)
		assert_false(text_is_name(bad[i]));
	assert_true(text_is_name("a.B_c-1") && text_is_name(long_name + 1));
}

TEST(escaping_and_trimming)
{
	auto_buf struct buf out = { 0 };
	text_url_escape(&out, "a~/ \xc3\xa4%");
	text_printable(&out, "|\xc3\xa4\n\x1b\xc2\x9b\xff");
	assert_string_equal(buf_str(&out), "a~%2F%20%C3%A4%25|\xc3\xa4\\x0a\\x1b\\xc2\\x9b\\xff");
	auto_free char *trimmed = text_trimmed(" \ta b\r\n");
	assert_string_equal(trimmed, "a b");
}

/* libc's judgement, plus Unicode's upper bound, which libc does not apply. */
static bool is_utf8(const char *text)
{
	wchar_t wide[64];
	size_t count = mbstowcs(wide, text, COUNT(wide));
	for (size_t i = 0; count != (size_t)-1 && i < count; i++)
		if (wide[i] > 0x10ffff)
			return false;
	return count != (size_t)-1;
}

TEST(cleaning_changes_exactly_what_is_not_utf8)
{
	assert_non_null(setlocale(LC_CTYPE, "C.UTF-8"));
	property_rounds(30000) {
		auto_free char *text = property_text(TRICKY_BYTES, 5);
		auto_buf struct buf clean = { 0 };
		text_utf8_clean(&clean, text, strlen(text));
		assert_true(is_utf8(buf_str(&clean)));
		assert_int_equal(text_equal(buf_str(&clean), text), is_utf8(text));
	}
}

TEST(base64_undoes_openssls_encoding_padded_or_not)
{
	property_rounds(2000) {
		unsigned char bytes[40];
		char encoded[64];
		size_t len = property_below(sizeof(bytes));
		property_bytes(bytes, len);
		EVP_EncodeBlock((unsigned char *)encoded, bytes, (int)len);
		auto_buf struct buf ours = { 0 };
		text_base64_encode(&ours, bytes, len);
		assert_string_equal(buf_str(&ours), encoded);
		if (property_chance(50))
			encoded[strcspn(encoded, "=")] = '\0';
		int cut = (int)property_below(strlen(encoded) + 1);
		auto_free char *wrapped = xasprintf("%.*s\r\n %s\n", cut, encoded, encoded + cut);
		auto_buf struct buf decoded = { 0 };
		assert_int_equal(text_base64_decode(&decoded, wrapped), 0);
		assert_int_equal(decoded.len, len);
		assert_memory_equal(buf_str(&decoded), bytes, len);
	}
	const char *const bad[] = { "A", "AA==AA", "AA-A", "\xff" };
	auto_buf struct buf decoded = { 0 };
	for (size_t i = 0; i < COUNT(bad); i++)
		assert_int_equal(text_base64_decode(&decoded, bad[i]), -EINVAL);
}

TEST(a_buffer_grows_and_shrinks_from_the_front)
{
	auto_buf struct buf b = { 0 };
	for (int i = 0; i < 1000; i++)
		buf_printf(&b, "%03d", i);
	buf_consume(&b, 2994);
	auto_free char *rest = buf_take(&b);
	assert_string_equal(rest, "998999");
	assert_string_equal(buf_str(&b), "");
}

TEST(errors_gain_context_and_stay_failures)
{
	struct err e;
	assert_int_equal(err_set(&e, -ENOENT, "open %s", "f"), -ENOENT);
	assert_int_equal(err_wrap(&e, 0, "load"), -EIO);
	assert_string_equal(e.text, "load: open f: No such file or directory");
	err_wrap(&e, -EIO, "%5000s", "");
	assert_int_equal(strlen(e.text), sizeof(e.text) - 1);
}

TEST(a_log_entry_is_one_bounded_line)
{
	log_identify("role", "sub\nject");
	scratch_capture();
	log_debug("unseen");
	errno = EBADF;
	log_warn("a\nb%10000s", "");
	int after = errno;
	const char *line = scratch_captured();
	assert_int_equal(after, EBADF);
	assert_contains(line, "Z warn role sub\\x0aject: a\\x0ab ");
	assert_in_range(strlen(line), 4090, 4096);
	assert_ptr_equal(strchr(line, '\n'), line + strlen(line) - 1);

	int64_t next = 0;
	assert_true(log_is_due(&next));
	assert_false(log_is_due(&next));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(comparisons_take_null),
		cmocka_unit_test(integers_are_whole_and_in_range),
		cmocka_unit_test(a_name_is_one_harmless_component),
		cmocka_unit_test(escaping_and_trimming),
		cmocka_unit_test(cleaning_changes_exactly_what_is_not_utf8),
		cmocka_unit_test(base64_undoes_openssls_encoding_padded_or_not),
		cmocka_unit_test(a_buffer_grows_and_shrinks_from_the_front),
		cmocka_unit_test(errors_gain_context_and_stay_failures),
		cmocka_unit_test(a_log_entry_is_one_bounded_line),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
