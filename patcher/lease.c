/* A renewal is a merge patch of all that is ours: unlike an update, it needs no read and cannot conflict. */
#include "patcher/lease.h"

#include <sys/param.h>

#include "base/log.h"
#include "base/text.h"
#include "patcher/sender.h"
#include "podvisor/clock.h"
#include "proto/settings.h"

#define LEASES "/apis/coordination.k8s.io/v1/namespaces/kube-node-lease/leases"
#define INTERVAL_MIN_MS 250
#define TIMEOUT_MIN_MS SECONDS(2)

static struct {
	char *node_name, *node_uid;
	bool creating;
	struct rest_call *call;
	struct loop_timer timer;
	struct backoff backoff;
	int64_t renewed_ms, next_complaint_ms;
} self;

static void renew(void *arg);

static int64_t interval_ms(void)
{
	return MAX(SECONDS(settings.lease_seconds) / 4, INTERVAL_MIN_MS);
}

static json *describe(void)
{
	json *lease = json_new_object();
	json_put_str(lease, "apiVersion", "coordination.k8s.io/v1");
	json_put_str(lease, "kind", "Lease");
	json *metadata = json_put_object(lease, "metadata");
	json_put_str(metadata, "name", self.node_name);
	json *owner = json_push(json_put_array(metadata, "ownerReferences"), json_new_object());
	json_put_str(owner, "apiVersion", "v1");
	json_put_str(owner, "kind", "Node");
	json_put_str(owner, "name", self.node_name);
	json_put_str(owner, "uid", self.node_uid);
	json *spec = json_put_object(lease, "spec");
	json_put_str(spec, "holderIdentity", self.node_name);
	json_put_int(spec, "leaseDurationSeconds", settings.lease_seconds);
	json_put_str(spec, "renewTime", clock_format(clock_wall_ns(), 6).text);
	return lease;
}

static void on_reply(void *arg, const struct rest_reply *reply)
{
	bool was_creating = self.creating;
	self.creating = !was_creating && reply->code == 404;
	if (self.creating) {
		renew(arg);
	} else if (!reply->error) {
		self.renewed_ms = clock_ms();
		self.backoff = (struct backoff){ 0 };
		loop_timer_in(&self.timer, backoff_jitter(interval_ms(), 4), renew, NULL);
	} else {
		if (reply->code && log_is_due(&self.next_complaint_ms))
			log_warn("cannot renew the Lease, and will keep trying: %s", reply->error);
		int64_t wait_ms = rest_retry_ms(&self.backoff, reply);
		int64_t limit_ms = MAX(interval_ms(), reply->retry_after_ms);
		loop_timer_in(&self.timer, MIN(wait_ms, limit_ms), renew, NULL);
	}
}

static void renew(void *arg)
{
	(void)arg;
	auto_json json *lease = describe();
	auto_free char *own_path = xasprintf(LEASES "/%s", self.node_name);
	loop_timer_stop(&self.timer);
	rest_start(&self.call, &(struct rest_request){ .method = self.creating ? "POST" : "PATCH",
						       .path = self.creating ? LEASES : own_path,
						       .body = json_text(lease),
						       .content_type = self.creating ? NULL : PATCH_MERGE,
						       .timeout_ms = MAX(interval_ms(), TIMEOUT_MIN_MS),
						       .on_reply = on_reply });
}

void lease_on_message(const struct msg *m)
{
	auto_json json *body = msg_json(m);
	if (!body)
		return;
	const char *uid = json_str_or(body, "nodeUid", NULL);
	if (!uid || !text_is_name(m->key)) {
		log_warn("dropped a message: LEASE names no node");
		return;
	}
	if (text_equal(m->key, self.node_name) && text_equal(uid, self.node_uid))
		return;
	str_set(&self.node_name, m->key);
	str_set(&self.node_uid, uid);
	self.creating = false;
	renew(NULL);
}

const char *lease_node_uid(void)
{
	return self.node_uid;
}

int64_t lease_renewed_ms(void)
{
	return self.renewed_ms;
}
