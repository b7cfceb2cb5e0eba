/* A CSI volume's way to a pod: its driver, the attachment, staging and publishing. */
#include "nodeworker/storage/use.h"

#include <string.h>

#include "base/text.h"
#include "kube/api_path.h"
#include "kube/token_request.h"
#include "nodeworker/image/sha256.h"
#include "nodeworker/plugin/registry.h"
#include "nodeworker/storage/holdings.h"
#include "nodeworker/view.h"
#include "proto/settings.h"

#define STORAGE_API "/apis/storage.k8s.io/v1"
#define CONTEXT "csi.storage.k8s.io/"

enum {
	ONE_NODE_WRITES = 1,
	MANY_NODES_READ = 3,
	MANY_NODES_WRITE = 5,
	ONE_POD_WRITES = 6,
	ONE_NODES_PODS_WRITE = 7
};

/* All is borrowed. */
struct plan {
	struct use *use;
	json *pv;     /* NULL if it is inline */
	json *source; /* the "csi" of either */
	json *driver; /* as registered */
	json *policy; /* its CSIDriver's spec, or NULL */
	json *attachment;
	struct holding *holding;
	const char *driver_name;
};

/* "csi-" and the digest of the three, to free. */
static char *digest_name(const char *a, const char *b, const char *c)
{
	auto_free char *joined = xasprintf("%s%s%s", a, b, c), *digest = sha256_hex(joined, strlen(joined));
	return xasprintf("csi-%s", digest);
}

static int find_driver(struct plan *p, struct err *e)
{
	json *object = NULL;
	if (!(p->driver = registry_driver(p->driver_name)))
		return err_msg(e, -ENODEV, HOLDINGS_NO_DRIVER, p->driver_name);
	int r = use_fetch(p->use, "its CSIDriver", api_path(STORAGE_API, NULL, "csidrivers", p->driver_name),
			  NULL, &object);
	const char *mode = p->pv ? "Persistent" : "Ephemeral";
	p->policy = json_key(object, "spec");
	if (r == 0 && (object ? !json_find(json_key(p->policy, "volumeLifecycleModes"), "", mode) : !p->pv))
		return err_msg(e, -ENOTSUP,
			       "no CSIDriver object gives the driver %s the volumeLifecycleMode %s",
			       p->driver_name, mode);
	return r;
}

/* It is in use before it is looked at, so that the controller cannot detach it in between. */
static int await_attachment(struct plan *p, const char *name, struct err *e)
{
	if (!view_lists_volume(p->holding->volume->name))
		return USE_WAIT;
	int r = use_fetch(p->use, "its VolumeAttachment",
			  api_path(STORAGE_API, NULL, "volumeattachments", name), NULL, &p->attachment);
	if (r || (json_flag(p->attachment, "status.attached", false) &&
		  !json_str(p->attachment, "metadata.deletionTimestamp")))
		return r;
	const char *why = json_str(p->attachment, "status.attachError.message");
	return err_msg(e, -EAGAIN, "VolumeAttachment %s is not attached yet%s%s", name, why ? ": " : "",
		       why ? why : "");
}

static int take_holding(struct plan *p, const char *name, struct err *e)
{
	const char *uid = p->use->inquiry->uid;
	if (!text_is_name(name))
		return err_msg(e, -EINVAL, "that cannot name a volume");
	auto_free char *handle =
		p->pv ? xstrdup(json_str_or(p->source, "volumeHandle", "")) : digest_name(uid, name, "");
	auto_free char *attachment = p->pv && json_flag(p->policy, "attachRequired", true)
					     ? digest_name(handle, p->driver_name, settings.node_name)
					     : NULL;
	p->holding = holdings_take(
		&(struct holding_order){ uid, name, p->driver_name, handle, attachment, !p->pv }, e);
	return !p->holding ? -EIO : attachment ? await_attachment(p, attachment, e) : 0;
}

