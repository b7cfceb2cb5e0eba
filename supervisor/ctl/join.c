#include "supervisor/ctl/join.h"

#include <string.h>
#include <unistd.h>

#include "base/text.h"
#include "podvisor/clock.h"
#include "proto/joiner.h"
#include "proto/settings.h"
#include "supervisor/ctl/install.h"
#include "supervisor/ctl/output.h"

#define TOKEN_MAX 4096

static void on_joiner_gone(void *unused)
{
	(void)unused;
	loop_quit(0);
}

json *ctl_join_errand(json *order)
{
	struct joiner joiner = { 0 };
	struct err e;
	if (joiner_start(&joiner, order, on_joiner_gone, NULL, &e) < 0)
		output_fail(OUTCOME_FAILED, "%s", e.text);
	loop_run();
	return joiner_news(&joiner);
}

/* The argument is wiped, since every user can read it for as long as we wait for an approval. */
static char *take_token(const struct invocation *call)
{
	auto_buf struct buf text = { 0 };
	if (!text_equal(call->token, "-")) {
		buf_puts(&text, call->token);
		memset((char *)call->token, '*', text.len);
	} else if (file_read_fd(STDIN_FILENO, TOKEN_MAX, &text) < 0) {
		output_fail(OUTCOME_USAGE, "--token: standard input holds no token");
	}
	return text_trimmed(buf_str(&text));
}

static bool start_service(void)
{
	auto_buf struct buf said = { 0 };
	if (!install_systemctl((const char *[]){ "cat", "podvisor.service", NULL }, &said))
		return false;
	buf_free(&said);
	if (!install_systemctl((const char *[]){ "enable", "podvisor.service", NULL }, &said) ||
	    !install_systemctl((const char *[]){ "restart", "podvisor.service", NULL }, &said))
		output_fail(OUTCOME_FAILED, "the node has joined, but podvisor.service does not start: %s",
			    buf_str(&said));
	return true;
}

json *ctl_join(const struct invocation *call)
{
	auto_free char *token = take_token(call);
	install_need_root(call);
	install_choose_settings(call);
	if (file_exists(AT_FDCWD, settings.kubeconfig))
		output_fail(OUTCOME_FAILED,
			    "this machine has joined a cluster already. To join anew, run podvisorctl reset, "
			    "and remove %s",
			    settings.kubeconfig);

	auto_json json *order = json_new_object();
	auto_free char *hashes = xstrdup(call->ca_hashes);
	json_put_str(order, "errand", "join");
	json_put_str(order, "server", call->operand);
	json_put_str(order, "token", token);
	for (char *rest = hashes, *hash; (hash = strsep(&rest, ","));)
		json_push_str(json_put_array(order, "hashes"), hash);
	json_put_format(order, "config", "%s/config.yaml", settings.root_dir);
	json_put_format(order, "flags", "%s/kubeadm-flags.env", settings.root_dir);
	json_put_int(order, "timeoutMs",
		     call->timeout_ms ? call->timeout_ms : SECONDS(call->verb->timeout_s));
	auto_json json *answer = ctl_join_errand(order);
	if (json_str(answer, "error"))
		output_fail(OUTCOME_FAILED, "%s", json_str(answer, "error"));

	json *result = json_new_object();
	json_put_str(result, "node", settings.node_name);
	json_put_str(result, "server", json_str_or(answer, "result.server", ""));
	json_put_str(result, "kubeconfig", settings.kubeconfig);
	json_share(result, "config", json_key(order, "config"));
	json_put_bool(result, "started", !install_has_flags(call) && start_service());
	return result;
}

void ctl_join_render(struct buf *out, json *result)
{
	auto_free char *joined = xasprintf("Joined %s as node %s.", json_str_or(result, "server", ""),
					   json_str_or(result, "node", ""));
	auto_free char *next =
		xasprintf("Now run: podvisor --kubeconfig=%s --config=%s --hostname-override=%s",
			  json_str_or(result, "kubeconfig", ""), json_str_or(result, "config", ""),
			  json_str_or(result, "node", ""));
	text_printable(out, joined);
	buf_puts(out, "\n");
	text_printable(out, json_flag(result, "started", false) ? "podvisor.service is running." : next);
	buf_puts(out, "\n");
}
