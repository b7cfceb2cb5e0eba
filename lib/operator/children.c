#include "podvisor/children.h"

#include <stdlib.h>

#include "base/map.h"
#include "base/text.h"
#include "kube/api_path.h"
#include "operator/declared.h"
#include "operator/link.h"
#include "operator/reading.h"
#include "operator/ward.h"
#include "podvisor/request.h"

struct dependent {
	struct ward ward;
	struct request request;
	char *path, *collection;
	char *title;  /* "ConfigMap web" */
	bool is_used; /* in this run */
	bool is_taken;
};

static const struct {
	const char *verb, *reason, *method;
} wishes[] = {
	[WARD_APPLY] = { "apply", "FailedApply", "PATCH" },
	[WARD_CREATE] = { "create", "FailedCreate", "POST" },
	[WARD_DELETE] = { "delete", "FailedDelete", "DELETE" },
};

static struct {
	struct map dependents; /* by path */
	size_t requests;
	json *owner;
} self;

static void on_run_begins(void)
{
	map_each(&self.dependents, struct dependent, d) {
		str_set(&d->ward.refusal, NULL); /* the reason may have gone */
		if (TAKE_LEAVING(d->is_used, false) || d->request.message)
			continue;
		map_take(&self.dependents, d->path);
		ward_free(&d->ward);
		free(d->path);
		free(d->collection);
		free(d->title);
		free(d);
	}
}

static bool is_busy(void)
{
	return self.requests;
}

static json *owner_reference(void)
{
	if (self.owner)
		return self.owner;
	self.owner = json_new_object();
	json_put_str(self.owner, "apiVersion", json_str(link_charter(), "manages.apiVersion"));
	json_put_str(self.owner, "kind", json_str(link_charter(), "manages.kind"));
	json_put_str(self.owner, "name", json_str(op_manifest(), "metadata.name"));
	json_put_str(self.owner, "uid", op_uid());
	json_put_bool(self.owner, "controller", true);
	json_put_bool(self.owner, "blockOwnerDeletion", true);
	return self.owner;
}

static void report(struct dependent *d)
{
	auto_free char *complaint = TAKE(d->ward.complaint);
	if (complaint)
		op_event(true, NULL, wishes[d->ward.wish].reason, "Cannot %s %s: %s",
			 wishes[d->ward.wish].verb, d->title, complaint);
}

static void on_reply(void *arg, int code, json *body, const char *error)
{
	struct dependent *d = arg;
	self.requests--;
	ward_hear(&d->ward, code, body, error, clock_ms());
	op_wake(NULL);
}

static struct dependent *dependent_for(json *kind, const char *namespace, const char *name)
{
	static struct link_part part = { .run_begins = on_run_begins, .is_busy = is_busy };
	auto_free char *api = api_root(json_str(kind, "apiVersion"));
	auto_free char *path = api_path(api, namespace, json_str(kind, "plural"), name);
	struct dependent *d = map_get(&self.dependents, path);
	if (d)
		return d;
	link_join(&part);
	d = xcalloc(1, sizeof(*d));
	*d = (struct dependent){ .ward.owner = owner_reference(),
				 .request = { .on_reply = on_reply, .arg = d, .patch_type = PATCH_APPLY },
				 .path = TAKE(path),
				 .collection = api_path(api, namespace, json_str(kind, "plural"), NULL),
				 .title = xasprintf("%s %s", json_str(kind, "kind"), name) };
	map_put(&self.dependents, d->path, d);
	return d;
}

static void start_write(struct dependent *d)
{
	enum ward_wish wish = d->ward.wish;
	auto_buf struct buf url = { 0 };
	buf_puts(&url, wish == WARD_CREATE ? d->collection : d->path);
	if (wish != WARD_DELETE) {
		text_url_parameter(&url, "fieldManager", link_controller());
		text_url_parameter(&url, "fieldValidation", "Strict");
	}
	if (wish == WARD_APPLY)
		text_url_parameter(&url, "force", "true");
	auto_json json *body = ward_body(&d->ward);
	request_start(&d->request, wishes[wish].method, url.data, body);
}

static int pursue(struct dependent *d, json *stored, struct err *e)
{
	enum ward_move move = ward_next(&d->ward, stored, clock_ms());
	report(d);
	/* Once our object is gone, the namesake may be its successor. */
	if (move == WARD_FOREIGN || (move == WARD_TAKEN && op_is_gone()))
		return err_msg(e, -EEXIST, "it exists, and is not ours");
	if (!TAKE_LEAVING(d->is_taken, move == WARD_TAKEN) && d->is_taken)
		op_event(false, NULL, "WaitingForName", "Waiting for an earlier %s to go", d->title);
	if (move == WARD_REFUSED)
		return err_msg(e, -EINVAL, "%s", d->ward.refusal);
	if (move == WARD_WRITE)
		start_write(d);
	else if (move == WARD_LOOK)
		request_start(&d->request, "GET", d->path, NULL);
	else if (d->ward.due_ms)
		op_wake_at(d->ward.due_ms);
	self.requests += move == WARD_WRITE || move == WARD_LOOK;
	return move == WARD_DONE ? 0 : OP_WAIT;
}

/* The garbage collector would take such a child for an orphan, or never collect it. */
static int check_namespace(json *kind, const char *namespace, const char *name, struct err *e)
{
	const char *own = json_str(op_manifest(), "metadata.namespace");
	if (own && !text_equal(own, namespace))
		return err_msg(e, -EINVAL, "%s %s cannot be a child: it is not in its owner's namespace, %s",
			       json_str(kind, "kind"), name, own);
	return 0;
}

struct target {
	json *kind;
	const char *namespace, *name;
};

static int see_to(struct target t, enum ward_wish wish, json *child, json **live, struct err *e)
{
	json *stored;
	int r = declared_place(t.kind, op_manifest(), &t.namespace, t.name, e);
	if (r == 0)
		r = check_namespace(t.kind, t.namespace, t.name, e);
	if (r == 0)
		r = reading_get(t.kind, t.namespace, t.name, &stored, e);
	if (r != 0)
		return r;
	struct dependent *d = dependent_for(t.kind, t.namespace, t.name);
	d->is_used = true;
	r = ward_wish(&d->ward, wish, child, e);
	if (r == 0)
		r = pursue(d, stored, e);
	if (r == 0 && live)
		*live = stored;
	return r < 0 ? err_wrap(e, r, "%s %s", wishes[wish].verb, d->title) : r;
}

static int make(enum ward_wish wish, json *child, json **live, struct err *e)
{
	struct target t = { NULL, json_str(child, "metadata.namespace"), json_str(child, "metadata.name") };
	json *charter;
	int r = reading_charter(&charter, e);
	if (r == 0)
		r = declared_kind_of(charter, child, &t.kind, e);
	return r < 0 ? r : see_to(t, wish, child, live, e);
}

int op_apply(json *child, json **live, struct err *e)
{
	return make(WARD_APPLY, child, live, e);
}

int op_create(json *child, json **live, struct err *e)
{
	return make(WARD_CREATE, child, live, e);
}

int op_delete(const char *kind, const char *namespace, const char *name, struct err *e)
{
	struct target t = { NULL, namespace, name };
	json *charter;
	int r = reading_charter(&charter, e);
	if (r == 0)
		r = declared_kind(charter, kind, true, &t.kind, e);
	return r < 0 ? r : see_to(t, WARD_DELETE, NULL, NULL, e);
}
