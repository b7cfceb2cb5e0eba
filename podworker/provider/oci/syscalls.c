#include "podworker/provider/oci/syscalls.h"

#include <sched.h>
#include <sys/personality.h>
#include <sys/socket.h>

#include "base/text.h"
#include "podworker/provider/oci/words.h"

/* The runtimes skip a name that an architecture lacks. */
static const char everyday_calls[] =
	/* Descriptors */
	"close close_range dup dup2 dup3 fcntl fcntl64 flock ioctl pipe pipe2 lseek _llseek "
	"read readv pread64 preadv preadv2 write writev pwrite64 pwritev pwritev2 "
	"copy_file_range sendfile sendfile64 splice tee vmsplice "
	"io_setup io_submit io_cancel io_destroy io_getevents io_pgetevents io_pgetevents_time64 "
	/* Names */
	"open openat openat2 creat mkdir mkdirat mknod mknodat link linkat symlink symlinkat "
	"rename renameat renameat2 unlink unlinkat rmdir readlink readlinkat getdents getdents64 "
	"chdir fchdir getcwd name_to_handle_at listmount statmount "
	/* Attributes */
	"stat stat64 lstat lstat64 fstat fstat64 fstatat64 newfstatat statx statfs statfs64 fstatfs fstatfs64 "
	"access faccessat faccessat2 umask chmod fchmod fchmodat fchmodat2 "
	"chown chown32 lchown lchown32 fchown fchown32 fchownat "
	"utime utimes futimesat utimensat utimensat_time64 "
	"getxattr lgetxattr fgetxattr getxattrat setxattr lsetxattr fsetxattr setxattrat "
	"listxattr llistxattr flistxattr listxattrat removexattr lremovexattr fremovexattr removexattrat "
	/* Content */
	"truncate truncate64 ftruncate ftruncate64 fallocate fadvise64 fadvise64_64 readahead cachestat "
	"sync syncfs fsync fdatasync sync_file_range "
	/* Waiting for events */
	"select _newselect pselect6 pselect6_time64 poll ppoll ppoll_time64 "
	"epoll_create epoll_create1 epoll_ctl epoll_wait epoll_pwait epoll_pwait2 eventfd eventfd2 "
	"inotify_init inotify_init1 inotify_add_watch inotify_rm_watch fanotify_mark "
	/* Memory */
	"brk mmap mmap2 munmap mremap mprotect mseal madvise mincore msync remap_file_pages map_shadow_stack "
	"mlock mlock2 mlockall munlock munlockall memfd_create memfd_secret membarrier "
	"pkey_alloc pkey_free pkey_mprotect "
	/* Processes and threads */
	"fork vfork execve execveat exit exit_group wait4 waitid waitpid pidfd_open process_mrelease "
	"getpid getppid gettid getpgid getpgrp setpgid getsid setsid prctl rseq restart_syscall "
	"set_tid_address get_thread_area set_thread_area get_robust_list set_robust_list "
	"futex futex_time64 futex_wait futex_waitv futex_wake futex_requeue "
	"ptrace process_vm_readv process_vm_writev uretprobe uprobe "
	/* Scheduling and limits */
	"sched_yield sched_getaffinity sched_setaffinity sched_getattr sched_setattr sched_getparam "
	"sched_setparam sched_getscheduler sched_setscheduler sched_get_priority_min sched_get_priority_max "
	"sched_rr_get_interval sched_rr_get_interval_time64 getpriority setpriority ioprio_get ioprio_set "
	"getrlimit ugetrlimit setrlimit prlimit64 getrusage times getcpu sysinfo uname getrandom "
	/* Credentials, and confining oneself further */
	"getuid getuid32 geteuid geteuid32 getresuid getresuid32 getgid getgid32 getegid getegid32 "
	"getresgid getresgid32 getgroups getgroups32 setuid setuid32 setreuid setreuid32 setresuid "
	"setresuid32 setfsuid setfsuid32 setgid setgid32 setregid setregid32 setresgid setresgid32 "
	"setfsgid setfsgid32 setgroups setgroups32 capget capset seccomp "
	"landlock_create_ruleset landlock_add_rule landlock_restrict_self "
	"lsm_get_self_attr lsm_set_self_attr lsm_list_modules "
	/* Signals */
	"kill tkill tgkill pidfd_send_signal rt_sigqueueinfo rt_tgsigqueueinfo rt_sigaction sigaltstack "
	"rt_sigprocmask sigprocmask rt_sigpending rt_sigreturn sigreturn rt_sigsuspend pause "
	"rt_sigtimedwait rt_sigtimedwait_time64 signalfd signalfd4 "
	/* Time. Without CAP_SYS_TIME the kernel lets the adjusting calls only read. */
	"time gettimeofday clock_gettime clock_gettime64 clock_getres clock_getres_time64 "
	"adjtimex clock_adjtime clock_adjtime64 nanosleep clock_nanosleep clock_nanosleep_time64 "
	"alarm getitimer setitimer timer_create timer_delete timer_getoverrun timer_gettime timer_gettime64 "
	"timer_settime timer_settime64 timerfd_create timerfd_gettime timerfd_gettime64 timerfd_settime "
	"timerfd_settime64 "
	/* Sockets */
	"socketcall socketpair bind listen accept accept4 connect shutdown getsockname getpeername "
	"getsockopt setsockopt send sendto sendmsg sendmmsg recv recvfrom recvmsg recvmmsg recvmmsg_time64 "
	/* System V and POSIX IPC */
	"ipc shmget shmat shmdt shmctl semget semop semtimedop semtimedop_time64 semctl "
	"msgget msgsnd msgrcv msgctl mq_open mq_unlink mq_getsetattr mq_notify "
	"mq_timedsend mq_timedsend_time64 mq_timedreceive mq_timedreceive_time64";

