/*
 * podvisor-prober - makes one request for a probe or hook, so that no worker needs libcurl
 *
 * It reads an action (podworker/probe/action.h) and writes its outcome.
 */
#include <curl/curl.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

#include "base/text.h"
#include "podworker/prober/grpc.h"
#include "podworker/prober/http.h"

#define ACTION_MAX (16 << 20)

int main(int argc, char **argv)
{
	if (argc == 2 && text_equal(argv[1], "--version"))
		return printf("podvisor-prober %s\n", PODVISOR_VERSION) < 0;
	if (argc != 2 || !text_equal(argv[1], "--action-on-stdin")) {
		puts("podvisor-prober is started by a podworker; see podvisor --help.");
		return argc == 2 && text_equal(argv[1], "--help") ? 0 : 2;
	}
	struct err e = { "libcurl does not start" };
	auto_json json *action = json_read_fd(STDIN_FILENO, ACTION_MAX, &e);
	if (!action || curl_global_init(CURL_GLOBAL_DEFAULT) != CURLE_OK) {
		fputs(e.text, stderr);
		return 1;
	}
	signal(SIGPIPE, SIG_IGN);
	auto_json json *outcome = json_str_is(action, "kind", "grpc")  ? grpc_check(action)
				  : json_str_is(action, "kind", "tcp") ? http_connect(action)
								       : http_get(action);
	curl_global_cleanup();
	return puts(json_text(outcome)) < 0 || fflush(stdout) != 0;
}
