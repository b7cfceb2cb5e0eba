/*
 * podvisor-keeper - one pod's anchor: parent of its containers, writer of their logs and exit codes
 *
 *	podvisor-keeper POD_RUN_DIR [CGROUP_ROOT] SUBJECT, with its listening socket as descriptor 3
 */
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/log.h"
#include "base/loop.h"
#include "base/text.h"
#include "podworker/keeper/bell.h"
#include "podworker/keeper/handover.h"
#include "podworker/keeper/instances.h"
#include "podworker/keeper/logfile.h"
#include "podworker/keeper/shelter.h"
#include "proto/keeper.h"

static char **arguments;
static char *next_program; /* that a worker has asked us to become */
static struct loop_timer upgrade_timer;

static void upgrade(void *unused)
{
	(void)unused;
	if (bell_worker() < 0 || !instances_are_settled() || !audience_is_settled())
		return;
	auto_free char *program = TAKE(next_program);
	struct err e;
	handover_give(program, arguments, &e);
	bell_warn("FailedKeeperUpgrade", "The pod's keeper goes on as it is: %s", e.text);
}

static void on_upgrade(const char *program)
{
	str_set(&next_program, program);
	loop_timer_in(&upgrade_timer, 0, upgrade, NULL);
}

static void on_calm(void)
{
	if (bell_worker() < 0 && !instances_any() && !audience_any())
		loop_quit(0);
	if (next_program)
		loop_timer_in(&upgrade_timer, 0, upgrade, NULL);
}

static void on_change(void)
{
	bell_ring();
	on_calm();
}

int main(int argc, char **argv)
{
	if (argc == 2 && text_equal(argv[1], "--version"))
		return printf("podvisor-keeper %s\n", PODVISOR_VERSION) < 0;
	if (argc == 2 && text_equal(argv[1], HANDOVER_QUESTION))
		return 0;
	if (argc != 3 && argc != 4) {
		puts("podvisor-keeper is started by a podworker; see podvisor --help.");
		return argc == 2 && text_equal(argv[1], "--help") ? 0 : 2;
	}
	arguments = argv;
	log_identify("keeper", argv[argc - 1]);
	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
	if (chdir(argv[1]) < 0 || fcntl(KEEPER_LISTEN_FD, F_SETFD, FD_CLOEXEC) < 0)
		log_fatal("start in %s: %s", argv[1], strerror(errno));
	static const struct audience_handlers audience = { instances_find_venue, on_calm };
	int dirfd = open(".", O_RDONLY | O_CLOEXEC);
	struct err e;
	if (audience_start(dirfd, &audience, &e) < 0) /* first, or we would pass for an old keeper */
		bell_warn("FailedKeeper", "Nobody can attach to the pod's containers: %s", e.text);
	keeper_announce(dirfd);
	if (argc == 4 && shelter_enter(argv[2], &e) < 0)
		bell_warn("FailedKeeperCgroup", "The pod's keeper may be killed with podvisor's service: %s",
			  e.text);

	static const struct bell_handlers handlers = { instances_scan, on_change, on_upgrade,
						       logfile_set_limits };
	instances_start(on_change);
	bell_start(&handlers);
	handover_take();
	return loop_run();
}
