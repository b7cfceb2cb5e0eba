/* From the FIFOs to the log, by keepers that die on the way. */
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "podvisor/clock.h"
#include "podworker/keeper/output.h"
#include "proto/keeper.h"
#include "tests/unit/scratch.h"

#define STAMP "1970-01-01T00:00:00.000000007Z"

/* Write to a FIFO as a container does, and remember what it took. */
struct writer {
	int fifo;
	struct buf written;
};

static struct writer open_writer(int stream)
{
	return (struct writer){ .fifo = keeper_open_fifo(AT_FDCWD, keeper_streams[stream], O_NONBLOCK) };
}

static void close_writer(struct writer *writer)
{
	close(writer->fifo);
	buf_free(&writer->written);
}

static void write_some(struct writer *writer, size_t len)
{
	static const size_t lengths[] = { 0, 5, 70, 70, 70, 70, 900, 16384, 40000 };
	static char filler[40000];
	memset(filler, 'x', sizeof(filler));
	auto_buf struct buf text = { 0 };
	while (text.len < len) {
		buf_printf(&text, "%zu", writer->written.len + text.len);
		buf_add(&text, filler, property_chance(95) ? property_below(70) : property_pick(lengths));
		buf_puts(&text, "\n");
	}
	ssize_t taken = write(writer->fifo, text.data, len);
	buf_add(&writer->written, text.data, taken > 0 ? (size_t)taken : 0);
}

/* The kernel ends a write at the limit, and the next one with SIGXFSZ. */
static pid_t start_keeper(rlim_t file_size_limit)
{
	pid_t pid = fork();
	if (pid)
		return pid;
	setrlimit(RLIMIT_CORE, &(struct rlimit){ 0 });
	setrlimit(RLIMIT_FSIZE, &(struct rlimit){ file_size_limit, file_size_limit });
	struct output output = { 0 };
	struct err e;
	_exit(output_start(&output, AT_FDCWD, "log", &e) < 0 ? 1 : loop_run());
}

static int fatal_signal(pid_t pid)
{
	int status = 0;
	assert_int_equal(waitpid(pid, &status, 0), pid);
	return WIFSIGNALED(status) ? WTERMSIG(status) : 0;
}

/* In a child too, or later ones would share our epoll descriptor. */
static void run_last_keeper(rlim_t file_size_limit)
{
	pid_t pid = fork();
	if (pid == 0) {
		signal(SIGXFSZ, SIG_IGN);
		setrlimit(RLIMIT_FSIZE, &(struct rlimit){ file_size_limit, file_size_limit });
		struct output output = { 0 };
		struct err e;
		if (output_start(&output, AT_FDCWD, "log", &e) < 0)
			abort();
		output_stop(&output);
		_exit(0);
	}
	assert_int_equal(fatal_signal(pid), 0);
}

static struct buf read_log(void)
{
	struct buf log = { 0 };
	struct err e;
	assert_succeeds(file_read(AT_FDCWD, "log", SIZE_MAX, &log, &e), e);
	return log;
}

/* What the log has of one stream. Every record must be whole. */
static struct buf logged(int stream)
{
	auto_buf struct buf log = read_log();
	struct buf text = { 0 };
	buf_puts(&text, "");
	for (char *at = log.data, *end; at < log.data + log.len; at = end + 1) {
		end = memchr(at, '\n', (size_t)(log.data + log.len - at));
		assert_non_null(end);
		const char *name = at + strlen(STAMP " "), *content = name + strlen("stdout F ");
		assert_true(content <= end && !memcmp(name - 2, "Z std", 5));
		if (!memcmp(name, keeper_streams[stream], strlen("stdout")))
			buf_add(&text, content, (size_t)(end - content) + (content[-2] == 'F'));
	}
	return text;
}

static void assert_all_is_logged(const struct writer *writer, int stream)
{
	auto_buf struct buf text = logged(stream);
	assert_int_equal(text.len, writer->written.len);
	assert_true(!memcmp(text.data, buf_str(&writer->written), text.len));
}

static struct stat stat_of(const char *path)
{
	struct stat st = { 0 };
	stat(path, &st);
	return st;
}

