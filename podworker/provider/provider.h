/*
 * provider.h - the part of a podworker that knows how a container runs
 *
 * The pod's state machine, its volumes, logs and status are the same for every
 * provider. A pod picks one by runtimeClassName.
 *
 * The first six functions run in jobs: they may block, may be killed half way,
 * and must be safe to run again. Removing what does not exist is success, and
 * must work with a pod that has nothing but its UID. The others run in the
 * worker, and must be quick.
 */
#pragma once

#include "base/json.h"

/* One instance of a container, to prepare. */
struct launch {
	json *pod, *container;
	json *process; /* {env, command, args}, resolved; see env.h */
	json *image;   /* see IMAGE in proto/image.h */
	json *mounts;  /* see provider_add_mount() */
	const char *id, *dir, *hostname;
	const char *target; /* the id of the instance whose PID namespace it joins, or NULL */

	/* For the provider to add to. */
	json *command; /* what the keeper runs; see proto/keeper.h */
	json *facts;   /* stopSignal, user, unenforced; see jobs.h */
};

/* A pod's sandbox, to make. */
struct sandbox_order {
	json *pod;
	json *node; /* the body of NODE_INFO, or NULL */
	const char *hostname;

	/* For the provider to add to. */
	json *ips;      /* one of each family at most */
	json *warnings; /* see provider_warn() */
};

/* A command for a console, to start. */
struct exec_order {
	const char *id;
	json *command;
	const int *streams;    /* its input, output and errors, each -1 for none */
	int *terminal;         /* unless NULL, it gets a terminal instead, whose master is put here */
	int64_t width, height; /* of that; 0 if unknown */
};

struct provider {
	const char *name;

	/* Make what the pod's containers share. */
	int (*sandbox_up)(const struct sandbox_order *order, struct err *e);
	/* Kill what still runs, and undo all, also of an earlier boot. */
	int (*sandbox_down)(json *pod, bool for_good, struct err *e); /* else sandbox_up follows */

	int (*prepare)(const struct launch *launch, struct err *e);
	/* Kill what is left of an instance and undo prepare(). Its directory is removed afterwards. */
	int (*remove)(json *pod, const char *id, struct err *e);
	/*
	 * Start a command in an instance, as an orphan, and return its pid. `dir` is for scratch files.
	 * Its output goes to the descriptor, and so may more about a failure.
	 */
	pid_t (*exec)(const char *id, json *command, const char *dir, int output_fd, struct err *e);
	/* The same for a console. Any number may start at once, and all about a failure is in e. */
	pid_t (*exec_streams)(const struct exec_order *order, struct err *e);

	/* Whether a sandbox that was made still stands. If it falls, its containers end. */
	bool (*sandbox_is_up)(json *pod);
	/* Put "cgroup" and "networkNamespace" into a Detail (proto/control.h). */
	void (*describe)(json *pod, bool has_sandbox, json *detail);
	/* Why the keeper's command failed, to free; or NULL. */
	char *(*start_error)(const char *id);
	bool (*was_oom_killed)(json *pod, const char *id);
	/* Kill what an instance's first process has left behind, without waiting for it. */
	void (*kill_remains)(json *pod, const char *id);
};

/* NULL names the default. Returns NULL if there is no such provider. */
const struct provider *provider_named(const char *name);

/* The pod's, or the default if it names none that exists: such a pod never starts, but must be cleaned up. */
const struct provider *provider_of(json *pod);

/*
 * Add {source, target, readOnly} to a launch's mounts and return it; NULL if something
 * is mounted there already. The caller may add `propagation` ("rprivate", "rslave" or
 * "rshared"), and the flag `recursiveReadOnly` if mount_has_recursive_read_only().
 */
json *provider_add_mount(json *mounts, const char *source, const char *target, bool read_only);

/* Add {reason, message} to a job's warnings, which the worker makes Events of. */
void provider_warn(json *warnings, const char *reason, const char *format, ...) PRINTF(3, 4);
