/* The election: candidates, a server and a faulty network between them, on a simulated clock. */
#include "base/text.h"
#include "patcher/candidate.h"
#include "podvisor/clock.h"
#include "tests/unit/literal.h"
#include "tests/unit/property.h"

#define LEASE_MS 3000
#define RENEW_MS 2000
#define RETRY_MS 400
#define TICK_MS 20
#define WILD_MS SECONDS(30)

static struct candidate named(const char *identity)
{
	return (struct candidate){ .identity = identity,
				   .lease_name = "l",
				   .lease_ms = LEASE_MS,
				   .renew_ms = RENEW_MS,
				   .retry_ms = RETRY_MS };
}

struct server {
	json *lease;
	int64_t version;
};

static bool is_held_by(json *lease, const char *identity)
{
	return json_str_is(lease, "spec.holderIdentity", identity);
}

static void check_transitions(json *old, json *new)
{
	const char *holder = json_str_or(new, "spec.holderIdentity", NULL);
	bool changes_hands = holder && !is_held_by(old, holder);
	assert_int_equal(json_int(new, "spec.leaseTransitions", -1),
			 json_int(old, "spec.leaseTransitions", 0) + changes_hands);
	if (holder && !changes_hands)
		assert_string_equal(json_str(new, "spec.acquireTime"), json_str(old, "spec.acquireTime"));
}

/* Returns the HTTP status. After a success s->lease is the answer. */
static int serve(struct server *s, enum candidate_move move, json *body)
{
	if (move != CANDIDATE_CREATE && !s->lease)
		return 404;
	if (move == CANDIDATE_READ)
		return 200;
	const char *version = json_str(body, "metadata.resourceVersion");
	if (s->lease && !json_str_is(s->lease, "metadata.resourceVersion", version))
		return 409;
	if (s->lease)
		check_transitions(s->lease, body);
	json_replace(&s->lease, json_copy(body));
	json_put_format(json_key(s->lease, "metadata"), "resourceVersion", "%ld", (long)++s->version);
	return 200;
}

/* All the requests that are due, without delay or fault. */
static void act(struct candidate *c, struct server *s, int64_t now_ms)
{
	while (c->due_ms <= now_ms && !candidate_is_out(c, now_ms)) {
		auto_json json *body = candidate_ask(c, now_ms, now_ms * 1000000);
		int code = serve(s, c->move, body);
		assert_true(candidate_hear(c, code, code == 200 ? s->lease : NULL, now_ms));
	}
}

static int64_t time_of_victory(struct candidate *c, struct server *s, int64_t now_ms)
{
	for (act(c, s, now_ms); !c->until_ms; act(c, s, now_ms))
		now_ms = c->due_ms;
	return now_ms;
}

TEST(anothers_lease_lasts_its_own_duration_whatever_its_times_say)
{
	static const char *const times[] = { "1999-01-01T00:00:00.000000Z", "2999-01-01T00:00:00.000000Z" };
	for (size_t i = 0; i < COUNT(times); i++) {
		struct server s = {
			literal("{'metadata':{'resourceVersion':'0','labels':{'a':'b'}},'spec':{"
				"'holderIdentity':'x','leaseDurationSeconds':10,'renewTime':'%s'}}",
				times[i]),
			0
		};
		struct candidate c = named("a");
		assert_in_range(time_of_victory(&c, &s, 1000), 11001, 11000 + RETRY_MS);
		assert_int_equal(json_int(s.lease, "spec.leaseDurationSeconds", 0), 3);
		assert_string_equal(json_str(s.lease, "metadata.labels.a"), "b");
		candidate_free(&c);
		json_release(&s.lease);
	}
}

TEST(a_released_lease_is_taken_at_once_and_a_deleted_one_only_by_its_holder)
{
	struct server s = { 0 };
	struct candidate a = named("a"), b = named("b");
	assert_int_equal(time_of_victory(&a, &s, 1000), 1000);
	act(&b, &s, 1000);
	json_release(&s.lease);
	act(&b, &s, 1000 + RETRY_MS);
	assert_null(s.lease);
	act(&a, &s, 1000 + RETRY_MS);
	assert_true(is_held_by(s.lease, "a"));

	candidate_resign(&a, 1500);
	act(&a, &s, 1500);
	assert_true(is_held_by(s.lease, ""));
	assert_int_equal(time_of_victory(&b, &s, 1500), 1000 + 2 * RETRY_MS);
	candidate_free(&a);
	candidate_free(&b);
	json_release(&s.lease);
}

TEST(a_late_answer_revives_no_term)
{
	struct server s = { 0 };
	struct candidate c = named("a");
	act(&c, &s, 1000);
	auto_json json *body = candidate_ask(&c, 2900, 0);
	int code = serve(&s, c.move, body);
	candidate_hear(&c, code, s.lease, 1000 + RENEW_MS);
	assert_true(candidate_is_out(&c, 1000 + RENEW_MS));
	candidate_free(&c);
	json_release(&s.lease);
}

/* A request outlives whoever sent it, and may land after that one has given up. */
struct packet {
	struct party *from; /* NULL once nobody waits */
	enum candidate_move move;
	json *body;
	int64_t lands_ms; /* 0: this place is free */
};

