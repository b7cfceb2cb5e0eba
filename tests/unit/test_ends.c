/* The messages that give a console its streams. */
#include <fcntl.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "proto/ends.h"
#include "tests/unit/scratch.h"

static ino_t inode(int fd)
{
	struct stat st;
	return fstat(fd, &st) == 0 ? st.st_ino : 0;
}

TEST(any_choice_of_ends_arrives_in_its_places)
{
	int pair[2], code;
	struct err e;
	assert_int_equal(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, pair), 0);
	property_rounds(100) {
		auto_ends struct ends sent = NO_ENDS;
		auto_ends struct ends got = NO_ENDS;
		for (int i = 0; i < END_COUNT; i++)
			sent.fds[i] = property_chance(50) ? socket(AF_UNIX, SOCK_STREAM, 0) : -1;
		sent.detaches = property_chance(50);
		assert_int_equal(ends_send(pair[0], &sent), 0);
		assert_int_equal(ends_receive(pair[1], &got, &code, &e), ENDS_READY);
		for (int i = 0; i < END_COUNT; i++)
			assert_int_equal(inode(got.fds[i]), inode(sent.fds[i]));
		assert_int_equal(got.detaches, sent.detaches);
	}
	close(pair[0]);
	assert_int_equal(ends_receive(pair[1], &NO_ENDS, &code, &e), ENDS_HUNG_UP);
	close(pair[1]);
}

TEST(nothing_odd_passes_for_an_exit)
{
	static const struct {
		const char *text;
		enum ends_news news;
		int code;
	} cases[] = {
		{ "exit 0", ENDS_EXIT, 0 },       { "exit 255", ENDS_EXIT, 255 },
		{ "exit 256", ENDS_NOTHING, -1 }, { "exit -1", ENDS_NOTHING, -1 },
		{ "exit", ENDS_NOTHING, -1 },     { "exit ", ENDS_NOTHING, -1 },
		{ "later 0", ENDS_NOTHING, -1 },  { "error exit 0", ENDS_ERROR, -1 },
		{ "ready o", ENDS_ERROR, -1 },
	};
	int pair[2];
	assert_int_equal(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, pair), 0);
	for (size_t i = 0; i < COUNT(cases); i++) {
		int code = -1;
		struct err e;
		assert_true(send(pair[0], cases[i].text, strlen(cases[i].text), 0) > 0);
		assert_int_equal(ends_receive(pair[1], &NO_ENDS, &code, &e), cases[i].news);
		assert_int_equal(code, cases[i].code);
	}
	close(pair[0]);
	close(pair[1]);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(any_choice_of_ends_arrives_in_its_places),
		cmocka_unit_test(nothing_odd_passes_for_an_exit),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
