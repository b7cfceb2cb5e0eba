#include "podworker/probe/orphans.h"

#include <linux/audit.h>
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "podvisor/clock.h"

#define POLL_US 200
#define AT_A_CALL (SIGTRAP | 0x80)

static bool any_is_left(json *children)
{
	bool any = false;
	json_each(children, child) {
		pid_t pid = (pid_t)json_int(child, "", 0);
		if (pid <= 0)
			continue;
		waitpid(pid, NULL, WNOHANG | __WALL); /* its parent hears of it only after its tracer */
		any |= kill(pid, 0) == 0;
	}
	return any;
}

/* Is it leaving a call, or entering one that a shell makes while it waits for a command? */
static bool is_harmless(pid_t pid)
{
	static const uint64_t waiting[] = { SYS_wait4,         SYS_waitid,        SYS_read,
					    SYS_close,         SYS_rt_sigaction,  SYS_rt_sigreturn,
					    SYS_rt_sigsuspend, SYS_rt_sigprocmask };
	struct __ptrace_syscall_info call = { 0 };
	if (ptrace(PTRACE_GET_SYSCALL_INFO, pid, sizeof(call), &call) <= 0)
		return false;
	bool has_our_numbers = !!(call.arch & __AUDIT_ARCH_64BIT) == (sizeof(long) == 8);
	for (size_t i = 0; i < COUNT(waiting); i++)
		if (has_our_numbers && call.op == PTRACE_SYSCALL_INFO_ENTRY && call.entry.nr == waiting[i])
			return true;
	return call.op == PTRACE_SYSCALL_INFO_EXIT;
}

void orphans_prevent(pid_t parent, json *children, int64_t due_ms)
{
	if (ptrace(PTRACE_SEIZE, parent, NULL, (long)(PTRACE_O_TRACESYSGOOD | PTRACE_O_EXITKILL)) < 0)
		return;
	while (any_is_left(children) && clock_ms() < due_ms) {
		siginfo_t stop = { 0 };
		if (waitid(P_PID, (id_t)parent, &stop, WSTOPPED | WNOHANG | __WALL) < 0 ||
		    (stop.si_status == AT_A_CALL && !is_harmless(parent)))
			return;
		if (stop.si_pid)
			ptrace(PTRACE_SYSCALL, parent, NULL, stop.si_status == SIGCHLD ? (long)SIGCHLD : 0L);
		else
			usleep(POLL_US);
	}
}
