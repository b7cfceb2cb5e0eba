#include "supervisor/ctl/verbs.h"

#include <string.h>

#include "base/text.h"
#include "supervisor/ctl/client.h"
#include "supervisor/ctl/doctor.h"
#include "supervisor/ctl/exec.h"
#include "supervisor/ctl/findings.h"
#include "supervisor/ctl/graph.h"
#include "supervisor/ctl/help.h"
#include "supervisor/ctl/history.h"
#include "supervisor/ctl/image.h"
#include "supervisor/ctl/join.h"
#include "supervisor/ctl/logs.h"
#include "supervisor/ctl/managed.h"
#include "supervisor/ctl/output.h"
#include "supervisor/ctl/render.h"
#include "supervisor/ctl/reset.h"

static json *ask(const struct invocation *call)
{
	auto_json json *command = json_new_object();
	json_put_str(command, "command", call->verb->name);
	json_put_str(command, call->verb->operand_key, call->operand);
	client_open(call);
	return client_ask(command);
}

static enum outcome show_by(void (*render)(struct buf *, json *), const struct invocation *call, json *result)
{
	auto_buf struct buf out = { 0 };
	if (call->as_json)
		output_json(&out, result, true);
	else
		render(&out, result);
	output_write(&out);
	return OUTCOME_DONE;
}

static enum outcome show(const struct invocation *call, json *result)
{
	return show_by(call->verb->render, call, result);
}

static enum outcome run_ps(const struct invocation *call)
{
	auto_json json *result = ask(call);
	auto_json json *objects = json_key(result, "objects") ? managed_list(result) : NULL;
	return objects ? show_by(render_objects, call, objects) : show(call, result);
}

static enum outcome run_plain(const struct invocation *call)
{
	auto_json json *result = ask(call);
	return show(call, result);
}

static enum outcome run_status(const struct invocation *call)
{
	auto_json json *status = ask(call);
	show(call, status);
	return json_flag(status, "healthy", false) ? OUTCOME_DONE : OUTCOME_UNHEALTHY;
}

static enum outcome run_image(const struct invocation *call)
{
	auto_json json *result = image_ask(call);
	return show(call, result);
}

static enum outcome run_graph(const struct invocation *call)
{
	auto_json json *machine = graph_load();
	return show(call, machine);
}

static enum outcome run_join(const struct invocation *call)
{
	auto_json json *result = ctl_join(call);
	return show(call, result);
}

static enum outcome run_doctor(const struct invocation *call)
{
	auto_json json *findings = doctor_run(call);
	show(call, findings);
	return findings_have_fault(findings) ? OUTCOME_UNHEALTHY : OUTCOME_DONE;
}

static enum outcome run_reset(const struct invocation *call)
{
	auto_json json *result = reset_run(call);
	show(call, result);
	return json_count(json_key(result, "faults")) ? OUTCOME_FAILED : OUTCOME_DONE;
}

