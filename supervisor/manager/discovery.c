#include "supervisor/manager/discovery.h"

#include "base/log.h"
#include "base/text.h"
#include "kube/api_path.h"
#include "podvisor/clock.h"
#include "proto/charter.h"
#include "supervisor/manager/kinds.h"

#define RETRY_BASE_MS 100
#define RETRY_CAP_MS SECONDS(5)
#define REVIEW_MS SECONDS(30)
#define HURRIED_MS SECONDS(1)

/* Returns -EAGAIN if the server has been asked. */
static int resolve(struct discovery *d, json *wanted, const char *namespace, json **out, struct err *e)
{
	d->asked = json_str(wanted, "apiVersion");
	if (json_key(d->served, d->asked))
		return kinds_resolve(wanted, namespace, json_key(d->served, d->asked), out, e);
	auto_free char *path = api_root(d->asked);
	request_start(&d->request, "GET", path, NULL);
	return -EAGAIN;
}

static int resolve_list(struct discovery *d, const char *key, const char *namespace, json *charter,
			struct err *e)
{
	json *kinds = json_put_array(charter, key);
	json_each(json_key(d->controller, key), wanted) {
		json *kind = NULL;
		int r = resolve(d, wanted, namespace, &kind, e);
		if (r < 0)
			return r;
		json_push(kinds, kind);
	}
	return 0;
}

static int draw_up(struct discovery *d, json *charter, struct err *e)
{
	json *managed = NULL;
	int r = resolve(d, json_key(d->controller, "manages"), NULL, &managed, e);
	json_share(charter, "name", json_key(d->controller, "name"));
	json_share(charter, "config", json_key(d->controller, "config"));
	json_put(charter, "manages", managed);
	r = r ? r : resolve_list(d, "owns", json_str(d->controller, "manages.namespace"), charter, e);
	return r ? r : resolve_list(d, "watches", NULL, charter, e);
}

static bool have_same_kinds(json *a, json *b)
{
	return json_object_equal(json_key(a, "manages"), json_key(b, "manages")) &&
	       json_object_equal(json_key(a, "owns"), json_key(b, "owns")) &&
	       json_object_equal(json_key(a, "watches"), json_key(b, "watches"));
}

static void begin_round(void *arg);

static void try_later(struct discovery *d, const char *obstacle)
{
	if (obstacle && !text_equal(obstacle, d->obstacle))
		log_warn("controller %s waits: %s", json_str(d->controller, "name"), obstacle);
	str_set(&d->obstacle, obstacle);
	json_release(&d->served);
	loop_timer_in(&d->retry, backoff_next(&d->backoff, RETRY_BASE_MS, RETRY_CAP_MS), begin_round, d);
}

static void advance(struct discovery *d)
{
	auto_json json *charter = json_new_object();
	struct err e;
	int r = draw_up(d, charter, &e);
	bool is_new = r == 0 && !have_same_kinds(charter, d->charter);
	r = is_new ? charter_save(charter, &e) : r;
	if (r < 0 && !d->request.message)
		try_later(d, e.text);
	if (r < 0)
		return;
	if (d->obstacle && !is_new)
		log_info("controller %s goes on", json_str(d->controller, "name"));
	str_set(&d->obstacle, NULL);
	json_release(&d->served);
	d->backoff = (struct backoff){ 0 };
	loop_timer_in(&d->retry, REVIEW_MS, begin_round, d);
	if (!is_new)
		return;
	json_replace(&d->charter, TAKE(charter));
	d->on_charter(d->arg);
}

/*
 * The text of a failure to connect has a time in it, which would be news at every try.
 * A failure says nothing against a charter that there is.
 */
static void on_reply(void *arg, int code, json *body, const char *error)
{
	struct discovery *d = arg;
	if (body || code == 404) {
		json_put(d->served, d->asked, body ? json_object_get(body) : json_new_object());
		advance(d);
		return;
	}
	auto_free char *obstacle = code ? xasprintf("cannot discover %s: %s", d->asked, error) : NULL;
	auto_free char *known = d->obstacle ? xstrdup(d->obstacle) : NULL;
	try_later(d, d->charter ? known : code ? obstacle : "the API server does not answer");
}

static void begin_round(void *arg)
{
	struct discovery *d = arg;
	d->began_ms = clock_ms();
	d->served = json_new_object();
	advance(d);
}

void discovery_start(struct discovery *d)
{
	d->request = (struct request){ .on_reply = on_reply, .arg = d };
	begin_round(d);
}

void discovery_hurry(struct discovery *d)
{
	if (!d->served && !d->backoff.failures)
		loop_timer_at(&d->retry, d->began_ms + HURRIED_MS, begin_round, d);
}
