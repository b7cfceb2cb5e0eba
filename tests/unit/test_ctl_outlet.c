/* What a terminal is shown of a container's bytes. */
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "supervisor/ctl/outlet.h"
#include "tests/unit/property.h"

/* Written in pieces of up to `most` bytes. To free. */
static char *shown(const char *data, size_t len, size_t most)
{
	auto_close int fd = file_in_memory(NULL, 0);
	struct outlet outlet = { .fd = fd, .as_text = true };
	for (size_t at = 0, size; at < len; at += size) {
		size = most < len - at ? 1 + property_below(most) : len - at;
		assert_true(outlet_write(&outlet, data + at, size));
	}
	assert_true(outlet_finish(&outlet));
	struct buf out = { 0 };
	assert_int_equal(lseek(fd, 0, SEEK_SET), 0);
	assert_int_equal(file_read_fd(fd, 1 << 20, &out), 0);
	assert_int_equal(strlen(buf_str(&out)), out.len);
	return buf_take(&out);
}

TEST(only_text_tabs_and_line_ends_pass)
{
	static const char data[] =
		"a\tb\r\n\033[2J\0c\rd\x7f \xc2\x9b \xc3\xa9\xf0\x9f\x98\x80 \xff\n\xe2\x82";
	auto_free char *text = shown(data, sizeof(data) - 1, SIZE_MAX);
	assert_string_equal(
		text,
		"a\tb\r\n\\x1b[2J\\x00c\\x0dd\\x7f \\xc2\\x9b \xc3\xa9\xf0\x9f\x98\x80 \\xff\n\\xe2\\x82");
}

TEST(it_makes_no_difference_where_the_bytes_are_cut)
{
	property_rounds(2000) {
		auto_free char *data = property_text("a\r\n\033\xc2\xc3\xe2\xf0\x9b\x82\xa9\xff", 24);
		auto_free char *whole = shown(data, strlen(data), SIZE_MAX);
		auto_free char *cut = shown(data, strlen(data), 3);
		assert_string_equal(cut, whole);
		assert_null(strchr(whole, '\033'));
		assert_null(strstr(whole, "\xc2\x9b"));
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(only_text_tabs_and_line_ends_pass),
		cmocka_unit_test(it_makes_no_difference_where_the_bytes_are_cut),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
