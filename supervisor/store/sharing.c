#include "supervisor/store/sharing.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "operator/home.h"
#include "proto/reads.h"
#include "proto/settings.h"
#include "supervisor/store/postings.h"
#include "supervisor/store/table.h"

struct share {
	struct table table;
	bool is_loaded;
	struct map followers; /* by UID */
	struct map interests; /* an index by key */
};

/* A worker whose process has read keys: one that lives, or the last, which now sleeps. */
struct follower {
	struct share *share;
	struct worker *worker;
	struct map interests; /* by key */
	bool sleeps;
	struct loop_timer nudge;
};

struct interest {
	struct follower *of;
	struct posting posting;
	int64_t seen; /* or -1 */
	char key[];
};

static struct map shares; /* by the controller's home */

static bool is_alive(const void *arg, const char *uid)
{
	const struct controller *controller = arg;
	return workers_find(controller, uid) || home_exists(controller->home, uid);
}

static struct share *share_of(const struct controller *controller)
{
	struct share *share = map_get(&shares, controller->home);
	if (share)
		return share;
	share = xcalloc(1, sizeof(*share));
	char *path = controller->name ? xasprintf("%s/controllers/%s/shared.jsonl", settings.state_dir,
						  controller->name)
				      : xasprintf("%s/shared.jsonl", settings.state_dir);
	share->table = (struct table){ .path = path, .is_alive = is_alive, .arg = controller };
	map_put(&shares, controller->home, share);
	return share;
}

/* A file that cannot be read is left alone, and tried again: someone may mend or remove it. */
static int load(struct share *share, struct err *e)
{
	int r = share->is_loaded ? 0 : table_load(&share->table, e);
	share->is_loaded = r == 0;
	return r;
}

/* Followers. */

static struct follower *find_follower(const struct worker *w)
{
	const struct share *share = map_get(&shares, w->controller->home);
	return share ? map_get(&share->followers, w->journal.uid) : NULL;
}

static void interest_free(void *value)
{
	struct interest *interest = value;
	postings_remove(&interest->of->share->interests, &interest->posting);
	free(interest);
}

void sharing_forget(const struct worker *w)
{
	auto_free struct follower *f = find_follower(w);
	if (!f)
		return;
	map_take(&f->share->followers, w->journal.uid);
	map_clear(&f->interests, interest_free);
	loop_timer_stop(&f->nudge);
}

/* Its step reads again what it still waits for. So a key's sleepers cost one change, and not each. */
static void nudge(void *arg)
{
	struct worker *w = ((struct follower *)arg)->worker;
	sharing_forget(w);
	workers_nudge(w, "a shared value has changed");
}

static int64_t version_of(const struct share *share, const char *key)
{
	const struct table_cell *cell = table_get(&share->table, key);
	return cell ? cell->version : 0;
}

void sharing_on_exit(const struct worker *w)
{
	struct follower *f = find_follower(w);
	if (!f || f->sleeps || w->outcome != SLEEPING) {
		sharing_forget(w);
		return;
	}
	f->sleeps = true;
	map_each(&f->interests, const struct interest, interest)
		if (interest->seen != version_of(f->share, interest->key))
			loop_timer_in(&f->nudge, 0, nudge, f);
}

/* NULL if it has too many. */
static struct interest *interest_in(struct share *share, struct worker *w, const char *key)
{
	struct follower *f = find_follower(w);
	if (!f || f->sleeps) {
		sharing_forget(w);
		f = xcalloc(1, sizeof(*f));
		*f = (struct follower){ .share = share, .worker = w };
		map_put(&share->followers, w->journal.uid, f);
	}
	struct interest *interest = map_get(&f->interests, key);
	if (interest || map_count(&f->interests) >= READS_MAX)
		return interest;
	size_t size = strlen(key) + 1;
	interest = xcalloc(1, sizeof(*interest) + size);
	interest->of = f;
	memcpy(interest->key, key, size);
	map_put(&f->interests, key, interest);
	postings_add(&share->interests, key, &interest->posting, interest);
	return interest;
}

/* Messages. */

static void send_cell(const struct share *share, const struct worker *w, const char *key)
{
	const struct table_cell *cell = table_get(&share->table, key);
	auto_free char *id = xasprintf(READS_SHARED "%s", key);
	auto_free char *body = xasprintf("{\"version\":%lld,\"value\":%s}", (long long)version_of(share, key),
					 cell ? cell->value : "null");
	ipc_send_text(w->slot.peer, MSG_FOUND, id, body, strlen(body));
}

static void tell_followers(const struct share *share, const char *key)
{
	for (const struct posting *p = postings_first(&share->interests, key); p; p = LIST_NEXT(p, link)) {
		struct follower *f = ((const struct interest *)p->item)->of;
		if (f->sleeps)
			loop_timer_in(&f->nudge, 0, nudge, f);
		else if (f->worker->slot.peer)
			send_cell(share, f->worker, key);
	}
}

static void on_read(struct share *share, struct worker *w, const char *id, json *body)
{
	const char *key = id + strlen(READS_SHARED);
	struct err e = { "too many keys are read" };
	struct interest *interest = load(share, &e) < 0 ? NULL : interest_in(share, w, key);
	if (!interest) {
		auto_json json *failure = json_new_object();
		json_put_str(failure, "error", e.text);
		ipc_send(w->slot.peer, MSG_FOUND, id, failure);
		return;
	}
	interest->seen = json_int(body, "seen", -1);
	if (interest->seen < 0)
		send_cell(share, w, key);
}

static void on_swap(struct share *share, const struct worker *w, const char *key, json *body)
{
	struct err e;
	int r = load(share, &e) < 0 ? -EIO : table_swap(&share->table, w->journal.uid, key, body, &e);
	if (r == 0)
		tell_followers(share, key);
	auto_json json *outcome = json_new_object();
	json_share(outcome, "name", json_key(body, "name"));
	json_put_int(outcome, "code", r);
	json_put_str(outcome, "error", r < 0 ? e.text : NULL);
	ipc_send(w->slot.peer, MSG_SWAPPED, key, outcome);
}

void sharing_on_message(struct worker *w, const struct msg *m)
{
	auto_json json *body = msg_json(m);
	if (body && m->type == MSG_SWAP)
		on_swap(share_of(w->controller), w, m->key, body);
	else if (body)
		on_read(share_of(w->controller), w, m->key, body);
}