static const struct {
	const char *calls;
	const char *capabilities[2]; /* any of them allows the calls */
} guarded[] = {
	{ "mount umount umount2 mount_setattr move_mount open_tree fsopen fsconfig fsmount fspick "
	  "unshare setns sethostname setdomainname quotactl quotactl_fd fanotify_init lookup_dcookie",
	  { "CAP_SYS_ADMIN" } },
	{ "bpf", { "CAP_SYS_ADMIN", "CAP_BPF" } },
	{ "perf_event_open", { "CAP_SYS_ADMIN", "CAP_PERFMON" } },
	{ "syslog", { "CAP_SYS_ADMIN", "CAP_SYSLOG" } },
	{ "open_by_handle_at", { "CAP_DAC_READ_SEARCH" } },
	{ "reboot", { "CAP_SYS_BOOT" } },
	{ "chroot", { "CAP_SYS_CHROOT" } },
	{ "init_module finit_module delete_module", { "CAP_SYS_MODULE" } },
	{ "mbind get_mempolicy set_mempolicy set_mempolicy_home_node", { "CAP_SYS_NICE" } },
	{ "acct", { "CAP_SYS_PACCT" } },
	{ "kcmp pidfd_getfd process_madvise", { "CAP_SYS_PTRACE" } },
	{ "iopl ioperm", { "CAP_SYS_RAWIO" } },
	{ "settimeofday stime clock_settime clock_settime64", { "CAP_SYS_TIME" } },
	{ "vhangup", { "CAP_SYS_TTY_CONFIG" } },
	/* No namespace contains these, or they open much of the kernel to attack. */
	{ "add_key keyctl request_key io_uring_setup io_uring_enter io_uring_register userfaultfd "
	  "kexec_load kexec_file_load swapon swapoff pivot_root migrate_pages move_pages "
	  "sysfs uselib ustat vm86 vm86old",
	  { NULL } },
};

static const struct architecture {
	const char *name, *abis, *calls;
	int clone_flags_at; /* which argument */
} architectures[] = {
	{ "amd64", "SCMP_ARCH_X86_64 SCMP_ARCH_X86 SCMP_ARCH_X32", "arch_prctl modify_ldt", 0 },
	{ "386", "SCMP_ARCH_X86", "modify_ldt", 0 },
	{ "arm64", "SCMP_ARCH_AARCH64 SCMP_ARCH_ARM",
	  "set_tls cacheflush breakpoint arm_fadvise64_64 arm_sync_file_range sync_file_range2", 0 },
	{ "arm", "SCMP_ARCH_ARM",
	  "set_tls cacheflush breakpoint arm_fadvise64_64 arm_sync_file_range sync_file_range2", 0 },
	{ "ppc64le", "SCMP_ARCH_PPC64LE", "swapcontext sync_file_range2", 0 },
	{ "s390x", "SCMP_ARCH_S390X SCMP_ARCH_S390",
	  "s390_pci_mmio_read s390_pci_mmio_write s390_runtime_instr", 1 },
	/* With no ABI named the runtime takes its own, which an older runc has no name for here. */
	{ "riscv64", "", "riscv_flush_icache riscv_hwprobe", 0 },
};

