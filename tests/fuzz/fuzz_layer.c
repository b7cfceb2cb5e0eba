/*
 * Whatever a layer's tar says, nothing outside its directory appears, goes or
 * changes, no descriptor stays open, and the directory can be removed.
 *
 * Checksums would stop most mutations of a tar, so the input is a script. A line
 * "TYPE PATH LINK BODY" is an entry with that type flag, and "|" in its body is a
 * newline, as pax records need. From a line that starts with "!", all is taken raw.
 *
 * Needs root. Each unpacking runs with a small private tmpfs as its root, so
 * one that did escape its directory would still not reach the machine.
 */
#include <ftw.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "nodeworker/puller/unpack.h"
#include "tests/fuzz/fuzz.h"

#define SCRATCH "/dev/shm" /* covered in our own mount namespace, so that nothing is left to remove */
#define LAYER SCRATCH "/store/layer"
#define BLOCK 512

static int real_root = -1, real_cwd = -1;
static struct buf picture;
static char *untouched;

static void pad(struct buf *tar)
{
	static const char zeros[BLOCK];
	buf_add(tar, zeros, -tar->len % BLOCK);
}

static void add_entry(struct buf *tar, char *line)
{
	const char *type = strsep(&line, " "), *path = strsep(&line, " "), *link = strsep(&line, " ");
	size_t size = line ? strlen(line) : 0;
	char header[BLOCK] = "";
	snprintf(header, 100, "%s", path ? path : "");
	snprintf(header + 100, 57, "0004777 0000007 0000007 %011zo 00000000007         ", size);
	header[156] = *type;
	snprintf(header + 157, 100, "%s", link ? link : "");
	snprintf(header + 257, 6, "ustar");
	header[263] = header[264] = '0';
	unsigned sum = 0;
	for (size_t i = 0; i < BLOCK; i++)
		sum += (unsigned char)header[i];
	snprintf(header + 148, 7, "%06o", sum);
	buf_add(tar, header, BLOCK);
	for (size_t i = 0; i < size; i++)
		buf_add(tar, line[i] == '|' ? "\n" : line + i, 1);
	pad(tar);
}

static void compile(struct buf *tar, const uint8_t *script, size_t size)
{
	while (size && *script != '!') {
		const uint8_t *end = memchr(script, '\n', size);
		size_t len = end ? (size_t)(end - script) : size;
		auto_free char *line = fuzz_text(script, len);
		add_entry(tar, line);
		script += len + !!end;
		size -= len + !!end;
	}
	buf_add(tar, script + !!size, size - !!size);
	pad(tar);
}

/* Any change to a file, its attributes or its links moves its ctime. */
static int depict(const char *path, const struct stat *st, int kind, struct FTW *at)
{
	(void)kind, (void)at;
	if (text_equal(path, LAYER) || text_equal(path, SCRATCH "/proc"))
		return FTW_SKIP_SUBTREE;
	buf_printf(&picture, "%s %o %u %ld %ld.%ld\n", path, st->st_mode, st->st_uid, (long)st->st_nlink,
		   (long)st->st_ctim.tv_sec, st->st_ctim.tv_nsec);
	return FTW_CONTINUE;
}

static char *outside(void)
{
	require(nftw(SCRATCH, depict, 8, FTW_PHYS | FTW_ACTIONRETVAL) == 0);
	return buf_take(&picture);
}

static int lowest_free_descriptor(void)
{
	auto_close int fd = open("/", O_PATH | O_CLOEXEC);
	return fd;
}

static void leave_scratch(void)
{
	require(fchdir(real_root) == 0 && chroot(".") == 0 && fchdir(real_cwd) == 0);
}

/* A sanitizer needs the real root to name functions, and libFuzzer to save the input. */
void __asan_on_error(void);
void __asan_on_error(void)
{
	leave_scratch();
}

int LLVMFuzzerInitialize(int *argc, char ***argv)
{
	(void)argc, (void)argv;
	struct err e;
	require(geteuid() == 0);
	require(unshare(CLONE_NEWNS) == 0 && mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) == 0);
	require(mount("scratch", SCRATCH, "tmpfs", MS_NODEV | MS_NOSUID, "size=16m,nr_inodes=4k") == 0);
	const char *const directories[] = { LAYER, SCRATCH "/etc", SCRATCH "/proc" };
	for (size_t i = 0; i < COUNT(directories); i++)
		require(file_make_dirs(AT_FDCWD, directories[i], 0755, &e) == 0);
	require(file_write(AT_FDCWD, SCRATCH "/etc/f", "x", 1, 0600, FILE_IN_PLACE, &e) == 0);
	require(file_write(AT_FDCWD, SCRATCH "/store/f", "x", 1, 0600, FILE_IN_PLACE, &e) == 0);
	/* Attributes are set through /proc/self/fd. */
	require(mount("proc", SCRATCH "/proc", "proc", MS_RDONLY, "subset=pid") == 0);
	real_root = open("/", O_PATH | O_CLOEXEC);
	real_cwd = open(".", O_PATH | O_CLOEXEC);
	untouched = outside();
	return 0;
}

static void unpack(const struct buf *bytes, int dirfd)
{
	struct archive *tar = archive_read_new();
	struct err e = { "" };
	archive_read_support_format_tar(tar);
	int r = 0;
	if (archive_read_open_memory(tar, bytes->data, bytes->len) == ARCHIVE_OK) {
		require(chroot(SCRATCH) == 0 && chdir("/") == 0);
		r = unpack_tar(tar, dirfd, &e);
		leave_scratch();
	}
	archive_read_free(tar);
	require(r == 0 || *e.text);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	auto_buf struct buf tar = { 0 };
	compile(&tar, data, size);
	auto_dir DIR *layer = file_list(AT_FDCWD, LAYER);
	int free_descriptor = lowest_free_descriptor();
	unpack(&tar, dirfd(layer));
	require(lowest_free_descriptor() == free_descriptor);

	auto_free char *now = outside();
	require(text_equal(now, untouched));
	struct err e;
	for (const char *name; (name = file_next_name(layer));)
		require(file_remove_tree(dirfd(layer), name, &e) == 0);
	return 0;
}
