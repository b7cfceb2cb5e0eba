/*
 * spool.h - output that has left its FIFO and is not yet in the log
 *
 * splice() takes bytes from the FIFO and adds them to a file in one step, which
 * a kill cannot part. A byte's offset is its place in the stream, and what is
 * logged becomes a hole. The files are in the instance's directory:
 *
 *	stdout.spool, stderr.spool
 *	mark   a line of numbers: the version, then struct mark in its order
 *
 * Without a mark that can be read, all that is spooled counts as logged.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#define SPOOL_VERSION 1
#define SPOOL_STREAMS 2
#define SPOOL_FILL_MAX 65536

struct mark {
	int64_t logged[SPOOL_STREAMS];
	/* Records that are being appended: all that it takes to make the same ones again, and to find them.
	 */
	struct batch {
		int64_t stream, len; /* from `logged` on; 0 if there is none */
		int64_t wall_ns, log_inode, log_size;
	} batch;
};

struct spool {
	struct mark mark;
	bool is_marked; /* the file has the mark */
	int dirfd, mark_fd, fds[SPOOL_STREAMS];
	int64_t sizes[SPOOL_STREAMS], freed[SPOOL_STREAMS];
};

/* Never fails, but the spool may be one that cannot be filled. dirfd is borrowed. */
void spool_open(struct spool *spool, int dirfd);

/* Once all is logged. On a full disk, this makes room for the exit code. */
void spool_remove(struct spool *spool);

/* Move up to SPOOL_FILL_MAX from the FIFO. Returns how many, or -errno; -EAGAIN if it is empty. */
ssize_t spool_fill(struct spool *spool, int stream, int fifo);

/* Read the `len` bytes that the last fill has moved. Returns how many it got. */
size_t spool_latest(const struct spool *spool, int stream, char *data, size_t len);

/* Read what is not yet logged. Returns how much, and 0 after an error too. */
size_t spool_peek(const struct spool *spool, int stream, char *data, size_t most);

/* Before a batch is appended, and after. */
void spool_begin(struct spool *spool, struct batch batch);
void spool_commit(struct spool *spool);
