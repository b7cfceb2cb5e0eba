/*
 * chores - does what a Chore's spec lists, for the tests of the store, of children and of the shared table
 *
 *	apply, create   children, whole
 *	prune           a kind: delete its children that are not among those
 *	delete, get     [{kind, namespace?, name}]
 *	list            [{kind, namespace?, selector?}]
 *	linger          make each run last so many milliseconds
 *	draw            so many tickets from the shared counter
 *	await           sleep until that counter has reached this
 *	rest            "sleep" or "wait", in the place of completing
 *
 * Its status has the number of runs, the tickets, and for each read the names and data that it found.
 */
#include <podvisor/operator.h>
#include <stdlib.h>

#define COUNTER "tickets"

enum {
	STARTING,
	WRITING,
	PRUNING,
	READING,
	LINGERING,
	BIDDING,
	DRAWING,
	AWAITING,
	DONE,
	DELETED,
	STATE_COUNT
};

static json *spec(const char *key)
{
	return json_key(json_key(op_manifest(), "spec"), key);
}

static void *create(json *saved)
{
	return saved ? json_copy(saved) : json_new_object();
}

static void destroy(void *record)
{
	json_object_put(record);
}

static int save_for(int next, json *record, struct err *e)
{
	int r = op_save(record, false, e);
	return r < 0 ? r : next;
}

static int start(void *record, struct err *e)
{
	json_put_int(record, "runs", json_int(record, "runs", 0) + 1);
	json_put_int(record, "began", clock_ms());
	return save_for(WRITING, record, e);
}

/* A failure comes before a wait, and that before success. */
static int worse(int a, int b)
{
	return a < 0 || b == 0 ? a : b;
}

static int write_all(OP_UNUSED void *record, struct err *e)
{
	int r = 0;
	json_each(spec("apply"), child)
		r = worse(r, op_apply(child, NULL, e));
	json_each(spec("create"), child)
		r = worse(r, op_create(child, NULL, e));
	json_each(spec("delete"), one)
		r = worse(r, op_delete(json_str(one, "kind"), json_str(one, "namespace"),
				       json_str(one, "name"), e));
	return r ? r : PRUNING;
}

static int prune(OP_UNUSED void *record, struct err *e)
{
	const char *kind = json_str(spec("prune"), "");
	json *children = NULL;
	int r = kind ? op_children(kind, &children, e) : 0;
	json_each(children, child) {
		const char *name = json_str(child, "metadata.name");
		if (!json_find(spec("apply"), "metadata.name", name))
			r = worse(r, op_delete(kind, json_str(child, "metadata.namespace"), name, e));
	}
	return r ? r : READING;
}

static void note(json *found, json *object)
{
	if (object)
		json_put(found, json_str(object, "metadata.name"),
			 json_new_str(json_str_or(object, "data.v", "")));
}

static int read_all(void *record, struct err *e)
{
	json *all = json_put(record, "found", json_new_array());
	int r = 0;
	json_each(spec("get"), one) {
		json *object = NULL;
		r = worse(r, op_get(json_str(one, "kind"), json_str(one, "namespace"), json_str(one, "name"),
				    &object, e));
		note(json_push(all, json_new_object()), object);
	}
	json_each(spec("list"), one) {
		json *objects = NULL, *found = json_push(all, json_new_object());
		r = worse(r, op_list(json_str(one, "kind"), json_str(one, "namespace"),
				     json_str(one, "selector"), &objects, e));
		json_each(objects, object)
			note(found, object);
	}
	return r ? r : save_for(LINGERING, record, e);
}

/* Only a change to a key that exists can be repeated without harm. */
static int open_counter(struct err *e)
{
	auto_json json *zero = json_object_new_int64(0);
	int r = op_shared_set(COUNTER, zero, 0, e);
	return r == 0 || r == -EAGAIN ? BIDDING : r;
}

