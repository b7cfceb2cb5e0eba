/*
 * judge - an admission hook that does what spec.act says, for the tests of webhooks
 *
 * Its kind is named after its controller: "gadget" manages Gadget, and has the Secret gadget-tls.
 */
#include <podvisor/operator.h>

#include <ctype.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { SEEN, DELETED };

static int misbehave(const struct op_review *review, json *spec, struct err *e)
{
	if (json_str_is(spec, "act", "crash"))
		raise(SIGKILL);
	if (json_str_is(spec, "act", "exit"))
		_exit(0);
	while (json_str_is(spec, "act", "hang"))
		pause();
	if (json_str_is(spec, "act", "forbid"))
		return err_msg(e, -EPERM, "%s may not", json_str(review->request, "userInfo.username"));
	if (json_str_is(spec, "act", "forbid-late") && !review->may_change)
		return err_msg(e, -EPERM, "too late for %s", json_str_or(spec, "colour", "no colour"));
	return 0;
}

static int admit(struct op_review *review, struct err *e)
{
	if (!review->object)
		return json_flag(review->old_object, "spec.keep", false) ? err_msg(e, -EPERM, "it is kept")
									 : 0;
	json *spec = json_put_object(review->object, "spec");
	if (json_int(spec, "size", 0) < 0)
		return err_msg(e, -EINVAL, "spec.size is negative");
	if (json_int(spec, "size", 0) < json_int(review->old_object, "spec.size", 0))
		json_push_str(review->warnings, "it shrinks");
	if (!json_key(spec, "colour"))
		json_put_str(spec, "colour", json_str(op_config(), "colour"));
	if (json_str_is(spec, "act", "count")) {
		json_put_int(spec, "calls", json_int(spec, "calls", 0) + 1);
		puts("counted");
	}
	return misbehave(review, spec, e);
}

static json *seen(void *data OP_UNUSED)
{
	return op_status("Seen");
}

static int complete(void *data OP_UNUSED, struct err *e OP_UNUSED)
{
	return OP_COMPLETE;
}

int main(int argc, char **argv)
{
	static const struct op_state states[] = {
		[SEEN] = { "Seen", seen, complete, 0 },
		[DELETED] = { "Deleted", NULL, complete, 0 },
	};
	char name[32] = "judge", kind[32], plural[40], secret[40];
	for (int i = 1; i < argc; i++)
		sscanf(argv[i], "--controller=%31s", name);
	snprintf(kind, sizeof(kind), "%c%s", toupper(*name), name + 1);
	snprintf(plural, sizeof(plural), "%ss", name);
	snprintf(secret, sizeof(secret), "%s-tls", name);
	const struct op_webhook webhook = { .admit = admit, .secret = secret, .judges_deletes = true };
	const struct op_def def = { .name = "judge",
				    .api_version = getenv("TEST_API_VERSION"),
				    .kind = kind,
				    .plural = plural,
				    .states = states,
				    .state_count = COUNT(states),
				    .initial = SEEN,
				    .deleted = DELETED,
				    .finalizer = "podvisor.example/judge",
				    .webhook = &webhook };
	return op_main(argv, &def);
}
