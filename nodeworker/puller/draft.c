#include "nodeworker/puller/draft.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/log.h"
#include "base/text.h"
#include "nodeworker/puller/hash.h"

#define LAYER "layer"
#define SMALL "small"
#define CLAIM_TRIES 10
/* Each fsync flushes the disk's cache. Beyond this many, one sync of the file system costs less. */
#define FSYNCS_MAX 128

static int open_directory(int dirfd, const char *name)
{
	int fd = openat(dirfd, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	return fd < 0 ? -errno : fd;
}

/* -ENOENT: a sweep came between making the directory and locking it. */
static int try_claim(struct draft *draft)
{
	int drafts = draft->store->drafts;
	text_random_hex(draft->name, sizeof(draft->name) - 1);
	auto_close int fd =
		mkdirat(drafts, draft->name, 0700) < 0 ? -errno : open_directory(drafts, draft->name);
	if (fd < 0 || flock(fd, LOCK_EX) < 0)
		return fd < 0 ? fd : -errno;
	if (!file_exists(drafts, draft->name))
		return -ENOENT;
	draft->dirfd = TAKE_FD(fd);
	return 0;
}

int draft_claim(struct draft *draft, struct err *e)
{
	int r = draft->dirfd >= 0 ? 0 : -ENOENT;
	for (int tries = 0; r == -ENOENT && tries < CLAIM_TRIES; tries++)
		r = try_claim(draft);
	return r < 0 ? err_set(e, r, "create a directory in %s/drafts", draft->store->path) : 0;
}

int draft_branch(struct draft *draft, size_t number, struct err *e)
{
	auto_free char *name = xasprintf("%zu", number);
	int r = file_make_dirs(draft->dirfd, name, 0700, e);
	int fd = r < 0 ? r : open_directory(draft->dirfd, name);
	if (fd < 0)
		return err_set(e, fd, "create a directory in %s/drafts", draft->store->path);
	close(draft->dirfd);
	draft->dirfd = fd;
	return 0;
}

void draft_discard(struct draft *draft)
{
	struct err e;
	if (draft->dirfd >= 0 && file_remove_tree(draft->store->drafts, draft->name, &e) < 0)
		log_warn("%s/drafts: %s", draft->store->path, e.text);
	close_if_open(&draft->dirfd);
}

int draft_sweep(const struct store *store, struct err *e)
{
	auto_dir DIR *dir = file_list(store->drafts, ".");
	if (!dir)
		return err_set(e, -errno, "read %s/drafts", store->path);
	int result = 0;
	for (const char *name; (name = file_next_name(dir));) {
		auto_close int fd = open_directory(store->drafts, name);
		if (fd < 0 || flock(fd, LOCK_EX | LOCK_NB) < 0)
			continue;
		int r = file_remove_tree(store->drafts, name, e);
		if (r < 0)
			result = err_wrap(e, r, "%s/drafts", store->path);
	}
	return result;
}

int draft_begin_layer(struct draft *draft, struct err *e)
{
	int r = draft_claim(draft, e);
	if (r == 0)
		r = file_remove_tree(draft->dirfd, LAYER, e);
	if (r < 0)
		return r;
	int fd = mkdirat(draft->dirfd, LAYER, 0755) < 0 ? -errno : open_directory(draft->dirfd, LAYER);
	return fd < 0 ? err_set(e, fd, "create a directory in %s/drafts", draft->store->path) : fd;
}

struct to_sync {
	int fds[FSYNCS_MAX];
	size_t count;
};

/* Open a tree's files and directories; the rest is synced with its directory. False if they are too many. */
static bool gather(struct to_sync *list, int parent, const char *name)
{
	struct stat st;
	if (fstatat(parent, name, &st, AT_SYMLINK_NOFOLLOW) < 0)
		return false;
	if (!S_ISREG(st.st_mode) && !S_ISDIR(st.st_mode))
		return true;
	int fd = list->count < FSYNCS_MAX ? openat(parent, name, O_RDONLY | O_NOATIME | O_CLOEXEC) : -1;
	if (fd < 0)
		return false;
	list->fds[list->count++] = fd;
	if (S_ISREG(st.st_mode))
		return true;
	auto_dir DIR *dir = file_list(fd, ".");
	for (const char *child; dir && (child = file_next_name(dir));)
		if (!gather(list, fd, child))
			return false;
	return dir;
}

static int sync_tree(int parent, const char *name)
{
	struct to_sync list = { .count = 0 };
	bool few = gather(&list, parent, name);
	/* With all data under way first, one commit of the journal serves most of the fsyncs. */
	for (size_t i = 0; few && i < list.count; i++)
		sync_file_range(list.fds[i], 0, 0, SYNC_FILE_RANGE_WRITE);
	int r = !few && syncfs(parent) < 0 ? -errno : 0;
	for (size_t i = 0; i < list.count; i++) {
		if (few && r == 0 && fsync(list.fds[i]) < 0)
			r = -errno;
		close(list.fds[i]);
	}
	return r;
}

int draft_commit_layer(struct draft *draft, const char *name, struct err *e)
{
	int r = sync_tree(draft->dirfd, LAYER);
	if (r < 0)
		return err_set(e, r, "sync %s", draft->store->path);
	if (renameat2(draft->dirfd, LAYER, draft->store->layers, name, RENAME_NOREPLACE) < 0 &&
	    errno != EEXIST)
		return err_set(e, -errno, "add to %s/layers", draft->store->path);
	return 0;
}

static int commit_small(struct draft *draft, int dirfd, const char *name, struct err *e)
{
	if (renameat(draft->dirfd, SMALL, dirfd, name) < 0)
		return err_set(e, -errno, "add to %s", draft->store->path);
	return 0;
}

int draft_commit_json(struct draft *draft, int dirfd, const char *name, json *value, struct err *e)
{
	int r = draft_claim(draft, e);
	if (r < 0)
		return r;
	r = json_save(draft->dirfd, SMALL, value, FILE_IN_PLACE, e);
	r = r < 0 ? r : sync_tree(draft->dirfd, SMALL);
	return r < 0 ? err_set(e, r, "add to %s", draft->store->path) : commit_small(draft, dirfd, name, e);
}

int draft_commit_link(struct draft *draft, int dirfd, const char *name, const char *target, struct err *e)
{
	int r = draft_claim(draft, e);
	if (r < 0)
		return r;
	if (symlinkat(target, draft->dirfd, SMALL) < 0)
		return err_set(e, -errno, "add to %s", draft->store->path);
	return commit_small(draft, dirfd, name, e);
}

int draft_sync_names(const struct draft *draft, struct err *e)
{
	const struct store *store = draft->store;
	if (draft->dirfd >= 0 &&
	    (fsync(store->layers) < 0 || fsync(store->records) < 0 || fsync(store->references) < 0))
		return err_set(e, -errno, "sync %s", store->path);
	return 0;
}

int draft_take_turn(const struct store *store, const char *key)
{
	struct digest digest = hash_of("sha256:", key, strlen(key));
	auto_free char *digits = xstrndup(digest_hex(digest.text), 2 * sizeof(off_t) - 1);
	struct flock byte = { .l_type = F_WRLCK, .l_start = (off_t)strtoll(digits, NULL, 16), .l_len = 1 };
	auto_free char *path = xasprintf("%s/lock", store->path);
	auto_close int fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
	return fd < 0 || fcntl(fd, F_OFD_SETLKW, &byte) < 0 ? -1 : TAKE_FD(fd);
}