static int bid(void *record, struct err *e)
{
	json *last;
	int64_t version;
	if (json_key(record, "bid")) /* a predecessor may have made that change already */
		return DRAWING;
	if ((int64_t)json_count(json_put_array(record, "tickets")) >= json_int(spec("draw"), "", 0))
		return AWAITING;
	int r = op_shared_get(COUNTER, &last, &version, e);
	if (r || !version)
		return r ? r : open_counter(e);
	json_put_int(record, "bid", json_int(last, "", 0) + 1);
	json_put_int(record, "version", version);
	return save_for(DRAWING, record, e);
}

static int draw(void *record, struct err *e)
{
	json *ticket = json_key(record, "bid");
	int r = ticket ? op_shared_set(COUNTER, ticket, json_int(record, "version", 0), e) : -EAGAIN;
	if (r && r != -EAGAIN)
		return r;
	if (r == 0)
		json_push(json_key(record, "tickets"), json_copy(ticket));
	json_object_object_del(record, "bid");
	return save_for(BIDDING, record, e);
}

static int linger(void *record, OP_UNUSED struct err *e)
{
	int64_t due_ms = json_int(record, "began", 0) + json_int(spec("linger"), "", 0);
	if (clock_ms() >= due_ms)
		return BIDDING;
	op_wake_at(due_ms);
	return OP_WAIT;
}

static int await(OP_UNUSED void *record, struct err *e)
{
	json *last = NULL;
	int64_t version;
	int r = spec("await") ? op_shared_get(COUNTER, &last, &version, e) : 0;
	return r ? r : json_int(last, "", 0) < json_int(spec("await"), "", 0) ? OP_SLEEP : DONE;
}

static json *awaiting(OP_UNUSED void *record)
{
	return spec("await") ? op_status("Awaiting") : NULL;
}

static json *done(void *record)
{
	json *status = op_status("Done");
	static const char *const shown[] = { "runs", "found", "tickets" };
	for (size_t i = 0; i < COUNT(shown); i++)
		json_put(status, shown[i], json_copy(json_key(record, shown[i])));
	return status;
}

static int rest(OP_UNUSED void *record, OP_UNUSED struct err *e)
{
	if (!spec("rest"))
		return OP_COMPLETE;
	return op_is_stale() ? STARTING : json_str_is(spec("rest"), "", "sleep") ? OP_SLEEP : OP_WAIT;
}

static int complete(OP_UNUSED void *record, OP_UNUSED struct err *e)
{
	return OP_COMPLETE;
}

int main(OP_UNUSED int argc, char **argv)
{
	static const struct op_state states[STATE_COUNT] = {
		[STARTING] = { "Starting", NULL, start, OP_TO(WRITING) },
		[WRITING] = { "Writing", NULL, write_all, OP_TO(PRUNING) },
		[PRUNING] = { "Pruning", NULL, prune, OP_TO(READING) },
		[READING] = { "Reading", NULL, read_all, OP_TO(LINGERING) },
		[LINGERING] = { "Lingering", NULL, linger, OP_TO(BIDDING) },
		[BIDDING] = { "Bidding", NULL, bid, OP_TO(BIDDING) | OP_TO(DRAWING) | OP_TO(AWAITING) },
		[DRAWING] = { "Drawing", NULL, draw, OP_TO(BIDDING) },
		[AWAITING] = { "Awaiting", awaiting, await, OP_TO(DONE) },
		[DONE] = { "Done", done, rest, OP_TO(STARTING) },
		[DELETED] = { "Deleted", NULL, complete, 0 },
	};
	const struct op_def def = { .name = "chores",
				    .api_version = getenv("TEST_API_VERSION"),
				    .kind = "Chore",
				    .plural = "chores",
				    .states = states,
				    .state_count = STATE_COUNT,
				    .initial = STARTING,
				    .deleted = DELETED,
				    .create = create,
				    .destroy = destroy };
	return op_main(argv, &def);
}
