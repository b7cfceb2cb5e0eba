/*
 * file.h - whole files and directory trees
 *
 * Paths are relative to a directory descriptor, which may be AT_FDCWD. Every
 * descriptor is close-on-exec. Functions return 0, or a descriptor, or -errno.
 */
#pragma once

#include <fcntl.h>
#include <stdbool.h>
#include <sys/types.h>

#include "base/buf.h"
#include "podvisor/err.h"

int file_write_all(int fd, const void *data, size_t len);

/* Append what is left in fd, or the whole file, to out. More than max bytes is -EFBIG. */
int file_read_fd(int fd, size_t max, struct buf *out);
int file_read(int dirfd, const char *path, size_t max, struct buf *out, struct err *e);

/* The first line of a small file, for the caller to free; NULL if it cannot be read. */
char *file_first_line(const char *path);

/* The last line of text in the first MiB of an open file, for the caller to free; it may be empty. */
char *file_last_line(int fd);

/* Append text that is another whenever the file is. The path may be NULL, or lead nowhere. */
void file_stamp(struct buf *stamp, const char *path);

bool file_exists(int dirfd, const char *path);

/*
 * path from the root, for the caller to free. A relative one counts from base,
 * and a relative or NULL base from the working directory. ".", ".." and spare
 * slashes are resolved as text, without a look at symlinks.
 */
char *file_absolute(const char *base, const char *path);

enum file_manner {
	FILE_IN_PLACE, /* keep the inode, as a bind-mounted file needs */
	FILE_ATOMIC,   /* readers see the old content or the new; one writer per path */
	FILE_DURABLE,  /* atomic, and survives a power loss */
};

/* Create or replace a file. It gets exactly this mode, whatever the umask. */
int file_write(int dirfd, const char *path, const void *data, size_t len, mode_t mode,
	       enum file_manner manner, struct err *e);

/* Write text to an existing file of /proc or a cgroup. */
int file_poke(const char *path, const char *text, struct err *e);

/* Create a directory and its missing parents, each with this mode less the umask. */
int file_make_dirs(int dirfd, const char *path, mode_t mode, struct err *e);

/* Open an untrusted path as if rootfd were "/": no symlink or ".." leads outside. */
int file_open_in_root(int rootfd, const char *path, int flags, mode_t mode);

/* A descriptor for a file in memory with this content, at offset 0. */
int file_in_memory(const void *data, size_t len);

/* Open a directory for reading, not through a final symlink. NULL with errno on failure. */
DIR *file_list(int dirfd, const char *path);

/* The same for an entry of a directory that others may change. A mount point fails with EXDEV. */
DIR *file_list_child(int dirfd, const char *name);

/* The next name in dir, without "." and "..", or NULL. */
const char *file_next_name(DIR *dir);

/*
 * Remove path and all below it, however deep; absence is success. Follows no
 * symlink and never crosses a mount: it removes the rest and fails. A path
 * that is empty or "/", or ends in "." or "..", is -EINVAL.
 */
int file_remove_tree(int dirfd, const char *path, struct err *e);