/* clang-format off */
const struct verb verbs[] = {
	{ "ps", NULL, "List the pods, with their states and workers.",
	  "SINCE is the time in that state. WORKER, PID, RESTARTS and MEMORY are about the\n"
	  "pod's worker, not its containers. WARNING says why a pod waits.\n"
	  "A manager lists its objects.",
	  run_ps, 5, NULL, .render = render_ps },
	{ "tree", NULL, "Draw the supervision tree, down to the containers.", NULL,
	  run_plain, 5, NULL, .render = render_tree },
	{ "inspect", "POD", "Show a pod's worker, containers, volumes and transitions.", NULL,
	  run_plain, 5, "pod", .render = render_inspect },
	{ "logs", "POD", "Print a container's log.",
	  "A pipe or file gets the exact bytes. On a terminal, control characters other than\n"
	  "tabs and line ends are shown as \\xNN. --follow ends when the container does.",
	  ctl_logs_run, 5, .is_raw = true },
	{ "exec", "POD", "Run a command in a container.",
	  "The exit code is the command's, once that has started. Without --tty, a terminal\n"
	  "shows control characters as for logs. The timeout is not for the command.",
	  ctl_exec_run, 5, .is_raw = true, .takes_command = true },
	{ "restart", "POD|ROLE", "Replace a pod's worker, or a role. Containers run on.",
	  "A ROLE is watcher, patcher, nodeworker, gateway or supervisor; name a pod that is\n"
	  "called so as NAMESPACE/NAME. The command ends when the successor is in charge.\n"
	  "The supervisor executes itself anew, and keeps its pid and its children.\n"
	  "A manager's object that has completed or failed is run again.",
	  run_plain, 30, "target", .render = render_restart },
	{ "events", "[POD]", "Print the recent transitions of pods, containers and processes.",
	  "With --follow it outlasts restarts and upgrades of the supervisor, says on\n"
	  "standard error when events were missed, and prints JSON as one object a line.",
	  history_run, 5, NULL, .render = render_event },
	{ "status", NULL, "Show the API connection, the watches' age and the patch backlog.",
	  "The exit code is 6 if there is a problem.",
	  run_status, 5, NULL, .render = render_status },
	{ "upgrade", NULL, "Switch to the installed programs, role by role. Pods run on.",
	  "The command ends when every process has been replaced.",
	  run_plain, 120, NULL, .render = render_upgrade },
	{ "image ls", NULL, "List the stored images, and the pods that use them.",
	  "SIZE is that of the download. An image with several tags has a line for each.",
	  run_image, 30, NULL, .render = image_render_list },
	{ "image pull", "IMAGE", "Pull an image from its registry, for all pods to use.",
	  "Progress goes to standard error. Ending the command ends the pull.",
	  run_image, 3600, "image", .render = image_render_pull },
	{ "image import", "FILE", "Store the images of a `docker save` or OCI archive.",
	  "The archive may be compressed with gzip or zstd. A FILE of - is standard input.\n"
	  "If any of its images is bad, none is stored. Imported images are never removed\n"
	  "to free the disk.",
	  run_image, 3600, NULL, .render = image_render_import },
	{ "image rm", "IMAGE", "Remove an image that no pod uses.",
	  "IMAGE is a name, a digest, or at least 12 of a digest's first digits. If it is\n"
	  "one of several tags of an image, only that tag goes.",
	  run_image, 3600, "image", .render = image_render_removal },
	{ "join", "SERVER", "Make this machine a node of a cluster, and start podvisor.",
	  "It takes what `kubeadm token create --print-join-command` prints, and leaves the\n"
	  "files that kubeadm would. The timeout is for the certificate's approval.",
	  run_join, 300, .render = ctl_join_render, .takes_flags = true },
	{ "doctor", NULL, "Check that this machine can be a node, and say how to fix it.",
	  "It needs no supervisor. The exit code is 6 if there is a problem.",
	  run_doctor, .render = findings_render, .takes_flags = true },
	{ "reset", NULL, "Stop podvisor, and remove all pods and their mounts.",
	  "Containers are killed without a grace period. Images, credentials and the content\n"
	  "of persistent volumes stay. On a terminal it asks first.",
	  run_reset, 300, .render = reset_render, .takes_flags = true },
	{ "graph", NULL, "Print a pod's state machine as a Mermaid diagram.",
	  "It comes from the table in podvisor-podworker, and needs no supervisor.",
	  .run = run_graph, .render = graph_render },
	{ "version", NULL, "Print podvisorctl's version.",
	  "The status command shows the supervisor's.", .run = help_version },
	{ "help", "[COMMAND]", "Explain podvisorctl, or one command.", .run = help_run },
	{ 0 },
};
/* clang-format on */

const struct verb *verb_find(const char *name)
{
	for (const struct verb *verb = verbs; verb->name; verb++)
		if (text_equal(verb->name, name))
			return verb;
	return NULL;
}

bool verb_is_in_group(const struct verb *verb, const char *word)
{
	return word && text_starts(verb->name, word) && verb->name[strlen(word)] == ' ';
}

bool verb_is_group(const char *word)
{
	for (const struct verb *verb = verbs; verb->name; verb++)
		if (verb_is_in_group(verb, word))
			return true;
	return false;
}
