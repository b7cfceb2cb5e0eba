#include "podworker/provider/process/terminal.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>

#define FLAGS (O_RDWR | O_NOCTTY | O_CLOEXEC)

int terminal_make_pair(uid_t owner, int *master, int *slave, struct err *e)
{
	auto_close int near = posix_openpt(FLAGS);
	auto_close int far = near < 0 || unlockpt(near) < 0 ? -1 : ioctl(near, TIOCGPTPEER, FLAGS);
	if (far < 0 || fchown(far, owner, (gid_t)-1) < 0)
		return err_set(e, -errno, "make a terminal");
	*master = TAKE_FD(near);
	*slave = TAKE_FD(far);
	return 0;
}
