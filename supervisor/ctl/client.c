#include "supervisor/ctl/client.h"

#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/text.h"
#include "proto/control.h"
#include "proto/ipc.h"
#include "supervisor/ctl/output.h"

#define RESTART_GRACE_MS SECONDS(1) /* for an init that is just now replacing a killed supervisor */
#define CONTACT_MS SECONDS(5)       /* one that is stopped must not take up a long command's whole timeout */

static struct {
	char *path;
	int64_t timeout_ms;
	struct peer *supervisor;
	struct loop_timer grace, contact, deadline;
	bool was_up, told_of_loss;

	char key[33];
	json *command; /* NULL between questions */
	json *answer;
} self;

static void fail_on(int probed)
{
	const char *cause = strerror(-probed);
	if (probed == -EACCES || probed == -EPERM)
		output_fail(OUTCOME_FORBIDDEN, "%s: %s; only root and the supervisor's user may use it",
			    self.path, cause);
	if (probed == -ENOENT)
		output_fail(OUTCOME_UNREACHABLE, "%s: %s; podvisor is not running, or has another --run-dir",
			    self.path, cause);
	if (probed == -ECONNREFUSED)
		output_fail(OUTCOME_UNREACHABLE, "%s: %s; podvisor is not running", self.path, cause);
	if (probed < 0)
		output_fail(OUTCOME_UNREACHABLE, "%s: %s", self.path, cause);
}

/* The supervisor hangs up on a stranger without a word. */
static void fail_if_stranger(void)
{
	struct stat socket;
	if (geteuid() != 0 && stat(self.path, &socket) == 0 && socket.st_uid != geteuid())
		output_fail(OUTCOME_FORBIDDEN,
			    "%s: refused as uid %u; only root and the supervisor's user may use it",
			    self.path, geteuid());
}

static void on_grace_over(void *unused)
{
	(void)unused;
	if (!self.was_up)
		fail_on(ipc_probe(ROLE_SUPERVISOR));
	fail_if_stranger();
}

static void on_overdue(void *waited_ms)
{
	fail_on(ipc_probe(ROLE_SUPERVISOR));
	fail_if_stranger();
	output_fail(OUTCOME_UNREACHABLE, "%s: no answer within %g s%s", self.path,
		    (double)*(const int64_t *)waited_ms / 1000,
		    self.was_up ? "; the command may still take effect"
				: "; the supervisor is stopped or hung");
}

static void on_up(struct peer *peer)
{
	self.was_up = true;
	loop_timer_stop(&self.contact);
	if (self.told_of_loss)
		output_note("the supervisor is back");
	self.told_of_loss = false;
	if (self.command)
		ipc_send(peer, MSG_COMMAND, self.key, self.command);
}

static void on_down(struct peer *peer)
{
	(void)peer;
	self.told_of_loss = !loop_timer_running(&self.deadline);
	if (self.told_of_loss)
		output_note("the supervisor has gone; waiting for it");
}

static void on_message(struct peer *peer, const struct msg *m)
{
	(void)peer;
	if (m->type != MSG_ANSWER || !text_equal(m->key, self.key))
		return;
	json_replace(&self.answer, msg_json(m));
	if (!self.answer)
		output_fail(OUTCOME_FAILED, "the supervisor's answer is malformed");
	loop_timer_stop(&self.grace);
	loop_quit(0);
}

void client_open(const struct invocation *call)
{
	static const struct ipc_handlers handlers = { on_up, on_message, on_down };
	static int64_t contact_ms = CONTACT_MS;
	self.path = xasprintf("%s/%s.sock", call->run_dir, role_name(ROLE_SUPERVISOR));
	self.timeout_ms = call->timeout_ms ? call->timeout_ms : SECONDS(call->verb->timeout_s);
	ipc_init(call->run_dir, ROLE_CONTROL, "podvisorctl");
	int r = ipc_probe(ROLE_SUPERVISOR);
	if (r != -ECONNREFUSED)
		fail_on(r);

	self.supervisor = ipc_dial(ROLE_SUPERVISOR, &handlers);
	loop_timer_in(&self.grace, RESTART_GRACE_MS, on_grace_over, NULL);
	if (!call->timeout_ms)
		loop_timer_in(&self.contact, contact_ms, on_overdue, &contact_ms);
}

static enum outcome outcome_of(const char *cause)
{
	if (text_equal(cause, CONTROL_NOT_FOUND))
		return OUTCOME_NOT_FOUND;
	return text_equal(cause, CONTROL_INVALID) ? OUTCOME_USAGE : OUTCOME_FAILED;
}

static json *exchange(json *command)
{
	text_random_hex(self.key, sizeof(self.key) - 1);
	self.command = command;
	json_release(&self.answer);
	if (peer_is_up(self.supervisor))
		ipc_send(self.supervisor, MSG_COMMAND, self.key, command);
	loop_run();
	self.command = NULL;

	json *result = json_key(self.answer, "result");
	if (self.answer && !result)
		output_fail(outcome_of(json_str(self.answer, "cause")), "%s",
			    json_str_or(self.answer, "error", "the supervisor's answer has no result"));
	return json_object_get(result);
}

json *client_ask(json *command)
{
	loop_timer_in(&self.deadline, self.timeout_ms, on_overdue, &self.timeout_ms);
	json *result = exchange(command);
	loop_timer_stop(&self.deadline);
	return result;
}

static void on_reader_gone(void *unused)
{
	(void)unused;
	loop_quit(0);
}

json *client_await(json *command)
{
	/* So that `events -f | grep -m1 ...` ends with its reader, and not at some later event. */
	struct loop_io reader = { 0 };
	struct stat out;
	if (fstat(STDOUT_FILENO, &out) == 0 && S_ISFIFO(out.st_mode))
		loop_io_start(&reader, STDOUT_FILENO, EPOLLERR, on_reader_gone, NULL);
	json *result = exchange(command);
	loop_io_stop(&reader);
	return result;
}
