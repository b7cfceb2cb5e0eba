#include "podworker/provider/process/remains.h"

#include <poll.h>
#include <signal.h>
#include <sys/file.h>
#include <sys/pidfd.h>
#include <unistd.h>

#include "base/text.h"
#include "podvisor/clock.h"
#include "podworker/paths.h"
#include "podworker/provider/oci/cgroup.h"
#include "podworker/provider/process/brand.h"
#include "podworker/provider/process/charge.h"
#include "proto/keeper.h"

#define PATIENCE_MS SECONDS(10)
#define POLL_US 5000

/* The descriptor comes first: if the pid passes to another after that, no signal follows it. */
static int open_warden(const char *id, int64_t pid)
{
	auto_close int pidfd = pid > 1 && pid <= INT32_MAX ? pidfd_open((pid_t)pid, 0) : -1;
	return pidfd >= 0 && keeper_pid_is_instance(pid, id) ? TAKE_FD(pidfd) : -1;
}

void remains_signal(json *pod, const char *id, pid_t pid, int signo)
{
	(void)pod;
	auto_close int warden = open_warden(id, pid);
	if (warden < 0)
		return;
	pidfd_send_signal(warden, signo, NULL, 0);
	pidfd_send_signal(warden, SIGCONT, NULL, 0); /* one that was stopped would pass nothing on */
}

static int64_t read_brand(int dirfd)
{
	auto_json json *charge = NULL;
	if (dirfd >= 0)
		json_load(dirfd, CHARGE_FILE, &charge, &(struct err){ "" });
	return json_int(charge, "brand", 0);
}

void remains_kill(json *pod, const char *id)
{
	auto_close int dirfd = path_open_instance(id);
	cgroup_kill(pod, id);
	brand_kill(read_brand(dirfd));
}

/* After this, the pid file is there or will never be. */
static void await_launcher(int dirfd)
{
	auto_close int order =
		keeper_state_read(dirfd).stage == KEEPER_CLAIMED ? keeper_order_open(dirfd) : -1;
	int64_t due_ms = clock_ms() + PATIENCE_MS;
	while (order >= 0 && flock(order, LOCK_SH | LOCK_NB) < 0 && clock_ms() < due_ms)
		usleep(POLL_US);
}

static bool kill_warden(int dirfd, const char *id)
{
	auto_buf struct buf text = { 0 };
	int64_t pid = 0;
	if (file_read(dirfd, "pid", 32, &text, &(struct err){ "" }) == 0)
		text_to_int(buf_str(&text), &pid);
	auto_close int warden = open_warden(id, pid);
	if (warden < 0)
		return true;
	pidfd_send_signal(warden, SIGKILL, NULL, 0);
	return TEMP_FAILURE_RETRY(poll(&(struct pollfd){ .fd = warden, .events = POLLIN }, 1, PATIENCE_MS)) >
	       0;
}

static bool kill_bearers(int64_t brand)
{
	for (int64_t due_ms = clock_ms() + PATIENCE_MS; brand_kill(brand); usleep(POLL_US))
		if (clock_ms() >= due_ms)
			return false;
	return true;
}

int remains_remove_cgroups(const char *id, struct err *e)
{
	int r = cgroup_remove(id, e);
	return r == -EROFS ? 0 : r;
}

int remains_remove(json *pod, const char *id, struct err *e)
{
	(void)pod;
	auto_close int dirfd = path_open_instance(id);
	await_launcher(dirfd);
	if (dirfd >= 0 && !(kill_warden(dirfd, id) && kill_bearers(read_brand(dirfd))))
		return err_msg(e, -EBUSY, "a process of container %s has outlasted SIGKILL", id);
	return remains_remove_cgroups(id, e);
}