struct party {
	struct candidate candidate;
	int64_t wall_offset_ns;
	int64_t trusted_until_ms; /* what its supervisor was told, which outlives the candidate */
	int64_t answer_ms;        /* 0 unless a request is under way */
	int code;
	json *answer;
};

struct world {
	int64_t now_ms;
	struct server server;
	struct party parties[3];
	struct packet packets[256];
};

static bool mishap(const struct world *w, unsigned percent)
{
	return w->now_ms < WILD_MS && property_chance(percent);
}

static int64_t delay_ms(const struct world *w)
{
	return property_range(1, mishap(w, 15) ? 2 * LEASE_MS : TICK_MS);
}

static void send_request(struct world *w, struct party *p)
{
	struct packet *packet = w->packets;
	while (packet->lands_ms)
		assert_true(++packet < w->packets + COUNT(w->packets));
	packet->body = candidate_ask(&p->candidate, w->now_ms, p->wall_offset_ns + w->now_ms * 1000000);
	packet->move = p->candidate.move;
	packet->from = p;
	packet->lands_ms = w->now_ms + delay_ms(w);
	p->answer_ms = w->now_ms + 2 * RENEW_MS;
}

static void land(struct world *w, struct packet *packet)
{
	int code = mishap(w, 10) ? 500 : serve(&w->server, packet->move, packet->body);
	struct party *p = packet->from;
	if (p && !mishap(w, 5)) {
		p->code = code;
		p->answer = code == 200 ? json_object_get(w->server.lease) : NULL;
		p->answer_ms = w->now_ms + delay_ms(w);
	}
	json_release(&packet->body);
	*packet = (struct packet){ 0 };
}

static void stop_waiting(struct world *w, struct party *p)
{
	for (size_t i = 0; i < COUNT(w->packets); i++)
		if (w->packets[i].from == p)
			w->packets[i].from = NULL;
	json_release(&p->answer);
	p->answer_ms = p->code = 0;
}

static void replace_candidate(struct world *w, struct party *p)
{
	stop_waiting(w, p);
	candidate_free(&p->candidate);
	p->candidate = named(p->candidate.identity);
}

static void live(struct world *w, struct party *p)
{
	struct candidate *c = &p->candidate;
	if (candidate_is_out(c, w->now_ms) || (mishap(w, 1) && mishap(w, 30)))
		replace_candidate(w, p);
	if (mishap(w, 1) && mishap(w, 20)) {
		p->trusted_until_ms = 0;
		candidate_resign(c, w->now_ms);
	}
	if (p->answer_ms && p->answer_ms <= w->now_ms) {
		candidate_hear(c, p->code, p->answer, w->now_ms);
		stop_waiting(w, p);
		if (c->until_ms > w->now_ms)
			p->trusted_until_ms = c->until_ms;
	}
	if (!p->answer_ms && c->due_ms <= w->now_ms && !candidate_is_out(c, w->now_ms))
		send_request(w, p);
}

/* Returns the leader, or NULL. */
static struct party *tick(struct world *w)
{
	struct party *leader = NULL;
	w->now_ms += TICK_MS;
	for (struct packet *packet = w->packets; packet < w->packets + COUNT(w->packets); packet++)
		if (packet->lands_ms && packet->lands_ms <= w->now_ms)
			land(w, packet);
	for (struct party *p = w->parties; p < w->parties + COUNT(w->parties); p++) {
		live(w, p);
		if (p->trusted_until_ms <= w->now_ms)
			continue;
		assert_null(leader);
		assert_true(is_held_by(w->server.lease, p->candidate.identity));
		leader = p;
	}
	return leader;
}

static void world_free(struct world *w)
{
	for (size_t i = 0; i < COUNT(w->parties); i++)
		replace_candidate(w, &w->parties[i]);
	for (size_t i = 0; i < COUNT(w->packets); i++)
		json_release(&w->packets[i].body);
	json_release(&w->server.lease);
}

TEST(never_two_lead_and_in_calm_one_leads_for_good)
{
	static const char *const identities[] = { "a", "b", "c" };
	int64_t transitions = 0;
	property_rounds(100) {
		struct world w = { 0 };
		for (size_t i = 0; i < COUNT(w.parties); i++)
			w.parties[i] = (struct party){ .candidate = named(identities[i]),
						       .wall_offset_ns = property_range(0, 2000000000) *
									 NS_PER_SECOND };
		while (w.now_ms < WILD_MS + 6 * LEASE_MS)
			tick(&w);
		struct party *leader = tick(&w);
		assert_non_null(leader);
		for (int i = 1; i <= 2 * LEASE_MS / TICK_MS; i++) {
			if (i % 50 == 0) /* a killed patcher */
				replace_candidate(&w, leader);
			assert_ptr_equal(tick(&w), leader);
		}
		transitions += json_int(w.server.lease, "spec.leaseTransitions", 0);
		world_free(&w);
	}
	assert_true(transitions > 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(anothers_lease_lasts_its_own_duration_whatever_its_times_say),
		cmocka_unit_test(a_released_lease_is_taken_at_once_and_a_deleted_one_only_by_its_holder),
		cmocka_unit_test(a_late_answer_revives_no_term),
		cmocka_unit_test(never_two_lead_and_in_calm_one_leads_for_good),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
