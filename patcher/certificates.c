#include "patcher/certificates.h"

#include <sys/param.h>

#include "base/backoff.h"
#include "base/log.h"
#include "base/text.h"
#include "kube/pem.h"
#include "patcher/events.h"
#include "podvisor/clock.h"
#include "proto/identity.h"
#include "proto/joiner.h"
#include "proto/settings.h"

/* Timers do not follow the wall clock, which steps, and which runs on while the machine sleeps. */
#define LOOK_S 600
#define RETRY_MAX_MS SECONDS(300)
#define DENIED_RETRY_MS SECONDS(60)

struct duty {
	const char *noun;
	/* The errand to run at *due_s, or NULL. */
	const char *(*need)(struct duty *duty, int64_t *due_s);
	struct joiner joiner;
	struct loop_timer timer;
	struct backoff backoff;
	char *fault;
};

static json *names; /* of the node; NULL until it has said */

static void set_fault(struct duty *duty, const char *text)
{
	auto_json json *node = json_new_object();
	json_put_str(node, "kind", "Node");
	json_put_str(json_put_object(node, "metadata"), "name", settings.node_name);
	json_put_str(json_put_object(node, "metadata"), "uid", settings.node_name);
	if (text && !text_equal(text, duty->fault)) {
		log_error("%s", text);
		events_add(node, NULL, true, "FailedCertificate", text);
	}
	str_set(&duty->fault, text);
}

/* By the certificate and not by chance, so that a restart does not draw again. */
static int64_t renewal_time(const struct buf *certificate)
{
	struct pem_life life = pem_life(certificate);
	int64_t thousandths = 700 + (int64_t)(text_hash(TEXT_HASH_START, buf_str(certificate)) % 200);
	return life.from_s + (life.until_s - life.from_s) * thousandths / 1000;
}

static const char *client_need(struct duty *duty, int64_t *due_s)
{
	struct kubeconfig config = { 0 };
	struct err e;
	bool is_loaded = identity_load(&config, &e) == 0;
	auto_buf struct buf certificate = TAKE_LEAVING(config.certificate, (struct buf){ 0 });
	kubeconfig_free(&config);
	int64_t until_s = certificate.len ? pem_life(&certificate).until_s : INT64_MAX;
	if (is_loaded && clock_wall_s() <= until_s) {
		*due_s = certificate.len ? renewal_time(&certificate) : 0;
		return certificate.len && settings.rotate_client ? "client" : NULL;
	}
	if (file_exists(AT_FDCWD, settings.bootstrap_kubeconfig))
		return "bootstrap";
	if (is_loaded)
		err_msg(&e, -EKEYEXPIRED,
			"the node's client certificate expired at %s: set the clock right, or remove %s and "
			"join the cluster again",
			clock_format(until_s * NS_PER_SECOND, 0).text, settings.kubeconfig);
	set_fault(duty, e.text);
	*due_s = -1;
	return NULL;
}

static const char *serving_need(struct duty *duty, int64_t *due_s)
{
	(void)duty;
	auto_free char *path = settings_cert_path(IDENTITY_CURRENT(IDENTITY_SERVER));
	auto_buf struct buf text = { 0 };
	bool fits = file_read(AT_FDCWD, path, PEM_FILE_MAX, &text, &(struct err){ "" }) == 0 &&
		    pem_key_matches(&text, &text);
	json_each(names, name)
		fits = fits && pem_has_name(&text, json_str(name, ""));
	*due_s = fits ? renewal_time(&text) : 0;
	return json_count(names) ? "serving" : NULL;
}

static struct duty client = { .noun = "client", .need = client_need };
static struct duty serving = { .noun = "serving", .need = serving_need };

static void review(void *arg);

static void fail(struct duty *duty, const char *why, int64_t least_wait_ms)
{
	auto_free char *text =
		xasprintf("cannot get a %s certificate, and will try again: %s", duty->noun, why);
	int64_t wait_ms = backoff_next(&duty->backoff, SECONDS(1), RETRY_MAX_MS);
	set_fault(duty, text);
	loop_timer_in(&duty->timer, MAX(wait_ms, least_wait_ms), review, duty);
}

static void on_exit_of_joiner(void *arg)
{
	struct duty *duty = arg;
	auto_json json *news = joiner_news(&duty->joiner);
	if (json_str(news, "error")) {
		fail(duty, json_str(news, "error"), json_flag(news, "isDenied", false) ? DENIED_RETRY_MS : 0);
		return;
	}
	set_fault(duty, NULL);
	/* With a clock that is ahead, each new one is due at once. */
	loop_timer_in(&duty->timer, backoff_next(&duty->backoff, 100, RETRY_MAX_MS), review, duty);
}

static void review(void *arg)
{
	struct duty *duty = arg;
	int64_t due_s = 0;
	const char *errand = duty->need(duty, &due_s);
	int64_t wait_s = errand ? due_s - clock_wall_s() : due_s < 0 ? 10 : LOOK_S;
	if (wait_s > 0) {
		if (due_s >= 0)
			set_fault(duty, NULL);
		duty->backoff = (struct backoff){ 0 };
		loop_timer_in(&duty->timer, SECONDS(MIN(wait_s, LOOK_S)), review, duty);
		return;
	}
	auto_json json *order = json_new_object();
	json_put_str(order, "errand", errand);
	json_share(order, "names", duty == &serving ? names : NULL);
	struct err e;
	if (joiner_start(&duty->joiner, order, on_exit_of_joiner, duty, &e) < 0)
		fail(duty, e.text, 0);
}

void certificates_start(void)
{
	loop_timer_in(&client.timer, 0, review, &client);
}

void certificates_on_node_status(const struct msg *m)
{
	auto_json json *body = settings.request_serving ? msg_json(m) : NULL;
	auto_json json *stated = json_new_array();
	json_each(json_at(body, "status.addresses"), address)
		json_push_str(stated, json_str_or(address, "address", ""));
	if (!body || json_object_equal(stated, names))
		return;
	json_replace(&names, TAKE(stated));
	if (!serving.joiner.child.pid)
		loop_timer_in(&serving.timer, 0, review, &serving);
}

void certificates_describe(json *faults)
{
	struct duty *duties[] = { &client, &serving };
	for (size_t i = 0; i < COUNT(duties); i++) {
		auto_json json *news = duties[i]->joiner.child.pid ? joiner_news(&duties[i]->joiner) : NULL;
		const char *fault = json_str_or(news, "note", duties[i]->fault);
		if (fault)
			json_push_str(faults, fault);
	}
}
