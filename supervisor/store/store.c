#include "supervisor/store/store.h"

#include "base/text.h"
#include "proto/reads.h"
#include "supervisor/store/readers.h"
#include "supervisor/store/sharing.h"

void store_start(struct controller *controller)
{
	if (controller->charter)
		stock_start(controller, &readers_listener);
}

void store_on_message(struct worker *w, const struct msg *m)
{
	if (!w->slot.peer)
		return;
	if (m->type == MSG_SWAP || (m->type == MSG_READ && text_starts(m->key, READS_SHARED)))
		sharing_on_message(w, m);
	else if (m->type == MSG_READ)
		readers_on_message(w, m);
}

void store_on_exit(struct worker *w, bool whole)
{
	readers_on_exit(w, whole);
	sharing_on_exit(w);
}

void store_forget(struct worker *w)
{
	readers_forget(w);
	sharing_forget(w);
}
