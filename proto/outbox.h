/*
 * outbox.h - what waits to be sent to one peer
 *
 * First in, first out, but a fact takes the place of a waiting one of the same
 * type and key. So a peer that does not read costs one message per key, plus
 * OUTBOX_EACH_MAX others. A zeroed struct is empty.
 */
#pragma once

#include "base/map.h"
#include "proto/frame.h"

#define OUTBOX_EACH_MAX 256

struct outbox {
	struct map waiting;
	unsigned each_count;
	uint64_t each_serial;
};

/* Queue a copy of m. Returns -ENOBUFS if it is no fact and too many of those wait. */
int outbox_put(struct outbox *box, const struct msg *m);

/* The oldest message, for the caller to free(); or NULL. */
struct msg *outbox_take(struct outbox *box);

void outbox_drop_facts(struct outbox *box);
void outbox_clear(struct outbox *box);
