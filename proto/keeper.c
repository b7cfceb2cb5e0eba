#include "proto/keeper.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/pidfd.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"

#define ORDER_MAX (4 << 20)

static void add_word(struct buf *out, const char *word)
{
	buf_add(out, word, strlen(word) + 1);
}

void keeper_say(struct buf *out, enum keeper_ring ring, const char *text)
{
	buf_add(out, &(char){ (char)ring }, 1);
	add_word(out, text);
}

enum keeper_ring keeper_hear(struct keeper_ear *ear, char byte)
{
	if (ear->awaited && !byte)
		return TAKE_LEAVING(ear->awaited, KEEPER_UNFINISHED);
	if (ear->awaited) {
		if (ear->text.len < KEEPER_TEXT_MAX)
			buf_add(&ear->text, &byte, 1);
		return KEEPER_UNFINISHED;
	}
	buf_free(&ear->text);
	if (byte != KEEPER_UPGRADE && byte != KEEPER_WARNING && byte != KEEPER_LIMITS)
		return byte == KEEPER_PING ? KEEPER_PING : KEEPER_LOOK;
	ear->awaited = (unsigned char)byte;
	return KEEPER_UNFINISHED;
}

int keeper_order_write(int dirfd, const struct keeper_order *order, struct err *e)
{
	auto_buf struct buf text = { 0 };
	buf_printf(&text, "%d", KEEPER_VERSION);
	add_word(&text, "");
	add_word(&text, order->log_path);
	if (order->keep_stdin_open)
		buf_puts(&text, order->stdin_once ? "stdin once" : "stdin");
	add_word(&text, !order->tty ? "" : order->keep_stdin_open ? " tty" : "tty");
	for (const char **arg = order->argv; *arg; arg++)
		add_word(&text, *arg);
	return file_write(dirfd, "launch", text.data, text.len, 0600, FILE_ATOMIC, e);
}

int keeper_order_read(int fd, struct keeper_order *order, struct err *e)
{
	*order = (struct keeper_order){ 0 };
	struct buf *text = &order->storage;
	int r = lseek(fd, 0, SEEK_SET) < 0 ? -errno : file_read_fd(fd, ORDER_MAX, text);
	if (r < 0)
		return err_set(e, r, "read the order");
	size_t count = 0;
	const char **words = order->argv = xcalloc(text->len + 1, sizeof(*words));
	for (size_t at = 0; at < text->len; at += strlen(text->data + at) + 1)
		words[count++] = text->data + at;

	int64_t version;
	if (count < 4 || text_to_int(words[0], &version) < 0 || version != KEEPER_VERSION)
		return err_msg(e, -EPROTO, "the order is damaged, or not of version %d", KEEPER_VERSION);
	order->log_path = words[1];
	order->keep_stdin_open = strstr(words[2], "stdin");
	order->stdin_once = strstr(words[2], "once");
	order->tty = strstr(words[2], "tty");
	memmove(words, words + 3, (count - 2) * sizeof(*words));
	return 0;
}

void keeper_order_free(struct keeper_order *order)
{
	free(order->argv);
	buf_free(&order->storage);
}

void keeper_order_withdraw(int dirfd)
{
	if (dirfd >= 0)
		unlinkat(dirfd, "launch", 0);
}

int keeper_order_open(int dirfd)
{
	int fd = openat(dirfd, "launch", O_RDONLY | O_CLOEXEC);
	if (fd < 0 && errno == ENOENT)
		fd = openat(dirfd, "claimed", O_RDONLY | O_CLOEXEC);
	return fd < 0 ? -errno : fd;
}

int keeper_order_claim(int dirfd)
{
	return renameat(dirfd, "launch", dirfd, "claimed") < 0 ? -errno : 0;
}

const char *const keeper_streams[] = { "stdout", "stderr" };

int keeper_open_fifo(int dirfd, const char *name, int flags)
{
	if (mkfifoat(dirfd, name, 0600) < 0 && errno != EEXIST)
		return -errno;
	auto_close int fd = openat(dirfd, name, O_RDWR | O_CLOEXEC | flags);
	/* Any user in the container may open /dev/stdout anew. The directory keeps everyone else out. */
	return fd < 0 || fchmod(fd, 0666) < 0 ? -errno : TAKE_FD(fd);
}

/* The numbers of a state line, after its version and stage. */
#define NUMBERS(s)                                                                                           \
	{                                                                                                    \
		&(s).pid, &(s).pid_ticks, &(s).started_s, &(s).started_ms, &(s).finished_s,                  \
			&(s).finished_ms, &(s).code                                                          \
	}

static const char *const stage_names[] = {
	[KEEPER_RUNNING] = "running",
	[KEEPER_EXITED] = "exited",
	[KEEPER_START_FAILED] = "failed",
	[KEEPER_LOST] = "lost",
};

/* A deletion must end on a full disk. The pid file has served, and its page and inode make a draft. */
static bool write_without_space(int dirfd, const struct buf *line)
{
	auto_close int fd = file_exists(dirfd, "state") ? openat(dirfd, "pid", O_WRONLY | O_CLOEXEC) : -1;
	return fd >= 0 && file_write_all(fd, line->data, line->len) == 0 &&
	       renameat(dirfd, "pid", dirfd, "state") == 0;
}

