/*
 * echo - copies an Echo's spec.text to its status, for the tests of the manager
 *
 * With spec.hold its worker stays alive instead of completing.
 */
#include <podvisor/operator.h>
#include <stdlib.h>

enum { HEARING, ECHOED, DELETED, STATE_COUNT };

static int hear(void *data, struct err *e)
{
	(void)data;
	(void)e;
	return json_flag(op_manifest(), "spec.hold", false) ? OP_WAIT : ECHOED;
}

static json *hearing(void *data)
{
	(void)data;
	return json_flag(op_manifest(), "spec.hold", false) ? op_status("Holding") : NULL;
}

static json *echoed(void *data)
{
	(void)data;
	json *status = op_status("Echoed");
	json_put_str(status, "text", json_str(op_manifest(), "spec.text"));
	json_put_str(status, "by", json_str(op_config(), "signature"));
	return status;
}

static int complete(void *data, struct err *e)
{
	(void)data;
	(void)e;
	return OP_COMPLETE;
}

int main(int argc, char **argv)
{
	uint32_t next = getenv("ECHO_UNREACHABLE")  ? 0
			: getenv("ECHO_UNDECLARED") ? OP_TO(ECHOED) | OP_TO(STATE_COUNT)
						    : OP_TO(ECHOED);
	const struct op_state states[STATE_COUNT] = {
		[HEARING] = { "Hearing", hearing, hear, next },
		[ECHOED] = { "Echoed", echoed, complete, 0 },
		[DELETED] = { "Deleted", NULL, complete, 0 },
	};
	const struct op_def def = { .name = "echo",
				    .api_version = getenv("TEST_API_VERSION"),
				    .kind = "Echo",
				    .plural = "echoes",
				    .states = states,
				    .state_count = STATE_COUNT,
				    .initial = HEARING,
				    .deleted = DELETED,
				    .finalizer = "podvisor.example/echo" };
	(void)argc;
	return op_main(argv, &def);
}