/* Requests. */

static int access_mode(const struct plan *p)
{
	const char *mode = json_str_or(json_item(json_at(p->pv, "spec.accessModes"), 0), "", "ReadWriteOnce");
	if (text_equal(mode, "ReadOnlyMany") || text_equal(mode, "ReadWriteMany"))
		return text_equal(mode, "ReadOnlyMany") ? MANY_NODES_READ : MANY_NODES_WRITE;
	if (!json_flag(p->driver, "knowsWriters", false))
		return ONE_NODE_WRITES;
	return text_equal(mode, "ReadWriteOncePod") ? ONE_POD_WRITES : ONE_NODES_PODS_WRITE;
}

static int put_secrets(const struct plan *p, const char *field, json *request, struct err *e)
{
	json *reference = json_key(p->source, field), *secret;
	const char *name = json_str_or(reference, "name", NULL);
	const char *namespace =
		json_str_or(p->pv ? reference : json_key(p->use->pod, "metadata"), "namespace", "");
	if (!name)
		return 0;
	auto_free char *what = xasprintf("secret %s/%s", namespace, name);
	int r = use_fetch(p->use, what, api_path("/api/v1", namespace, "secrets", name), NULL, &secret);
	if (r == 0 && !secret)
		return err_msg(e, -ENOENT, "%s not found", what);
	json_each_key(json_key(secret, "data"), entry) {
		auto_buf struct buf value = { 0 }, clean = { 0 };
		text_base64_decode(&value, json_str_or(entry.value, "", ""));
		text_utf8_clean(&clean, buf_str(&value), value.len);
		if (strlen(buf_str(&clean)) != value.len)
			return err_msg(e, -EILSEQ, "key %s of %s is not text, as CSI needs", entry.key, what);
		json_put_str(json_put_object(request, "secrets"), entry.key, buf_str(&value));
	}
	return r;
}

static int begin_request(const struct plan *p, const char *secret_field, json *request, struct err *e)
{
	json *use = json_put_object(request, "use"), *mount = json_put_object(use, "mount");
	json *group = json_at(p->use->pod, "spec.securityContext.fsGroup");
	json_share(mount, "fsType", json_key(p->source, "fsType"));
	json_share(mount, "flags", json_at(p->pv, "spec.mountOptions"));
	json_put_str(mount, "group",
		     group && json_flag(p->driver, "takesGroup", false) ? json_text(group) : NULL);
	json_put_int(json_put_object(use, "access"), "mode", access_mode(p));
	json_share(request, "publishContext", json_at(p->attachment, "status.attachmentMetadata"));
	json_put(request, "context", json_copy(json_key(p->source, "volumeAttributes")));
	return put_secrets(p, secret_field, request, e);
}

static void put_pod_info(const struct plan *p, json *context)
{
	json *pod = p->use->pod;
	json_share(context, CONTEXT "pod.name", json_at(pod, "metadata.name"));
	json_share(context, CONTEXT "pod.namespace", json_at(pod, "metadata.namespace"));
	json_share(context, CONTEXT "pod.uid", json_at(pod, "metadata.uid"));
	json_put_str(context, CONTEXT "serviceAccount.name", json_str_or(pod, "spec.serviceAccountName", ""));
	json_put_str(context, CONTEXT "ephemeral", p->pv ? "false" : "true");
}

static int fetch_token(const struct plan *p, json *wanted, json *tokens, struct err *e)
{
	json *pod = p->use->pod, *issued;
	const char *audience = json_str_or(wanted, "audience", "");
	auto_json json *body = token_request_new(pod, audience, json_int(wanted, "expirationSeconds", 3600));
	auto_free char *what = xasprintf("a token for \"%s\"", audience);
	int r = use_fetch(p->use, what, token_request_path(pod), body, &issued);
	json_share(tokens, audience, json_key(issued, "status"));
	return r == 0 && !issued ? err_msg(e, -ENOENT, "cannot get %s: the service account is missing", what)
				 : r;
}

