#include "patcher/joiner/certify.h"

#include <unistd.h>

#include "base/backoff.h"
#include "base/text.h"
#include "kube/pem.h"
#include "patcher/joiner/call.h"
#include "patcher/joiner/deposit.h"
#include "patcher/joiner/petition.h"
#include "podvisor/clock.h"
#include "proto/identity.h"
#include "proto/settings.h"

#define REQUESTS "/apis/certificates.k8s.io/v1/certificatesigningrequests"
#define QUIET_MS SECONDS(2) /* an approval by a controller is quicker */
#define POLL_MAX_MS SECONDS(3)

static const char *holder_of(const struct certify *order)
{
	return order->names ? IDENTITY_SERVER : IDENTITY_CLIENT;
}

static int explain_refusal(const struct certify *order, struct err *e)
{
	if (call_answer.code != 401)
		return err_wrap(e, -EIO, "ask for a certificate");
	if (order->asker->token)
		return err_msg(
			e, -EACCES,
			"the API server does not accept the token, which is wrong or has expired (HTTP 401); "
			"\"kubeadm token create\" makes a new one");
	return err_msg(e, -EACCES, "the API server does not accept the %s credentials (HTTP 401)",
		       order->is_first ? "bootstrap" : "node's");
}

static int check_verdict(json *request, struct err *e)
{
	json_each(json_at(request, "status.conditions"), condition) {
		bool is_denied = json_str_is(condition, "type", "Denied");
		if (is_denied || json_str_is(condition, "type", "Failed"))
			return err_msg(e, CERTIFY_DENIED, "the certificate request %s %s (%s): %s",
				       json_str_or(request, "metadata.name", ""),
				       is_denied ? "was denied" : "has failed",
				       json_str_or(condition, "reason", "no reason"),
				       json_str_or(condition, "message", "no message"));
	}
	return 0;
}

static char *describe_wait(json *request)
{
	const char *name = json_str_or(request, "metadata.name", "");
	if (json_find(json_at(request, "status.conditions"), "type", "Approved"))
		return xasprintf("the certificate request %s is approved, and waits for the cluster's signer",
				 name);
	return xasprintf("the certificate request %s waits for approval: kubectl certificate approve %s",
			 name, name);
}

/* A request that has gone is made again. */
static json *ask(json *petition, bool is_made, struct err *e)
{
	auto_free char *path = xasprintf(REQUESTS "/%s", json_str(petition, "metadata.name"));
	json *request = is_made ? NULL : call(REQUESTS, petition, e);
	if (is_made || (!request && call_answer.code == 409))
		request = call(path, NULL, e);
	return !request && is_made && call_answer.code == 404 ? call(REQUESTS, petition, e) : request;
}

static int await(const struct certify *order, json *petition, struct buf *text, struct err *e)
{
	auto_free char *said = NULL;
	int64_t speak_at_ms = clock_ms() + QUIET_MS;
	for (struct backoff backoff = { 0 };;) {
		auto_json json *request = ask(petition, backoff.failures, e);
		int r = request ? check_verdict(request, e) : explain_refusal(order, e);
		if (r < 0)
			return r;
		if (json_str_or(request, "status.certificate", NULL))
			return text_base64_decode(text, json_str(request, "status.certificate")) < 0
				       ? err_msg(e, CERTIFY_DENIED, "the issued certificate is not base64")
				       : 0;
		auto_free char *wait = describe_wait(request);
		if (clock_ms() >= order->until_ms)
			return err_msg(e, -ETIMEDOUT, "%s", wait);
		if (clock_ms() >= speak_at_ms && !text_equal(wait, said)) {
			call_say(true, "%s", wait);
			str_set(&said, wait);
		}
		usleep((useconds_t)backoff_next(&backoff, 20, POLL_MAX_MS) * 1000);
	}
}

static int check_issued(const struct buf *text, const struct buf *key, struct buf *certificates,
			struct err *e)
{
	if (pem_certificates(text, certificates, e) < 0)
		return err_wrap(e, CERTIFY_DENIED, "the issued certificate");
	if (!pem_key_matches(certificates, key))
		return err_msg(e, CERTIFY_DENIED, "the issued certificate is for another key");
	if (pem_life(certificates).until_s < clock_wall_s())
		return err_msg(e, CERTIFY_DENIED,
			       "the issued certificate has expired, by this machine's clock");
	return 0;
}

/* The pending key goes last. One that is left over by then is in use already, and no good for a renewal. */
static int find_key(const struct certify *order, struct buf *key, struct err *e)
{
	auto_free char *name = xasprintf(IDENTITY_CURRENT("%s"), holder_of(order));
	auto_free char *path = settings_cert_path(name);
	auto_buf struct buf current = { 0 };
	int r = deposit_pending_key(holder_of(order), key, e);
	if (r < 0 || order->is_first || file_read(AT_FDCWD, path, PEM_FILE_MAX, &current, e) < 0 ||
	    !pem_key_matches(&current, key))
		return r;
	deposit_drop_key(holder_of(order));
	buf_free(key);
	return deposit_pending_key(holder_of(order), key, e);
}

int certify(const struct certify *order, struct err *e)
{
	auto_buf struct buf key = { 0 }, text = { 0 }, certificates = { 0 };
	int r = call_as(order->asker, e);
	r = r < 0 ? r : find_key(order, &key, e);
	auto_json json *petition = r < 0 ? NULL : petition_build(&key, settings.node_name, order->names, e);
	r = petition ? await(order, petition, &text, e) : -EIO;
	r = r < 0 ? r : check_issued(&text, &key, &certificates, e);
	r = r < 0 ? r : deposit_pair(holder_of(order), &certificates, &key, e);
	r = r < 0 || !order->is_first ? r : deposit_kubeconfig(order->asker, e);
	if (r == 0 || r == CERTIFY_DENIED)
		deposit_drop_key(holder_of(order));
	if (r == 0)
		call_say(false, "got a %s certificate for node %s, valid until %s",
			 order->names ? "serving" : "client", settings.node_name,
			 clock_format(pem_life(&certificates).until_s * NS_PER_SECOND, 0).text);
	return r;
}
