#include "podworker/provider/process/brand.h"

#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/pidfd.h>
#include <sys/resource.h>

#include "base/file.h"
#include "base/text.h"

/* Far from any limit that a person would set, and from none at all. */
#define LOWEST (INT64_C(1) << 60)
#define HEX_DIGITS 15

int64_t brand_new(void)
{
	char digits[HEX_DIGITS + 1];
	text_random_hex(digits, HEX_DIGITS);
	return LOWEST + strtoll(digits, NULL, 16);
}

int brand_take(int64_t brand, struct err *e)
{
	if (setrlimit64(RLIMIT_LOCKS, &(struct rlimit64){ (rlim64_t)brand, (rlim64_t)brand }) < 0)
		return err_set(e, -errno,
			       "mark the container's processes, for which \"ulimit -x\" must be unlimited");
	return 0;
}

static bool bears(pid_t pid, int64_t brand)
{
	struct rlimit64 limit;
	return prlimit64(pid, RLIMIT_LOCKS, NULL, &limit) == 0 && limit.rlim_max == (rlim64_t)brand;
}

/* The second look shows that the descriptor is for a bearer, and not for the next to have its pid. */
static bool kill_if_bearer(pid_t pid, int64_t brand)
{
	auto_close int pidfd = bears(pid, brand) ? pidfd_open(pid, 0) : -1;
	if (pidfd < 0 || !bears(pid, brand) ||
	    poll(&(struct pollfd){ .fd = pidfd, .events = POLLIN }, 1, 0) > 0)
		return false;
	return pidfd_send_signal(pidfd, SIGKILL, NULL, 0) == 0;
}

int brand_kill(int64_t brand)
{
	auto_dir DIR *all = brand >= LOWEST && brand < 2 * LOWEST ? opendir("/proc") : NULL;
	int count = 0;
	int64_t pid;
	for (const char *name; all && (name = file_next_name(all));)
		count += text_to_int(name, &pid) == 0 && kill_if_bearer((pid_t)pid, brand);
	return count;
}
