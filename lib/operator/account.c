#include "operator/account.h"

#include <string.h>

#include "base/text.h"
#include "podvisor/clock.h"
#include "proto/writes.h"

static struct {
	struct peer *supervisor;
	const char *state;
	json *warning;
	char *report; /* as last sent */
} self;

void account_start(struct peer *supervisor)
{
	self.supervisor = supervisor;
}

static void send_transition(const char *container, const char *from, const char *to, const char *reason)
{
	auto_json json *body = json_new_object();
	json_put_str(body, "container", container);
	json_put_str(body, "from", from);
	json_put_str(body, "to", to);
	json_put_str(body, "reason", reason);
	ipc_send(self.supervisor, MSG_TRANSITION, "", body);
}

static void send_report(void)
{
	if (self.report)
		ipc_send_text(self.supervisor, MSG_REPORT, "", self.report, strlen(self.report));
}

void account_status(void)
{
	const char *text = writes_last_status();
	if (text)
		ipc_send_text(self.supervisor, MSG_STATUS_COPY, "", text, strlen(text));
}

void account_restate(void)
{
	account_status();
	if (self.state)
		send_transition(NULL, NULL, self.state, "resumed");
	send_report();
}

void account_state(const char *name, const char *reason)
{
	if (text_equal(name, self.state))
		return;
	if (self.state) /* what went wrong before the first, such as a lost record, is still news */
		json_release(&self.warning);
	self.state = name;
	send_transition(NULL, NULL, name, reason);
}

void op_transition(const char *container, const char *from, const char *to, const char *reason)
{
	json_release(&self.warning);
	send_transition(container, from, to, reason);
}

void account_warning(const char *reason, const char *message)
{
	json_replace(&self.warning, json_new_object());
	json_put_time(self.warning, "time", clock_wall_s());
	json_put_str(self.warning, "reason", reason);
	json_put_str(self.warning, "message", message);
}

void account_report(json *detail)
{
	auto_json json *report = json_new_object();
	json_share(report, "warning", self.warning ? self.warning : json_key(detail, "warning"));
	json_object_object_del(detail, "warning");
	json_put(report, "detail", detail);
	const char *text = json_text(report);
	if (text_equal(text, self.report))
		return;
	str_set(&self.report, text);
	send_report();
}