static json *push_rule(json *rules, bool allow, const char *calls)
{
	json *rule = json_push(rules, json_new_object());
	words_push(json_put_array(rule, "names"), calls);
	json_put_str(rule, "action", allow ? "SCMP_ACT_ALLOW" : "SCMP_ACT_ERRNO");
	if (!allow)
		json_put_int(rule, "errnoRet", EPERM);
	return rule;
}

static json *put_condition(json *rule, int argument, const char *comparison, int64_t value)
{
	json *condition = json_push(json_put_array(rule, "args"), json_new_object());
	json_put_int(condition, "index", argument);
	json_put_str(condition, "op", comparison);
	json_put_int(condition, "value", value);
	return condition;
}

static void put_masked(json *rule, int argument, int64_t mask, int64_t bits)
{
	json_put_int(put_condition(rule, argument, "SCMP_CMP_MASKED_EQ", mask), "valueTwo", bits);
}

/* A filter cannot read clone3's flags, so that call stays unknown and libc uses this one. */
static void push_clone_without_namespaces(json *rules, int flags_at)
{
	static const int flags[] = { CLONE_NEWNS,   CLONE_NEWCGROUP, CLONE_NEWUTS, CLONE_NEWIPC,
				     CLONE_NEWUSER, CLONE_NEWPID,    CLONE_NEWNET };
	int all = 0;
	for (size_t i = 0; i < COUNT(flags); i++) {
		put_masked(push_rule(rules, false, "clone"), flags_at, flags[i], flags[i]);
		all |= flags[i];
	}
	put_masked(push_rule(rules, true, "clone"), flags_at, all, 0);
}

/*
 * AF_VSOCK reaches the hypervisor from any network namespace. "Not equal" would
 * let it through with high bits set, which the filter sees and the kernel drops.
 */
static void push_sockets(json *rules)
{
	put_condition(push_rule(rules, true, "socket"), 0, "SCMP_CMP_LT", AF_VSOCK);
	for (int family = AF_VSOCK; family < AF_MAX; family++)
		put_condition(push_rule(rules, family != AF_VSOCK, "socket"), 0, "SCMP_CMP_EQ", family);
}

/* Asking, and what changes only uname's answer. The rest weakens the protection of memory. */
static void push_personalities(json *rules)
{
	static const int64_t harmless[] = { UINT32_MAX, PER_LINUX, PER_LINUX32, UNAME26,
					    UNAME26 | PER_LINUX32 };
	for (size_t i = 0; i < COUNT(harmless); i++)
		put_condition(push_rule(rules, true, "personality"), 0, "SCMP_CMP_EQ", harmless[i]);
}

static bool holds(json *capabilities, const char *name)
{
	return name && json_find(capabilities, "", name);
}

json *syscalls_default_profile(json *capabilities, const char *architecture)
{
	const struct architecture *own = &(struct architecture){ architecture, "", "", 0 };
	for (size_t i = 0; i < COUNT(architectures); i++)
		own = text_equal(architectures[i].name, architecture) ? &architectures[i] : own;

	json *profile = json_new_object();
	json_put_str(profile, "defaultAction", "SCMP_ACT_ERRNO");
	json_put_int(profile, "defaultErrnoRet", ENOSYS);
	words_push(json_put_array(profile, "architectures"), own->abis);
	json *rules = json_put_array(profile, "syscalls");
	words_push(json_key(push_rule(rules, true, everyday_calls), "names"), own->calls);
	for (size_t i = 0; i < COUNT(guarded); i++) {
		const char *const *keys = guarded[i].capabilities;
		push_rule(rules, holds(capabilities, keys[0]) || holds(capabilities, keys[1]),
			  guarded[i].calls);
	}
	if (holds(capabilities, "CAP_SYS_ADMIN"))
		push_rule(rules, true, "clone clone3");
	else
		push_clone_without_namespaces(rules, own->clone_flags_at);
	push_sockets(rules);
	push_personalities(rules);
	return profile;
}
