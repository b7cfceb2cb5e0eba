#include "proto/outbox.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* One allocation, so that free() of the message frees its texts. */
struct entry {
	struct msg msg;
	char slot[]; /* its key in the map; the message's key and body follow */
};

int outbox_put(struct outbox *box, const struct msg *m)
{
	bool fact = msg_is_fact(m->type);
	if (!fact && m->type != MSG_FLUSH && box->each_count >= OUTBOX_EACH_MAX)
		return -ENOBUFS;
	box->each_count += !fact;
	auto_free char *slot =
		fact ? xasprintf("%d %s", m->type, m->key) : xasprintf("#%" PRIu64, box->each_serial++);

	struct entry *entry = xcalloc(1, sizeof(*entry) + strlen(slot) + strlen(m->key) + m->len + 3);
	char *key = stpcpy(entry->slot, slot) + 1;
	char *body = stpcpy(key, m->key) + 1;
	memcpy(body, m->body, m->len);
	entry->msg = *m;
	entry->msg.key = key;
	entry->msg.body = body;

	free(map_get(&box->waiting, slot));
	map_put(&box->waiting, slot, entry);
	return 0;
}

struct msg *outbox_take(struct outbox *box)
{
	struct entry *entry = map_first(&box->waiting);
	if (!entry)
		return NULL;
	map_take(&box->waiting, entry->slot);
	box->each_count -= !msg_is_fact(entry->msg.type);
	return &entry->msg;
}

void outbox_drop_facts(struct outbox *box)
{
	map_each(&box->waiting, struct entry, entry)
		if (msg_is_fact(entry->msg.type))
			free(map_take(&box->waiting, entry->slot));
}

void outbox_clear(struct outbox *box)
{
	map_clear(&box->waiting, free);
	box->each_count = 0;
}
