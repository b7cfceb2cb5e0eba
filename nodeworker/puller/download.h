/*
 * download.h - one HTTP request at a time, its body read at the caller's pace
 *
 * Calls block, but not for ever: a server that takes stall_ms to send the next
 * DOWNLOAD_PROGRESS bytes has stalled. Connections are kept between requests.
 * Redirects and statuses are the caller's business. Errors name the server but
 * never the rest of a URL, which may be signed.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "nodeworker/puller/trust.h"

#define DOWNLOAD_PROGRESS 1024

struct download;

struct download_request {
	const char *url;
	const char *accept;        /* or NULL */
	const char *authorization; /* the header's value, or NULL */
	const char *form;          /* a body to POST, or NULL */
	int64_t offset;            /* if not 0, ask for the rest from there */
	bool head;
};

/* trust is kept. */
struct download *download_new(const struct trust *trust, int64_t stall_ms);
void download_free(struct download *d);

/* In a fork: leave the connections to the parent, without a word on them. */
void download_detach(struct download *d);

/* Abandon the last request and send this one. Returns the HTTP status, or -errno: -ECONNREFUSED
 * if nobody is there, -ETIMEDOUT for a stall, -EIO for any other fault of the connection. */
int download_start(struct download *d, const struct download_request *request, struct err *e);

/* The value of the index-th header of that name, or NULL. It lasts until the next call here. */
const char *download_header(struct download *d, const char *name, size_t index);

/* What Retry-After asks for, as seconds or as a date; 0 or less if nothing. */
int64_t download_retry_after_s(struct download *d);

/* The next piece of the body, which lasts until the next call here. Returns its length, 0 or -errno. */
ssize_t download_read(struct download *d, const void **data, struct err *e);

/* Append the rest of the body to out. More than max bytes is -EFBIG. */
int download_read_all(struct download *d, size_t max, struct buf *out, struct err *e);

/* Where a redirect leads, made absolute, for the caller to free; or NULL. Discards the body. */
char *download_location(struct download *d);
