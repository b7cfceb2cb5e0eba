/*
 * podvisor-joiner - runs one errand of proto/joiner.h, and exits
 *
 *	podvisor-joiner --run-dir=DIR ERRAND <ORDER
 */
#include <signal.h>
#include <unistd.h>

#include "base/log.h"
#include "base/text.h"
#include "kube/api_path.h"
#include "kube/pem.h"
#include "patcher/joiner/call.h"
#include "patcher/joiner/certify.h"
#include "patcher/joiner/join.h"
#include "podvisor/clock.h"
#include "proto/identity.h"
#include "proto/role.h"
#include "proto/settings.h"

#define ORDER_MAX (16 << 20)
#define APPROVAL_MS SECONDS(15 * 60)

static int run_request(json *order, struct err *e)
{
	struct kubeconfig asker = { 0 };
	bool is_first = json_str_is(order, "errand", "bootstrap");
	int r = is_first ? kubeconfig_load(settings.bootstrap_kubeconfig, &asker, e)
			 : identity_load(&asker, e);
	struct certify request = { &asker, json_key(order, "names"), is_first, clock_ms() + APPROVAL_MS };
	r = r < 0 ? r : certify(&request, e);
	kubeconfig_free(&asker);
	return r;
}

static void probe_with(const struct kubeconfig *config, json *result)
{
	auto_free char *path = api_path("/api/v1", NULL, "nodes", settings.node_name);
	struct err e;
	if (config->certificate.len) {
		json_put_int(result, "validFrom", pem_life(&config->certificate).from_s);
		json_put_int(result, "validUntil", pem_life(&config->certificate).until_s);
	}
	auto_json json *node = call_as(config, &e) < 0 ? NULL : call(path, NULL, &e);
	json_put_str(result, "api", node || call_answer.code == 404 ? NULL : e.text);
	json_put_bool(result, "isAway", !call_answer.code);
	/* A wrong clock fails the handshake, so its date is asked for without trust, and without credentials.
	 */
	struct kubeconfig stranger = { .server = config->server,
				       .proxy_url = config->proxy_url,
				       .insecure = true };
	if (!call_answer.code && call_as(&stranger, &e) == 0)
		json_replace(&node, call("/version", NULL, &e));
	if (call_answer.date_s)
		json_put_int(result, "skewSeconds", clock_wall_s() - call_answer.date_s);
}

static int run_probe(json *result, struct err *e)
{
	struct kubeconfig config = { 0 };
	int r = identity_load(&config, e);
	if (r == 0)
		probe_with(&config, result);
	kubeconfig_free(&config);
	return r;
}

int main(int argc, char **argv)
{
	(void)argc;
	if (!role_option(argv, "run-dir"))
		role_explain(argv[1]);
	log_identify("joiner", NULL);
	signal(SIGPIPE, SIG_IGN);
	struct err e;
	auto_json json *order = json_read_fd(STDIN_FILENO, ORDER_MAX, &e);
	if (!order)
		log_fatal("%s", e.text);
	settings_adopt(json_object_get(json_key(order, "settings")));
	bool is_probe = json_str_is(order, "errand", "probe");
	call_is_attended = is_probe || json_str_is(order, "errand", "join");
	log_configure(call_is_attended ? LEVEL_ERROR : (enum log_level)settings.log_level,
		      (enum log_format)settings.log_format);

	auto_json json *answer = json_new_object(), *result = json_new_object();
	int r = is_probe           ? run_probe(result, &e)
		: call_is_attended ? join_run(order, result, &e)
				   : run_request(order, &e);
	json_share(answer, "result", r < 0 ? NULL : result);
	json_put_str(answer, "error", r < 0 ? e.text : NULL);
	json_put_bool(answer, "isDenied", r == CERTIFY_DENIED);
	call_write(answer);
	return r < 0;
}
