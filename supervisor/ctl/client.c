#include "supervisor/ctl/client.h"

#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/text.h"
#include "podvisor/clock.h"
#include "proto/control.h"
#include "proto/ipc.h"
#include "proto/settings.h"
#include "supervisor/ctl/output.h"

#define RESTART_GRACE_MS SECONDS(1) /* for an init that is just now replacing a killed supervisor */
#define CONTACT_MS SECONDS(5)       /* one that is stopped must not take up a long command's whole timeout */

static struct {
	char *path;
	int64_t timeout_ms;
	int64_t contact_ms; /* 0: only the deadline counts */
	enum role role;
	struct peer *server;
	struct loop_timer grace, contact, deadline;
	bool was_up, told_of_loss;

	char key[CLIENT_KEY_LEN + 1];
	void (*on_progress)(json *progress);
	json *command; /* NULL between questions */
	json *answer;
} self;

/* A nodeworker that its supervisor is about to start is worth waiting for. */
static int probe(void)
{
	int r = ipc_probe(self.role);
	return (r == -ENOENT || r == -ECONNREFUSED) && ipc_probe(ROLE_SUPERVISOR) == 0 ? 0 : r;
}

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

/*
 * Root may be shown what another user's supervisor says. But logs, exec and the image commands open the
 * files and run the programs that it names, and would lend it root's rights.
 */
static void meet_owner(const struct verb *verb)
{
	struct stat socket;
	if (geteuid() != 0 || stat(self.path, &socket) < 0 || socket.st_uid == 0)
		return;
	if (verb->is_raw || self.role != ROLE_SUPERVISOR)
		output_fail(OUTCOME_FORBIDDEN, "%s belongs to uid %u; run %s as that user", self.path,
			    socket.st_uid, verb->name);
	ipc_trust(socket.st_uid);
}

static void on_grace_over(void *unused)
{
	(void)unused;
	if (!self.was_up)
		fail_on(probe());
	fail_if_stranger();
}

static void on_overdue(void *waited_ms)
{
	fail_on(probe());
	fail_if_stranger();
	output_fail(OUTCOME_UNREACHABLE, "%s: no answer within %g s; the %s %s", self.path,
		    (double)*(const int64_t *)waited_ms / 1000,
		    self.was_up ? "command" : role_name(self.role),
		    self.was_up ? "may still take effect" : "is stopped or hung");
}

static void send_command(void)
{
	ipc_send(self.server, self.role == ROLE_SUPERVISOR ? MSG_COMMAND : MSG_IMAGE_COMMAND, self.key,
		 self.command);
}

static void expect_contact(void)
{
	if (self.contact_ms)
		loop_timer_in(&self.contact, self.contact_ms, on_overdue, &self.contact_ms);
}

static void on_up(struct peer *peer)
{
	(void)peer;
	self.was_up = true;
	loop_timer_stop(&self.contact);
	if (self.told_of_loss)
		output_note("the supervisor is back");
	self.told_of_loss = false;
	if (self.command)
		send_command();
}

static void on_down(struct peer *peer)
{
	(void)peer;
	self.told_of_loss = self.command && !loop_timer_running(&self.deadline);
	if (self.told_of_loss)
		output_note("the supervisor has gone; waiting for it");
	/* A pull's deadline is far away. */
	if (self.role == ROLE_NODEWORKER)
		expect_contact();
}

static void on_message(struct peer *peer, const struct msg *m)
{
	(void)peer;
	if ((m->type != MSG_ANSWER && m->type != MSG_IMAGE_ANSWER) || !text_equal(m->key, self.key))
		return;
	json_replace(&self.answer, msg_json(m));
	if (!self.answer)
		output_fail(OUTCOME_FAILED, "the %s's answer is malformed", role_name(self.role));
	loop_timer_stop(&self.grace);
	json *progress = json_key(self.answer, "progress");
	if (self.on_progress)
		self.on_progress(progress);
	if (!progress)
		loop_quit(0);
}

void client_open(const struct invocation *call)
{
	static const struct ipc_handlers handlers = { on_up, on_message, on_down };
	self.role = verb_is_in_group(call->verb, "image") ? ROLE_NODEWORKER : ROLE_SUPERVISOR;
	self.contact_ms = call->timeout_ms ? 0 : CONTACT_MS;
	self.path = xasprintf("%s/%s.sock", call->run_dir, role_name(self.role));
	self.timeout_ms = call->timeout_ms ? call->timeout_ms : SECONDS(call->verb->timeout_s);
	ipc_init(call->run_dir, ROLE_CONTROL, "podvisorctl");
	if (self.role == ROLE_NODEWORKER && ipc_probe(self.role) == -ENOENT &&
	    settings_load(call->run_dir, &(struct err){ "" }) == 0 && settings.manager)
		output_fail(OUTCOME_USAGE, "this is a manager, which has no images");
	int r = probe();
	if (r != -ECONNREFUSED)
		fail_on(r);

	meet_owner(call->verb);
	self.server = ipc_dial(self.role, &handlers);
	loop_timer_in(&self.grace, RESTART_GRACE_MS, on_grace_over, NULL);
	expect_contact();
}

static enum outcome outcome_of(const char *cause)
{
	if (text_equal(cause, CONTROL_NOT_FOUND))
		return OUTCOME_NOT_FOUND;
	return text_equal(cause, CONTROL_INVALID) ? OUTCOME_USAGE : OUTCOME_FAILED;
}

static json *exchange(const char *key, json *command)
{
	if (key)
		snprintf(self.key, sizeof(self.key), "%s", key);
	else
		text_random_hex(self.key, CLIENT_KEY_LEN);
	self.command = command;
	json_release(&self.answer);
	if (peer_is_up(self.server))
		send_command();
	loop_run();
	self.command = NULL;

	json *result = json_key(self.answer, "result");
	if (self.answer && !result)
		output_fail(outcome_of(json_str(self.answer, "cause")), "%s",
			    json_str_or(self.answer, "error", "the answer has no result"));
	return json_object_get(result);
}

json *client_ask(json *command)
{
	return client_ask_as(NULL, command, NULL);
}

json *client_ask_as(const char *key, json *command, void (*on_progress)(json *progress))
{
	self.on_progress = on_progress;
	loop_timer_in(&self.deadline, self.timeout_ms, on_overdue, &self.timeout_ms);
	json *result = exchange(key, command);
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
	output_watch_reader(&reader, on_reader_gone);
	json *result = exchange(NULL, command);
	loop_io_stop(&reader);
	return result;
}
