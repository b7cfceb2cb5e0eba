/*
 * rota.c - passes a duty round the members of a Rota, shift by shift
 *
 * A ConfigMap of the same name says who is on duty, for pods to mount. With spec.announce a Banner says
 * so too. Both are children: they are repaired when changed, and go with their Rota.
 */
#include <podvisor/operator.h>

#include <stdlib.h>

#define API_VERSION "podvisor.example/v1"
#define WEEK_S INT64_C(604800)
#define SHIFT_MAX_S (53 * WEEK_S)
#define MEMBERS_MAX 100

enum { PLANNING, PUBLISHING, ON_SHIFT, DELETED };

/* The spec, read and checked. */
struct plan {
	json *members;
	int64_t start_s, shift_s;
};

struct rota {
	struct plan plan;
	int64_t shift; /* the number of the one that is being published */
};

/* The worker checks too: an object may be older than the webhook. */
static int read_plan(json *object, struct plan *plan, struct err *e)
{
	const char *start = json_str_or(object, "spec.start", json_str(object, "metadata.creationTimestamp"));
	*plan = (struct plan){ .members = json_at(object, "spec.members"),
			       .start_s = clock_parse(start),
			       .shift_s = json_int(object, "spec.shiftSeconds", WEEK_S) };
	if (!json_count(plan->members) || json_count(plan->members) > MEMBERS_MAX)
		return err_msg(e, -EINVAL, "spec.members must name 1 to %d members", MEMBERS_MAX);
	json_each(plan->members, member) {
		const char *name = json_str_or(member, "", NULL);
		if (!name)
			return err_msg(e, -EINVAL, "spec.members has an empty name");
		if (json_find(plan->members, "", name) != member)
			return err_msg(e, -EINVAL, "spec.members has \"%s\" twice", name);
	}
	if (plan->shift_s < 1 || plan->shift_s > SHIFT_MAX_S)
		return err_msg(e, -EINVAL, "spec.shiftSeconds must be from a second to a year");
	return plan->start_s ? 0 : err_msg(e, -EINVAL, "spec.start is not a time");
}

/* The webhook. */

static int admit(struct op_review *review, struct err *e)
{
	if (!review->object || json_str(review->object, "metadata.deletionTimestamp"))
		return 0;
	json *spec = json_put_object(review->object, "spec");
	if (!json_key(spec, "shiftSeconds"))
		json_put_int(spec, "shiftSeconds", WEEK_S);
	if (!json_key(spec, "start"))
		json_share(spec, "start", json_at(review->old_object, "spec.start"));
	if (!json_key(spec, "start"))
		json_put_time(spec, "start", clock_wall_s());
	if (json_count(json_key(spec, "members")) == 1)
		json_push_str(review->warnings, "the only member is never relieved");
	return read_plan(review->object, &(struct plan){ 0 }, e);
}

/* The worker. */

static void *create(json *saved)
{
	struct rota *rota = xcalloc(1, sizeof(*rota));
	rota->shift = json_int(saved, "shift", 0);
	return rota;
}

static int on_manifest(void *data, struct err *e)
{
	return read_plan(op_manifest(), &((struct rota *)data)->plan, e);
}

static int64_t shift_now(const struct plan *plan)
{
	return clock_wall_s() < plan->start_s ? 0 : (clock_wall_s() - plan->start_s) / plan->shift_s;
}

static int64_t end_of_shift(const struct rota *rota)
{
	return rota->plan.start_s + (rota->shift + 1) * rota->plan.shift_s;
}

static const char *member(const struct rota *rota, int64_t shift)
{
	return json_str(json_item(rota->plan.members, (size_t)shift % json_count(rota->plan.members)), "");
}

static int plan_shift(void *data, struct err *e)
{
	struct rota *rota = data;
	auto_json json *record = json_new_object();
	rota->shift = shift_now(&rota->plan);
	json_put_int(record, "shift", rota->shift);
	return op_save(record, false, e) < 0 ? op_retry("FailedSave", "%s", e->text) : PUBLISHING;
}

static json *new_child(const char *api_version, const char *kind)
{
	json *child = json_new_object();
	json_put_str(child, "apiVersion", api_version);
	json_put_str(child, "kind", kind);
	json_put_str(json_put_object(child, "metadata"), "name", json_str(op_manifest(), "metadata.name"));
	return child;
}

static int publish_banner(const struct rota *rota, struct err *e)
{
	const char *name = json_str(op_manifest(), "metadata.name");
	if (!json_flag(op_manifest(), "spec.announce", false))
		return op_delete("Banner", NULL, name, e);
	auto_json json *banner = new_child(API_VERSION, "Banner");
	json_put_format(json_put_object(banner, "spec"), "text", "%s: %s is on duty", name,
			member(rota, rota->shift));
	return op_apply(banner, NULL, e);
}

static int publish(void *data, struct err *e)
{
	const struct rota *rota = data;
	auto_json json *map = new_child("v1", "ConfigMap");
	json *entries = json_put_object(map, "data");
	json_put_str(entries, "onDuty", member(rota, rota->shift));
	json_put_str(entries, "next", member(rota, rota->shift + 1));
	json_put_time(entries, "until", end_of_shift(rota));
	int r = op_apply(map, NULL, e);
	r = r ? r : publish_banner(rota, e);
	return r ? r : ON_SHIFT;
}

static int wait_for_relief(void *data, struct err *e OP_UNUSED)
{
	const struct rota *rota = data;
	if (op_is_stale() || shift_now(&rota->plan) != rota->shift)
		return PLANNING;
	op_wake_at(clock_ms() + SECONDS(end_of_shift(rota) - clock_wall_s()));
	return OP_SLEEP;
}

/* The garbage collector removes the children. */
static int do_nothing(void *data OP_UNUSED, struct err *e OP_UNUSED)
{
	return OP_COMPLETE;
}

static json *on_shift(void *data)
{
	const struct rota *rota = data;
	json *status = op_status("OnShift");
	json_put_str(status, "onDuty", member(rota, rota->shift));
	json_put_time(status, "until", end_of_shift(rota));
	op_status_condition(status, "Ready", true, "Published", "The ConfigMap is up to date");
	return status;
}

static const struct op_state states[] = {
	[PLANNING] = { "Planning", NULL, plan_shift, OP_TO(PUBLISHING) },
	[PUBLISHING] = { "Publishing", NULL, publish, OP_TO(ON_SHIFT) },
	[ON_SHIFT] = { "OnShift", on_shift, wait_for_relief, OP_TO(PLANNING) },
	[DELETED] = { "Deleted", NULL, do_nothing, 0 },
};

int main(int argc OP_UNUSED, char **argv)
{
	static const struct op_webhook webhook = { .admit = admit, .secret = "rota-webhook" };
	static const struct op_def def = {
		.name = "rota",
		.api_version = API_VERSION,
		.kind = "Rota",
		.plural = "rotas",
		.states = states,
		.state_count = COUNT(states),
		.initial = PLANNING,
		.deleted = DELETED,
		.create = create,
		.destroy = free,
		.on_manifest = on_manifest,
		.webhook = &webhook,
	};
	return op_main(argv, &def);
}
