#include "podworker/fifos.h"

#include <stdlib.h>
#include <unistd.h>

#include "base/file.h"
#include "podworker/paths.h"
#include "proto/keeper.h"

static struct holding {
	int *fds;
	size_t count;
} held;

static void hold_instance(struct holding *holding, const char *id)
{
	auto_close int dirfd = path_open_instance(id);
	enum keeper_stage stage = keeper_state_read(dirfd).stage;
	if (stage == KEEPER_NO_ORDER || stage > KEEPER_RUNNING)
		return;
	holding->fds = xrealloc(holding->fds, holding->count + COUNT(keeper_streams), sizeof(int));
	for (size_t i = 0; i < COUNT(keeper_streams); i++)
		holding->fds[holding->count++] = keeper_open_fifo(dirfd, keeper_streams[i], O_NONBLOCK);
}

void fifos_hold(void)
{
	auto_free char *path = path_instance_dir("");
	auto_dir DIR *dir = opendir(path);
	if (!dir)
		return;
	struct holding fresh = { 0 };
	for (const char *id; (id = file_next_name(dir));)
		hold_instance(&fresh, id);
	fifos_release();
	held = fresh;
}

void fifos_release(void)
{
	for (size_t i = 0; i < held.count; i++)
		close_if_open(&held.fds[i]);
	free(held.fds);
	held = (struct holding){ 0 };
}
