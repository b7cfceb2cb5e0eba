/*
 * podvisor-pause - process 1 of a pod whose containers share a PID namespace
 *
 * It only reaps orphans. It runs in a container with no other file, so it is always linked statically.
 */
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

int main(int argc, char **argv)
{
	if (argc == 2 && strcmp(argv[1], "--version") == 0)
		return printf("podvisor-pause %s\n", PODVISOR_VERSION) < 0;
	if (argc != 1 || getpid() != 1) {
		puts("podvisor-pause is started by a podworker; see podvisor --help.");
		return argc == 2 && strcmp(argv[1], "--help") == 0 ? 0 : 2;
	}
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
		close(fd);
	/* Not even a container of the same user may trace it. */
	prctl(PR_SET_DUMPABLE, 0);
	/* The kernel then does the reaping. Process 1 gets no signal from inside that it does not handle. */
	signal(SIGCHLD, SIG_IGN);
	for (;;)
		pause();
}
