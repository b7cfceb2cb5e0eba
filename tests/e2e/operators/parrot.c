/*
 * parrot - states the status that its object dictates, for the tests of the patcher
 *
 * Its kind is $TEST_KIND and $TEST_PLURAL. The annotation "parrot" holds JSON: {status?, request?}. A
 * request, {method, path, type?, body?}, is made first, and its outcome becomes status.code and
 * status.error.
 */
#include <podvisor/operator.h>

#include <podvisor/request.h>
#include <stdlib.h>
#include <string.h>

enum { ASKING, SAYING, DELETED };

static struct {
	json *script, *outcome;
	struct request request;
} self;

static void on_reply(void *arg, int code, json *body OP_UNUSED, const char *error)
{
	self.outcome = json_new_object();
	json_put_int(self.outcome, "code", code);
	json_put_str_or_null(self.outcome, "error", error);
	op_wake(arg);
}

static int ask(void *data OP_UNUSED, struct err *e)
{
	if (self.request.message)
		return OP_WAIT;
	const char *text = json_str_or(op_manifest(), "metadata.annotations.parrot", "{}");
	json_replace(&self.script, json_parse(text, strlen(text), e));
	json *request = json_key(self.script, "request");
	if (!request || self.outcome)
		return self.script ? SAYING : -EINVAL;
	self.request = (struct request){ .on_reply = on_reply, .patch_type = json_str(request, "type") };
	request_start(&self.request, json_str(request, "method"), json_str(request, "path"),
		      json_key(request, "body"));
	return OP_WAIT;
}

static json *say(void *data OP_UNUSED)
{
	return self.outcome ? TAKE(self.outcome) : json_copy(json_key(self.script, "status"));
}

static int complete(void *data OP_UNUSED, struct err *e OP_UNUSED)
{
	return OP_COMPLETE;
}

int main(int argc OP_UNUSED, char **argv)
{
	static const struct op_state states[] = {
		[ASKING] = { "Asking", NULL, ask, OP_TO(SAYING) },
		[SAYING] = { "Saying", say, complete, 0 },
		[DELETED] = { "Deleted", NULL, complete, 0 },
	};
	const struct op_def def = { .name = "parrot",
				    .api_version = getenv("TEST_API_VERSION"),
				    .kind = getenv("TEST_KIND"),
				    .plural = getenv("TEST_PLURAL"),
				    .states = states,
				    .state_count = COUNT(states),
				    .initial = ASKING,
				    .deleted = DELETED,
				    .finalizer = getenv("TEST_FINALIZER") };
	return op_main(argv, &def);
}
