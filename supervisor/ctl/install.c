#include "supervisor/ctl/install.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/child.h"
#include "base/text.h"
#include "proto/ipc.h"
#include "proto/settings.h"
#include "supervisor/ctl/output.h"

#define SERVICE_FILE "/etc/default/podvisor"

/* As the services in deploy/ put them together. */
static const char with_service_flags[] =
	"set -f; for file in /var/lib/kubelet/kubeadm-flags.env /etc/default/kubelet " SERVICE_FILE "; do "
	"[ ! -r $file ] || . $file; done; exec \"$@\" $KUBELET_KUBEADM_ARGS $KUBELET_EXTRA_ARGS $PODVISOR_FLAGS";

static int ask_supervisor(const struct invocation *call, const char *const *flags, bool as_service,
			  struct err *e)
{
	auto_free char *program = child_sibling("podvisor");
	auto_free char *run_dir = xasprintf("--run-dir=%s", call->run_dir);
	auto_free char *name = xasprintf("--hostname-override=%s", call->node_name ? call->node_name : "");
	const char *const head[] = {
		"/bin/sh", "-c",           with_service_flags, "sh", program, SETTINGS_PRINT_FLAG, run_dir,
		name,      "--kubeconfig", INSTALL_KUBECONFIG, NULL
	};
	auto_json json *words = json_new_array();
	for (const char *const *word = head + (as_service ? 0 : 4); *word; word++)
		json_push_str(words, *word);
	for (; flags && *flags; flags++)
		json_push_str(words, *flags);
	auto_free const char **argv = json_argv(words);
	auto_buf struct buf said = { 0 }, complaint = { 0 };
	int code = child_run(&(struct child_plan){ argv[0], argv, .dies_with_us = true }, NULL, &said,
			     &complaint, e);
	auto_free char *cause = text_trimmed(buf_str(&complaint));
	if (code)
		return code < 0 ? code : err_msg(e, -EINVAL, "%s", cause);
	json *values = json_parse(buf_str(&said), said.len, e);
	if (values)
		settings_adopt(values);
	return values ? 0 : -EINVAL;
}

bool install_has_flags(const struct invocation *call)
{
	return call->command && *call->command;
}

int install_load_settings(const struct invocation *call, bool for_next_start, struct err *e)
{
	bool as_service = !install_has_flags(call) && file_exists(AT_FDCWD, SERVICE_FILE);
	if (!install_has_flags(call) && settings_load(call->run_dir, e) == 0 &&
	    (!for_next_start || !as_service || install_supervisor()))
		return 0;
	int r = ask_supervisor(call, call->command, as_service, e);
	if (r < 0 && ask_supervisor(call, NULL, false, &(struct err){ "" }) < 0)
		output_fail(OUTCOME_FAILED, "%s", e->text);
	return r;
}

void install_choose_settings(const struct invocation *call)
{
	struct err e;
	if (ask_supervisor(call, call->command, false, &e) < 0)
		output_fail(OUTCOME_USAGE, "%s", e.text);
}

pid_t install_supervisor(void)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	auto_free char *path = ipc_socket_path(settings.run_dir, ROLE_SUPERVISOR);
	snprintf(address.sun_path, sizeof(address.sun_path), "%s", path);
	auto_close int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	struct ucred peer = { 0 };
	if (fd >= 0 && connect(fd, (struct sockaddr *)&address, sizeof(address)) == 0)
		getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){ sizeof(peer) });
	return peer.pid;
}

bool install_systemctl(const char *const *words, struct buf *said)
{
	auto_free char *program = child_find("systemctl", CHILD_SYSTEM_PATH);
	auto_json json *all = json_new_array();
	if (!program || !file_exists(AT_FDCWD, "/run/systemd/private"))
		return false;
	json_push_str(all, program);
	for (; *words; words++)
		json_push_str(all, *words);
	auto_free const char **argv = json_argv(all);
	return child_run(&(struct child_plan){ .path = program, .argv = argv }, NULL, said, NULL,
			 &(struct err){ "" }) == 0;
}

void install_need_root(const struct invocation *call)
{
	if (geteuid())
		output_fail(OUTCOME_FORBIDDEN, "%s needs root", call->verb->name);
}
