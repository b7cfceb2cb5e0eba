/*
 * try_calls - prints how some system calls fail, to show what a seccomp filter lets through
 *
 * Their arguments are invalid, so none does anything where it is allowed.
 */
#include <errno.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

static void show(const char *name, long result)
{
	printf("%s=%s\n", name, result < 0 ? strerrorname_np(errno) : "done");
}

int main(void)
{
	show("unshare", syscall(SYS_unshare, -1));
	show("clone", syscall(SYS_clone, CLONE_THREAD, 0, 0, 0, 0));
	show("clone-namespace", syscall(SYS_clone, CLONE_NEWUSER | CLONE_FS, 0, 0, 0, 0));
	show("clone3", syscall(SYS_clone3, NULL, 0));
	show("inet", syscall(SYS_socket, AF_INET, -1, 0));
	show("vsock", syscall(SYS_socket, AF_VSOCK, -1, 0));
	show("keyctl", syscall(SYS_keyctl, -1, 0, 0, 0, 0));
	show("rmdir", syscall(SYS_rmdir, ""));
	return 0;
}