TEST(no_byte_is_lost_or_repeated_whenever_a_keeper_is_killed)
{
	struct writer writers[] = { open_writer(0), open_writer(1) };
	property_rounds(150) {
		off_t size = stat_of("log").st_size;
		pid_t keeper = start_keeper(RLIM_INFINITY);
		for (int64_t deadline = clock_ms() + SECONDS(60); stat_of("log").st_size <= size;
		     usleep(100)) {
			assert_true(clock_ms() < deadline);
			write_some(&writers[property_below(2)], 1 + property_below(65536));
		}
		usleep((useconds_t)property_below(300));
		kill(keeper, SIGKILL);
		assert_int_equal(fatal_signal(keeper), SIGKILL);
	}
	/* What is logged takes no room. */
	assert_in_range(stat_of("stdout.spool").st_blocks * 512, 0, 256 << 10);
	run_last_keeper(RLIM_INFINITY);
	for (int i = 0; i < 2; i++) {
		assert_all_is_logged(&writers[i], i);
		close_writer(&writers[i]);
	}
}

TEST(a_write_that_is_cut_at_any_byte_is_completed_and_the_log_never_shrinks)
{
	struct writer writer = open_writer(1);
	scratch_write("log", STAMP " stdout F %0100000d\n", 0); /* so that the spool stays below the limit */
	property_rounds(100) {
		auto_buf struct buf before = read_log();
		write_some(&writer, 400);
		buf_puts(&writer.written, "\n");
		assert_int_equal(write(writer.fifo, "\n", 1), 1);
		size_t limit = before.len + property_below(400);
		assert_int_equal(fatal_signal(start_keeper(limit)), SIGXFSZ);
		auto_buf struct buf after = read_log();
		assert_int_equal(after.len, limit);
		assert_true(!memcmp(after.data, before.data, before.len));
	}
	run_last_keeper(RLIM_INFINITY);
	assert_all_is_logged(&writer, 1);
	close_writer(&writer);
}

TEST(a_log_that_cannot_grow_keeps_only_whole_records)
{
	struct writer writer = open_writer(0);
	scratch_write("log", STAMP " stderr F %0100000d\n", 0);
	for (int line = 0; line < 100; line++)
		assert_int_equal(write(writer.fifo, "line\n", 5), 5);
	run_last_keeper((rlim_t)stat_of("log").st_size + strlen(STAMP " stdout F line\n") * 5 / 2);
	auto_buf struct buf text = logged(0);
	assert_string_equal(text.data, "line\nline\n");
	close_writer(&writer);
}

TEST(without_a_spool_everything_is_still_logged)
{
	struct writer writer = open_writer(0);
	assert_int_equal(symlink("/dev/full", "mark"), 0);
	write_some(&writer, 60000);
	run_last_keeper(RLIM_INFINITY);
	assert_all_is_logged(&writer, 0);
	close_writer(&writer);
}

/* "one\n" is logged, and the batch "two\nthree\n" was begun. */
static void assert_resumes(const char *log, const char *mark, bool is_same_log, const char *expected)
{
	scratch_write("log", "%s", log);
	scratch_write("stdout.spool", "one\ntwo\nthree\nfo");
	scratch_write("mark", "%s %lld 44\nrest of a longer one\n", mark,
		      (long long)stat_of("log").st_ino + !is_same_log);
	run_last_keeper(RLIM_INFINITY);
	auto_buf struct buf text = logged(0);
	assert_string_equal(text.data, expected);
}

TEST(a_mark_of_version_1_is_followed_only_as_far_as_it_fits)
{
	static const char mark[] = "1 4 0 0 10 7", one[] = STAMP " stdout F one\n";
	static const char torn[] = STAMP " stdout F one\n" STAMP " stdout F two\n1970-01";
	assert_resumes(torn, mark, true, "one\ntwo\nthree\nfo");
	auto_buf struct buf log = read_log();
	assert_contains(log.data, "two\n" STAMP " stdout F three\n");

	assert_resumes("", mark, true, "two\nthree\nfo");
	assert_resumes(STAMP " stdout F another file\n", mark, false, "another file\ntwo\nthree\nfo");
	assert_resumes(torn, "2 4 0 0 10 7", true, "one\ntwo\n");
	assert_resumes(one, "1 99 0 0 10 7", true, "one\n");
	assert_resumes(one, "1 4 0 2 10 7", true, "one\n");
	assert_resumes(one, "1 4 0 0 99999 7", true, "one\ntwo\nthree\nfo");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(no_byte_is_lost_or_repeated_whenever_a_keeper_is_killed),
		scratch_test(a_write_that_is_cut_at_any_byte_is_completed_and_the_log_never_shrinks),
		scratch_test(a_log_that_cannot_grow_keeps_only_whole_records),
		scratch_test(without_a_spool_everything_is_still_logged),
		scratch_test(a_mark_of_version_1_is_followed_only_as_far_as_it_fits),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
