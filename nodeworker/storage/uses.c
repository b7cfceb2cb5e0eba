#include "nodeworker/storage/uses.h"

#include <stdlib.h>

#include "base/text.h"
#include "kube/api_path.h"
#include "nodeworker/affinity.h"
#include "nodeworker/storage/use.h"
#include "nodeworker/view.h"
#include "podvisor/clock.h"
#include "proto/writes.h"

#define RETRY_MAX_MS SECONDS(10)
#define REPUBLISH_MS SECONDS(60)

static LIST_HEAD(, use) uses;

static void advance(void *arg);

void use_wake_at(struct use *u, int64_t due_ms)
{
	loop_timer_at(&u->timer, due_ms, advance, u);
}

static void rest(struct use *u, int64_t wait_ms)
{
	json_replace(&u->fetched, json_new_object());
	u->is_resting = true;
	u->has_published = false;
	use_wake_at(u, clock_ms() + wait_ms);
}

/* The pod has no more need of an answer once it has its volume. */
static void fail(struct use *u, const char *why)
{
	auto_free char *text =
		xasprintf("Republishing volume \"%s\" failed: %s", json_str_or(u->volume, "name", ""), why);
	if (u->is_granted)
		writes_object_event(u->pod, NULL, true, "FailedMount", text);
	else
		inquiry_report(u->inquiry, why);
	/* Quick at first: the authorizer refuses until it has heard of the pod. */
	rest(u, backoff_jitter(backoff_next(&u->backoff, u->is_granted ? 1000 : 20, RETRY_MAX_MS), 20));
}

static void on_fetched(void *arg, int code, json *body, const char *error)
{
	struct use *u = arg;
	auto_free char *text = xasprintf("cannot get %s: %s", u->awaited, error ? error : "no reply");
	if (!body && code != 404) {
		fail(u, text);
		return;
	}
	json_put(u->fetched, u->awaited, body ? json_object_get(body) : json_object_new_boolean(false));
	advance(u);
}

int use_fetch(struct use *u, const char *name, char *path, json *body, json **out)
{
	auto_free char *own = path;
	json *known = json_key(u->fetched, name);
	*out = json_count(known) ? known : NULL;
	if (known)
		return 0;
	str_set(&u->awaited, name);
	request_start(&u->request, body ? "POST" : "GET", own, body);
	return USE_WAIT;
}

/* A generic ephemeral volume's claim has a name that anyone could have taken first. */
static int check_claim(const struct use *u, json *claim, const char *name, struct err *e)
{
	json *owner = json_find(json_at(claim, "metadata.ownerReferences"), "uid", u->inquiry->uid);
	if (!claim)
		return err_msg(e, -ENOENT, "persistentvolumeclaim \"%s\" not found", name);
	if (json_key(u->volume, "ephemeral") && !json_flag(owner, "controller", false))
		return err_msg(e, -EPERM, "PVC %s was not created for this pod (pod is not owner)", name);
	if (json_str(claim, "metadata.deletionTimestamp") &&
	    !json_count(json_at(claim, "metadata.finalizers")))
		return err_msg(e, -ENOENT, "PVC %s is being deleted", name);
	if (!json_str_is(claim, "status.phase", "Bound") || !json_str_or(claim, "spec.volumeName", NULL))
		return err_msg(e, -EAGAIN, "PVC %s is not bound", name);
	return 0;
}

static int check_volume(json *pv, json *claim, struct err *e)
{
	const char *name = json_str(claim, "spec.volumeName");
	auto_json json *node = view_node();
	if (!pv || !text_is_name(name))
		return err_msg(e, -ENOENT, "persistentvolume \"%s\" not found", name);
	if (!json_str_is(pv, "spec.claimRef.uid", json_str_or(claim, "metadata.uid", "")))
		return err_msg(e, -EPERM, "persistentvolume \"%s\" is bound to another claim", name);
	if (json_str_is(pv, "spec.volumeMode", "Block"))
		return err_msg(e, -ENOTSUP,
			       "persistentvolume \"%s\" has volumeMode Block, and cannot be mounted", name);
	if (!affinity_selects(json_at(pv, "spec.nodeAffinity.required"), node))
		return err_msg(e, -EXDEV,
			       "the NodeAffinity of persistentvolume \"%s\" does not match this node", name);
	return 0;
}

