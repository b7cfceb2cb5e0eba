/*
 * podvisor-launcher - executes the OCI runtime where it sees no other pod's mounts (../crowd.h)
 *
 *	podvisor-launcher PIN [DIRECTORY]... -- PROGRAM [ARGUMENT]...
 *
 * If that cannot be arranged, the runtime runs where we are. It is only slower there.
 */
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/text.h"
#include "podworker/provider/oci/launcher/excerpt.h"

int main(int argc, char **argv)
{
	if (argc == 2 && text_equal(argv[1], "--version"))
		return printf("podvisor-launcher %s\n", PODVISOR_VERSION) < 0;
	int end = 2;
	while (end < argc && !text_equal(argv[end], "--"))
		end++;
	if (end + 1 >= argc) {
		puts("podvisor-launcher is started by a keeper; see podvisor --help.");
		return argc == 2 && text_equal(argv[1], "--help") ? 0 : 2;
	}
	char **command = argv + end + 1;
	argv[end] = NULL;
	if (excerpt_enter(argv[1], (const char *const *)argv + 2, command[0]) == EXCERPT_ASTRAY)
		fputs("podvisor-launcher: cannot return to the machine's mounts\n", stderr);
	else if (execv(command[0], command) < 0)
		fprintf(stderr, "podvisor-launcher: execute %s: %s\n", command[0], strerror(errno));
	return 127;
}
