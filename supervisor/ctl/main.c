/*
 * podvisorctl - shows and steers the supervisor of this machine
 */
#include <fcntl.h>
#include <signal.h>
#include <unistd.h>

#include "base/log.h"
#include "supervisor/ctl/invocation.h"
#include "supervisor/ctl/managed.h"
#include "supervisor/ctl/output.h"

/* Otherwise a socket of ours would take the place of one that is closed, and get a container's output. */
static void occupy_standard_descriptors(void)
{
	int fd;
	/* NOLINTNEXTLINE(android-cloexec-open): our children need them too */
	while ((fd = open("/dev/null", O_RDONLY)) >= 0 && fd <= STDERR_FILENO)
		continue;
	close_if_open(&fd);
}

int main(int argc, char **argv)
{
	(void)argc;
	occupy_standard_descriptors();
	log_identify("podvisorctl", NULL);
	signal(SIGPIPE, SIG_IGN);
	signal(SIGCHLD, SIG_DFL); /* if it were ignored, a child would leave no status */

	struct invocation call;
	struct err e;
	if (invocation_parse((const char *const *)argv, &call, &e) < 0)
		output_fail(OUTCOME_USAGE, "%s; see podvisorctl --help", e.text);
	if (call.seeks_run_dir && call.verb->timeout_s && !call.verb->takes_flags)
		call.run_dir = managed_find(call.manager);
	return (int)call.verb->run(&call);
}
