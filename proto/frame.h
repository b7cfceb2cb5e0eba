/*
 * frame.h - a message as bytes
 *
 *	version(1) type(1) sender's role(1) flags(1) sequence(4, big-endian) key NUL body NUL
 *
 * The key is printable ASCII. Nothing here does I/O or logs.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "podvisor/err.h"
#include "proto/messages.h"

struct msg {
	enum msg_type type;
	enum role from;
	bool wants_ack;
	uint32_t sequence;
	const char *key;
	const char *body; /* followed by a NUL */
	size_t len;
};

const char *role_name(enum role role);
const char *msg_name(enum msg_type type);
bool msg_is_fact(enum msg_type type);

/* Check m against the table and the limits, for a receiver in role `to`. */
int frame_check(const struct msg *m, enum role to, struct err *e);

/* Write m into frame_size(m) bytes at out. */
size_t frame_size(const struct msg *m);
void frame_encode(const struct msg *m, void *out);

/* Decode and check. The key and body of *m point into data. */
int frame_decode(const void *data, size_t size, enum role to, struct msg *m, struct err *e);
