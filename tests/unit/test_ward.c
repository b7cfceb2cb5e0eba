/* The machine that keeps one child, against a server that others write to, and a store that lags. */
#include "base/text.h"
#include "operator/ward.h"
#include "tests/unit/literal.h"

#define OURS "{'apiVersion': 'a.example/v1', 'kind': 'Owner', 'name': 'owner', 'uid': 'ours'}"
#define THEIRS "{'apiVersion': 'a.example/v1', 'kind': 'Owner', 'name': 'other', 'uid': 'theirs'}"

static struct world {
	json *object;  /* the server's, or NULL */
	json *history; /* all that it has been, with {} for nothing */
	size_t seen;   /* the item of that which the store has */
	int64_t now_ms;
	int version;

	struct ward ward;
	enum ward_move request; /* WARD_DONE without one */
	enum ward_wish wish;    /* of that */
	json *body;
	bool is_calm;
} w;

static bool is_ours(json *object)
{
	return json_find(json_at(object, "metadata.ownerReferences"), "uid", "ours");
}

static void commit(json *object)
{
	json_replace(&w.object, object);
	json_push(w.history, object ? json_copy(object) : json_new_object());
}

static void write_object(bool is_new, const char *owner, int64_t data)
{
	w.version++;
	auto_free char *uid =
		is_new ? xasprintf("uid-%d", w.version) : xstrdup(json_str(w.object, "metadata.uid"));
	commit(literal("{'metadata': {'uid': '%s', 'resourceVersion': '%d', 'ownerReferences': [%s]}, "
		       "'data': %lld}",
		       uid, w.version, owner, (long long)data));
}

static bool meets(json *conditions)
{
	return json_str_is(conditions, "resourceVersion", json_str(w.object, "metadata.resourceVersion")) &&
	       json_str_is(conditions, "uid", json_str(w.object, "metadata.uid"));
}

/* As the API server would. Returns the HTTP status. */
static int serve(void)
{
	json *conditions = json_key(w.body, w.wish == WARD_DELETE ? "preconditions" : "metadata");
	if (w.request == WARD_LOOK || (w.wish == WARD_DELETE && !w.object))
		return w.object ? 200 : 404;
	if (w.object ? w.wish == WARD_CREATE || !meets(conditions) : !!json_key(conditions, "uid"))
		return 409;
	assert_true(!w.object || is_ours(w.object));
	assert_true(w.wish == WARD_DELETE || is_ours(w.body));
	if (w.wish == WARD_DELETE)
		commit(NULL);
	else if (!w.object || json_int(w.object, "data", 0) != json_int(w.body, "data", 0))
		write_object(!w.object, OURS, json_int(w.body, "data", 0));
	return 200;
}

static void answer(void)
{
	if (!w.request)
		return;
	int code = w.is_calm || property_chance(85) ? serve() : 503;
	code = w.is_calm || property_chance(85) ? code : 0;
	auto_json json *reply = code != 200 ? NULL : w.object ? json_copy(w.object) : json_new_object();
	ward_hear(&w.ward, code, reply, reply ? NULL : "it has failed", w.now_ms);
	w.request = WARD_DONE;
}

static enum ward_move step(void)
{
	json *stored = json_item(w.history, w.seen);
	enum ward_move move = ward_next(&w.ward, json_count(stored) ? stored : NULL, w.now_ms);
	if (move == WARD_WRITE || move == WARD_LOOK) {
		assert_int_equal(w.request, WARD_DONE);
		w.request = move;
		w.wish = w.ward.wish;
		json_replace(&w.body, move == WARD_WRITE ? ward_body(&w.ward) : NULL);
	}
	return move;
}

static void wish(void)
{
	struct err e;
	enum ward_wish kind = (enum ward_wish)property_below(3);
	auto_json json *child = kind == WARD_DELETE ? NULL
						    : literal("{'metadata': {'name': 'child'}, 'data': %zu}",
							      property_below(3));
	assert_int_equal(ward_wish(&w.ward, kind, child, &e), 0);
}

static void meddle(void)
{
	if (w.object && property_chance(50))
		commit(NULL);
	else if (w.object)
		write_object(false, is_ours(w.object) && property_chance(80) ? OURS : THEIRS, 9);
	else
		write_object(true, THEIRS, 9);
}

static void catch_up_by(size_t steps)
{
	size_t last = json_count(w.history) - 1;
	w.seen = steps < last - w.seen ? w.seen + steps : last;
}

static void let_things_happen(void)
{
	w.now_ms += property_range(0, 700);
	if (property_chance(10))
		wish();
	if (property_chance(20))
		meddle();
	if (property_chance(60))
		answer();
	if (property_chance(40))
		catch_up_by(property_below(3));
	step();
}

static enum ward_move come_to_rest(void)
{
	enum ward_move move = WARD_WAIT;
	w.is_calm = true;
	for (int turn = 0; turn < 20 && move != WARD_DONE && move != WARD_FOREIGN; turn++) {
		answer();
		catch_up_by(SIZE_MAX);
		move = step();
		/* A wait that nothing would end. */
		assert_false(move == WARD_WAIT && !w.ward.due_ms);
		w.now_ms = move == WARD_WAIT ? w.ward.due_ms : w.now_ms;
	}
	return move;
}

TEST(it_ends_as_wished_and_never_changes_what_is_anothers)
{
	auto_json json *owner = literal(OURS);
	property_rounds(400) {
		w = (struct world){ .history = json_new_array(), .version = 5, .ward.owner = owner };
		commit(NULL);
		wish();
		for (size_t turns = property_below(40); turns; turns--)
			let_things_happen();

		enum ward_move end = come_to_rest();
		bool is_anothers = w.object && !is_ours(w.object);
		assert_int_equal(end, is_anothers && w.ward.wish != WARD_DELETE ? WARD_FOREIGN : WARD_DONE);
		assert_int_equal(is_ours(w.object), !is_anothers && w.ward.wish != WARD_DELETE);
		if (end == WARD_DONE && w.ward.wish == WARD_APPLY)
			assert_int_equal(json_int(w.object, "data", -1), json_int(w.ward.child, "data", 0));
		ward_free(&w.ward);
		json_release(&w.object);
		json_release(&w.history);
		json_release(&w.body);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(it_ends_as_wished_and_never_changes_what_is_anothers),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