int keeper_state_write(int dirfd, const struct keeper_state *state, struct err *e)
{
	const int64_t *numbers[] = NUMBERS(*state);
	auto_buf struct buf line = { 0 };
	buf_printf(&line, "%d %s", KEEPER_VERSION, stage_names[state->stage]);
	for (size_t i = 0; i < COUNT(numbers); i++)
		buf_printf(&line, " %lld", (long long)*numbers[i]);
	buf_puts(&line, "\n");
	int r = file_write(dirfd, "state", line.data, line.len, 0600, FILE_ATOMIC, e);
	return r < 0 && state->stage > KEEPER_RUNNING && write_without_space(dirfd, &line) ? 0 : r;
}

static struct keeper_state parse_state(char *line)
{
	struct keeper_state lost = { .stage = KEEPER_LOST }, state = lost;
	int64_t version, *numbers[] = NUMBERS(state);
	if (!text_ends(line, "\n") || text_to_int(strsep(&line, " "), &version) < 0 ||
	    version != KEEPER_VERSION)
		return lost;
	const char *name = strsep(&line, " ");
	for (enum keeper_stage stage = KEEPER_RUNNING; name && stage <= KEEPER_LOST; stage++)
		if (text_equal(name, stage_names[stage]))
			state.stage = stage;
	for (size_t i = 0; i < COUNT(numbers); i++)
		if (text_to_int(strsep(&line, " \n"), numbers[i]) < 0)
			return lost;
	return state;
}

struct keeper_state keeper_state_read(int dirfd)
{
	/* In the order in which the files appear, so that a step taken meanwhile is not missed. */
	if (dirfd >= 0 && file_exists(dirfd, "launch"))
		return (struct keeper_state){ .stage = KEEPER_ORDERED };
	if (dirfd < 0 || !file_exists(dirfd, "claimed"))
		return (struct keeper_state){ .stage = KEEPER_NO_ORDER };
	auto_buf struct buf line = { 0 };
	struct err e;
	if (file_read(dirfd, "state", 256, &line, &e) < 0)
		return (struct keeper_state){ .stage = KEEPER_CLAIMED };
	return parse_state(line.data);
}

/* Where a field of /proc/PID/stat begins, or NULL. */
static const char *stat_field(int64_t pid, int number, struct buf *stat)
{
	auto_free char *path = xasprintf("/proc/%lld/stat", (long long)pid);
	struct err e;
	if (file_read(AT_FDCWD, path, 4096, stat, &e) < 0)
		return NULL;
	/* The second is the command, in parentheses, and may hold anything. */
	const char *at = strrchr(stat->data, ')');
	for (int field = 2; at && field < number; field++)
		at = strchr(at + 1, ' ');
	return at ? at + 1 : NULL;
}

int keeper_pid_parent(int64_t pid)
{
	auto_buf struct buf stat = { 0 };
	const char *parent = stat_field(pid, 4, &stat);
	return parent ? (int)strtol(parent, NULL, 10) : 0;
}

int64_t keeper_pid_ticks(int64_t pid)
{
	auto_buf struct buf stat = { 0 };
	const char *ticks = stat_field(pid, 22, &stat);
	return ticks ? strtoll(ticks, NULL, 10) : -1;
}

bool keeper_pid_is_blocked(int64_t pid)
{
	auto_buf struct buf stat = { 0 };
	return text_starts(stat_field(pid, 3, &stat), "D");
}

static bool mentions(int64_t pid, const char *file, const char *id, size_t len)
{
	auto_free char *path = xasprintf("/proc/%lld/%s", (long long)pid, file);
	auto_buf struct buf text = { 0 };
	struct err e;
	return file_read(AT_FDCWD, path, 65536, &text, &e) == 0 && memmem(text.data, text.len, id, len);
}

bool keeper_pid_is_instance(int64_t pid, const char *id)
{
	size_t len = strlen(id);
	return len && (mentions(pid, "cgroup", id, len) || mentions(pid, "cmdline", id, len + 1));
}

int keeper_open_process(const struct keeper_state *state)
{
	auto_close int pidfd = pidfd_open((pid_t)state->pid, 0);
	if (pidfd < 0)
		return -errno;
	return keeper_pid_ticks(state->pid) == state->pid_ticks ? TAKE_FD(pidfd) : -ESRCH;
}

int keeper_announce(int pod_dirfd)
{
	return fcntl(pod_dirfd, F_SETLK, &(struct flock){ .l_type = F_RDLCK }) < 0 ? -errno : 0;
}

int keeper_find(int pod_dirfd)
{
	struct flock lock = { .l_type = F_WRLCK };
	bool is_held = fcntl(pod_dirfd, F_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
	return is_held && lock.l_pid > 0 ? lock.l_pid : 0;
}

bool keeper_is_too_old(int pod_dirfd, const struct keeper_order *order)
{
	return (order->tty || (order->keep_stdin_open && order->stdin_once)) && keeper_find(pod_dirfd) &&
	       !file_exists(pod_dirfd, KEEPER_ATTACH_SOCKET);
}
