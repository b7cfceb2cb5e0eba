/*
 * clock_shim.c - preloaded, it moves a process's wall clock and nobody else's
 *
 * $CLOCK_SHIM_FILE holds the offset in seconds, as one int64_t. It is mapped,
 * so a write to it steps every such process at once.
 */
#include <fcntl.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <time.h>
#include <unistd.h>

static const volatile int64_t *offset_s;

__attribute__((constructor)) static void map_offset(void)
{
	const char *path = getenv("CLOCK_SHIM_FILE");
	int fd = path ? open(path, O_RDONLY | O_CLOEXEC) : -1;
	if (fd < 0)
		return;
	void *mapped = mmap(NULL, sizeof(*offset_s), PROT_READ, MAP_SHARED, fd, 0);
	offset_s = mapped == MAP_FAILED ? NULL : mapped;
	close(fd);
}

int clock_gettime(clockid_t clock_id, struct timespec *tp)
{
	int r = (int)syscall(SYS_clock_gettime, clock_id, tp);
	if (r == 0 && offset_s && (clock_id == CLOCK_REALTIME || clock_id == CLOCK_REALTIME_COARSE))
		tp->tv_sec += *offset_s;
	return r;
}

int gettimeofday(struct timeval *tv, void *tz)
{
	(void)tz;
	struct timespec now;
	int r = clock_gettime(CLOCK_REALTIME, &now);
	*tv = (struct timeval){ now.tv_sec, now.tv_nsec / 1000 };
	return r;
}

time_t time(time_t *timer)
{
	struct timespec now;
	clock_gettime(CLOCK_REALTIME, &now);
	if (timer)
		*timer = now.tv_sec;
	return now.tv_sec;
}
