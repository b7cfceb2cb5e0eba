#include "tests/unit/scratch.h"

#include <libgen.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"

static char *directory;
static int home = -1, real_stderr = -1;
static struct buf captured;

int scratch_enter(void **state)
{
	(void)state;
	char pattern[] = "/tmp/podvisor-unit-XXXXXX";
	home = open(".", O_PATH | O_CLOEXEC);
	if (!mkdtemp(pattern) || chdir(pattern) < 0)
		return -1;
	directory = getcwd(NULL, 0);
	return 0;
}

int scratch_leave(void **state)
{
	(void)state;
	auto_close int before = TAKE_FD(home);
	auto_free char *path = TAKE(directory);
	struct err e;
	return fchdir(before) < 0 ? -1 : file_remove_tree(AT_FDCWD, path, &e);
}

const char *scratch_dir(void)
{
	return directory;
}

void scratch_write(const char *path, const char *format, ...)
{
	va_list args;
	va_start(args, format);
	auto_free char *text = xvasprintf(format, args);
	va_end(args);
	auto_free char *copy = xstrdup(path);
	struct err e;
	assert_succeeds(file_make_dirs(AT_FDCWD, dirname(copy), 0755, &e), e);
	assert_succeeds(file_write(AT_FDCWD, path, text, strlen(text), 0644, FILE_IN_PLACE, &e), e);
}

void scratch_capture(void)
{
	auto_close int file = file_in_memory(NULL, 0);
	real_stderr = fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 0);
	assert_int_equal(dup2(file, STDERR_FILENO), STDERR_FILENO);
}

const char *scratch_captured(void)
{
	buf_free(&captured);
	lseek(STDERR_FILENO, 0, SEEK_SET);
	int r = file_read_fd(STDERR_FILENO, SIZE_MAX, &captured);
	dup2(real_stderr, STDERR_FILENO);
	close_if_open(&real_stderr);
	assert_int_equal(r, 0);
	return buf_str(&captured);
}

void scratch_check_text(const char *text, const char *part, bool wanted, const char *file, int line)
{
	if (text && (strstr(text, part) != NULL) == wanted)
		return;
	print_error("\"%s\" should %shold \"%s\"\n", text ? text : "(null)", wanted ? "" : "not ", part);
	_fail(file, line);
}