static int put_tokens(const struct plan *p, json *context, struct err *e)
{
	auto_json json *tokens = json_new_object();
	int r = 0;
	json_each(json_key(p->policy, "tokenRequests"), wanted)
		r = r ? r : fetch_token(p, wanted, tokens, e);
	json_put_str(context, CONTEXT "serviceAccount.tokens", json_count(tokens) ? json_text(tokens) : NULL);
	return r;
}

/* Calls. */

static int await_call(const struct plan *p)
{
	int64_t slow_at_ms;
	auto_free char *delay = holdings_delay(p->holding->volume, &slow_at_ms);
	if (!delay)
		use_wake_at(p->use, slow_at_ms);
	else if (!p->use->is_granted)
		inquiry_report(p->use->inquiry, delay);
	return USE_WAIT;
}

static int take_error(char **error, struct err *e)
{
	auto_free char *text = TAKE(*error);
	return text ? err_msg(e, -EIO, "%s", text) : 0;
}

static int stage(const struct plan *p, struct err *e)
{
	struct csi_volume *v = p->holding->volume;
	if (!p->pv || !json_flag(p->driver, "stages", false) || v->is_staged)
		return 0;
	auto_json json *request = json_new_object();
	int r = take_error(&v->error, e);
	r = r ? r : begin_request(p, "nodeStageSecretRef", request, e);
	r = r ? r : holdings_stage(p->holding, p->driver, request, e);
	return r ? r : await_call(p);
}

static int publish(const struct plan *p, bool is_read_only, struct err *e)
{
	struct holding *h = p->holding;
	if (p->use->has_published && (h->is_published || h->error))
		return take_error(&h->error, e);
	auto_json json *request = json_new_object();
	int r = begin_request(p, "nodePublishSecretRef", request, e);
	json *context = json_put_object(request, "context");
	if (json_flag(p->policy, "podInfoOnMount", false))
		put_pod_info(p, context);
	if (r || (r = put_tokens(p, context, e)))
		return r;
	json_put_bool(request, "readOnly", is_read_only);
	p->use->has_published = true;
	holdings_publish(h, p->driver, request);
	return await_call(p);
}

static bool takes_group(const struct plan *p)
{
	const char *policy = json_str_or(p->policy, "fsGroupPolicy", "ReadWriteOnceWithFSType");
	json *modes = json_at(p->pv, "spec.accessModes");
	if (json_flag(p->driver, "takesGroup", false) || !text_equal(policy, "ReadWriteOnceWithFSType"))
		return !json_flag(p->driver, "takesGroup", false) && text_equal(policy, "File");
	return json_str_or(p->source, "fsType", NULL) &&
	       (!p->pv || json_find(modes, "", "ReadWriteOnce") || json_find(modes, "", "ReadWriteOncePod"));
}

int csi_step(struct use *u, json *pv, json *grant, struct err *e)
{
	struct plan p = { .use = u,
			  .pv = pv,
			  .source = pv ? json_at(pv, "spec.csi") : json_key(u->volume, "csi") };
	bool is_read_only = json_flag(grant, "readOnly", false);
	p.driver_name = json_str_or(p.source, "driver", "");
	int r = find_driver(&p, e);
	if (r || (r = take_holding(&p, json_str_or(grant, "name", ""), e)) || !p.holding)
		return r;
	r = rpc_is_idle(&p.holding->volume->call) ? stage(&p, e) : await_call(&p);
	r = r ? r : publish(&p, is_read_only, e);
	auto_free char *path = holdings_path(p.holding);
	json_put_bool(grant, "takesGroup", takes_group(&p) && !is_read_only);
	json_put_str(json_put_object(grant, "csi"), "path", path);
	json_put_bool(json_key(grant, "csi"), "republishes", json_flag(p.policy, "requiresRepublish", false));
	return r;
}
