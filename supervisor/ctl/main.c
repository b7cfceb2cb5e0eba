/*
 * podvisorctl - shows and steers the supervisor of this machine
 */
#include <signal.h>

#include "base/log.h"
#include "supervisor/ctl/invocation.h"
#include "supervisor/ctl/output.h"

int main(int argc, char **argv)
{
	(void)argc;
	log_identify("podvisorctl", NULL);
	signal(SIGPIPE, SIG_IGN);
	signal(SIGCHLD, SIG_DFL); /* if it were ignored, a child would leave no status */

	struct invocation call;
	struct err e;
	if (invocation_parse((const char *const *)argv, &call, &e) < 0)
		output_fail(OUTCOME_USAGE, "%s; see podvisorctl --help", e.text);
	return (int)call.verb->run(&call);
}
