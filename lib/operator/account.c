#include "operator/account.h"

#include <string.h>

#include "base/text.h"
#include "operator/link.h"
#include "podvisor/clock.h"
#include "proto/writes.h"

static struct {
	const char *state;
	json *warning;
	char *report; /* as last sent */
} self;

static void send_transition(const char *container, const char *from, const char *to, const char *reason)
{
	auto_json json *body = json_new_object();
	json_put_str(body, "container", container);
	json_put_str(body, "from", from);
	json_put_str(body, "to", to);
	json_put_str(body, "reason", reason);
	ipc_send(link_supervisor(), MSG_TRANSITION, "", body);
}

static void send_report(void)
{
	if (self.report)
		ipc_send_text(link_supervisor(), MSG_REPORT, "", self.report, strlen(self.report));
}

void account_status(void)
{
	const char *text = writes_last_status();
	if (text && !link_controller()) /* it is for the gateway */
		ipc_send_text(link_supervisor(), MSG_STATUS_COPY, "", text, strlen(text));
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

static void note_warning(const char *reason, const char *message)
{
	json_replace(&self.warning, json_new_object());
	json_put_time(self.warning, "time", clock_wall_s());
	json_put_str(self.warning, "reason", reason);
	json_put_str(self.warning, "message", message);
}

void op_event(bool warning, const char *field_path, const char *reason, const char *format, ...)
{
	va_list args;
	va_start(args, format);
	auto_free char *message = xvasprintf(format, args);
	va_end(args);
	log_write(warning ? LEVEL_WARN : LEVEL_DEBUG, "%s: %s", reason, message);
	if (warning)
		note_warning(reason, message);
	writes_object_event(op_manifest(), field_path, warning, reason, message);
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