static int find_volume(struct use *u, json **pv, struct err *e)
{
	auto_free char *name =
		json_key(u->volume, "ephemeral")
			? xasprintf("%s-%s", json_str_or(u->pod, "metadata.name", ""),
				    json_str_or(u->volume, "name", ""))
			: xstrdup(json_str_or(u->volume, "persistentVolumeClaim.claimName", ""));
	const char *namespace = json_str_or(u->pod, "metadata.namespace", "");
	auto_free char *what = xasprintf("PVC %s", name);
	json *claim;
	int r = use_fetch(u, what, api_path("/api/v1", namespace, "persistentvolumeclaims", name), NULL,
			  &claim);
	r = r ? r : check_claim(u, claim, name, e);
	r = r ? r
	      : use_fetch(u, "its PersistentVolume",
			  api_path("/api/v1", NULL, "persistentvolumes", json_str(claim, "spec.volumeName")),
			  NULL, pv);
	return r ? r : check_volume(*pv, claim, e);
}

static int step(struct use *u, json *grant, struct err *e)
{
	json *pv = NULL;
	int r = json_key(u->volume, "csi") ? 0 : find_volume(u, &pv, e);
	if (r)
		return r;
	bool is_read_only = json_flag(u->volume, "persistentVolumeClaim.readOnly", false) ||
			    json_flag(u->volume, "csi.readOnly", false) ||
			    json_flag(pv, "spec.csi.readOnly", false);
	json_share(grant, "name", pv ? json_at(pv, "metadata.name") : json_key(u->volume, "name"));
	json_put_bool(grant, "readOnly", is_read_only);
	if (!pv || json_at(pv, "spec.csi"))
		return csi_step(u, pv, grant, e);
	json_put_bool(grant, "takesGroup", json_at(pv, "spec.local") && !is_read_only);
	json_share(grant, "hostPath", json_at(pv, "spec.hostPath"));
	json_share(grant, "local", json_at(pv, "spec.local"));
	if (json_key(grant, "local"))
		json_share(json_key(grant, "local"), "options", json_at(pv, "spec.mountOptions"));
	else if (!json_key(grant, "hostPath"))
		return err_msg(
			e, -ENOTSUP,
			"podvisor cannot honour persistentvolume \"%s\": it is not local, hostPath or csi",
			json_str(grant, "name"));
	return 0;
}

static void advance(void *arg)
{
	struct use *u = arg;
	auto_json json *grant = json_new_object();
	struct err e;
	u->is_resting = false;
	loop_timer_stop(&u->timer);
	int r = step(u, grant, &e);
	if (r < 0)
		fail(u, e.text);
	if (r)
		return;
	inquiry_respond(u->inquiry, grant);
	u->is_granted = true;
	u->backoff = (struct backoff){ 0 };
	rest(u, REPUBLISH_MS);
	if (!json_flag(grant, "csi.republishes", false))
		loop_timer_stop(&u->timer);
}

static void wake(bool those_that_failed)
{
	for (struct use *u = LIST_FIRST(&uses); u; u = LIST_NEXT(u, link))
		if (!u->request.message && (!u->is_resting || (those_that_failed && !u->is_granted)))
			use_wake_at(u, 0);
}

void uses_review(void *unused)
{
	(void)unused;
	wake(false);
}

void uses_hasten(void *unused)
{
	(void)unused;
	wake(true);
}

static void begin(struct inquiry *inquiry)
{
	struct use *u = inquiry->data = xcalloc(1, sizeof(*u));
	*u = (struct use){ .inquiry = inquiry,
			   .pod = json_key(inquiry->question, "pod"),
			   .volume = json_key(inquiry->question, "volume"),
			   .fetched = json_new_object(),
			   .request = { .on_reply = on_fetched, .arg = u } };
	LIST_INSERT_HEAD(&uses, u, link);
	advance(u);
}

static void end(struct inquiry *inquiry)
{
	struct use *u = inquiry->data;
	LIST_REMOVE(u, link);
	request_cancel(&u->request);
	loop_timer_stop(&u->timer);
	json_release(&u->fetched);
	free(u->awaited);
	free(u);
}

const struct topic uses_topic = { INQUIRY_VOLUME, begin, end };
