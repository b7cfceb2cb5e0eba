/* How a child ended. */
#include <signal.h>
#include <string.h>
#include <sys/wait.h>

#include "base/child.h"

int child_code(int wait_status)
{
	return WIFSIGNALED(wait_status) ? 128 + WTERMSIG(wait_status) : WEXITSTATUS(wait_status);
}

char *child_describe(int code)
{
	if (code > 128 && code - 128 < NSIG)
		return xasprintf("killed by signal %d (%s)", code - 128, strsignal(code - 128));
	return xasprintf("exited with status %d", code);
}
