/*
 * provider.h - how a node runs a pod's containers
 *
 * A pod's state machine, volumes, environment, logs, probes, restarts and status
 * are the same for every provider. A provider does the rest: it makes a sandbox,
 * which a pod's containers share, and an instance for each start of a container.
 *
 * One of your own is a shared object, NAME.so, that defines `podvisor_provider`.
 * The node's `providers` setting lists it, and a pod gets it through a RuntimeClass
 * whose handler is NAME. The choice holds for the pod's life.
 *
 * Each call may come in a new process: keep nothing in variables. What is marked
 * "job" may block, may be killed at any point, and must be safe to run again.
 * What is marked "worker" must be quick. Removing what does not exist is success,
 * and must work with a `pod` that has nothing but its UID. Arguments are borrowed.
 *
 * A provider may call what this header, clock.h, err.h, json.h, log.h and mem.h
 * declare, json-c's json_object_*(), job_set_limit() and, for the pod at hand,
 * op_uid(), op_run_dir() and op_state_dir(). The podworker has them all: link to
 * neither libpodvisor nor json-c. A provider must not use standard output, by
 * which a job answers. docs/providers.md is the guide.
 */
#pragma once

#include <sys/types.h>

#include <podvisor/operator.h>

/* Later versions add members at the ends of these structs, and still load providers of earlier ones. */
#define PROVIDER_VERSION 2

/* The node, to set up. */
struct provider_node {
	const char *name;

	/* For the provider to add to. */
	json *labels;   /* of the Node; those that --node-labels could give */
	json *capacity; /* extended resources, such as {"example.com/slots": "4"} */
};

/* A pod's sandbox, to make. */
struct provider_sandbox {
	json *pod;
	json *node; /* {ips, allocatable, podCIDRs?}, or NULL */
	const char *hostname;

	/* For the provider to add to. */
	json *ips;      /* one of each family at most; none on the host's network */
	json *warnings; /* see provider_warn() */
};

/* One instance of a container, to prepare. */
struct provider_launch {
	json *pod, *container;
	json *process; /* {env: {NAME: value}, command, args}, with all references resolved */
	/* {name, id}, and with PROVIDER_IMAGES {config, layerRoot, layers}: directories, the lowest first. */
	json *image;
	json *mounts; /* see provider_add_mount() */
	const char *id;
	const char *dir; /* the instance's own, which goes with it */
	const char *hostname;
	const char *target; /* the id of the instance whose PID namespace it joins, or NULL */

	/* For the provider to add to. */

	/*
	 * The words of what starts it, a path first. The pod's keeper runs that once, with the container's
	 * streams and an environment of PATH alone. It must leave the container running as an orphan, write
	 * its pid to <dir>/pid, and exit with 0. With container.tty, the word "{console socket}" becomes the
	 * path of a Unix socket, to which it must send the master of the container's terminal.
	 */
	json *command;
	json *facts; /* imageID, stopSignal (a number), user (as in a status), unenforced (names of limits) */
	json *warnings; /* see provider_warn() */

	/*
	 * Since version 2: what device plugins grant it beyond variables and mounts; each may be NULL.
	 * [{hostPath, containerPath, permissions}], and annotations for an OCI runtime.
	 */
	json *devices, *annotations;
};

/* A further command in an instance: of a probe, a hook or kubectl exec. Any number may start at once. */
struct provider_exec {
	json *pod;
	const char *id, *dir; /* of the instance */
	json *command;
	const int *streams;    /* its input, output and errors, each -1 for none */
	int *terminal;         /* unless NULL, it gets a terminal instead, whose master is put here */
	int64_t width, height; /* of that; 0 if unknown */
	/* A probe or hook has a directory for scratch files, and its output may tell more about a failure. */
	const char *scratch;
};

/*
 * What a provider makes of the fields in one part of a pod: "spec", "container", "securityContext" (a
 * pod's or a container's), "resources", "limits", "volume" or "volumeMount". Each list is of words between
 * spaces, or NULL. A field that neither the provider nor its base names is honoured if podvisor alone sees
 * to it. Any other is refused if it concerns security or data, as all of a securityContext does, and else
 * ignored.
 */
struct provider_fields {
	const char *part;
	const char *honoured;
	const char *harmless; /* field=JSON: fine with that value */
	const char *ignored;  /* the pod gets an Event that names it */
	const char *refused;  /* and does not start */
};

enum {
	PROVIDER_IMAGES = 1,      /* a container's image is pulled; else its name is the provider's to read */
	PROVIDER_POD_NETWORK = 2, /* the sandbox waits for CNI; else every `pod` has spec.hostNetwork */
	PROVIDER_PLUGINS = 4,     /* its pods may have persistent and CSI volumes, and plugins' devices */
};

enum provider_scope {
	PROVIDER_SHARED, /* by all of the provider's pods on this node */
	PROVIDER_POD,    /* of the pod at hand, and gone with it; node_up() has none */
};

/* Set the members by name. */
struct provider {
	int version; /* PROVIDER_VERSION */
	const char *name;
	/* NULL, or "oci" or "process", which gives its flags, and every member that is left NULL. */
	const char *base;
	unsigned flags;

	/* Job: make what the pod's containers share. sandbox_down() has come before. */
	int (*sandbox_up)(const struct provider_sandbox *sandbox, struct err *e);
	/* Job: kill what runs, and undo all, also of an earlier boot. Unless for_good, an up follows. */
	int (*sandbox_down)(json *pod, bool for_good, struct err *e);
	/* Job: get an instance ready, and say how it starts. */
	int (*prepare)(const struct provider_launch *launch, struct err *e);
	/* Job: kill what is left of an instance, and undo prepare(). Its directory is removed afterwards. */
	int (*remove)(json *pod, const char *id, struct err *e);

	/* The rest is optional. */

	/*
	 * Job: check what the provider needs of the node, and tell of it. Runs whenever the node starts,
	 * perhaps beside running pods, and until it succeeds. Meanwhile the provider's pods get no sandbox.
	 */
	int (*node_up)(const struct provider_node *node, struct err *e);
	/* Job: start the command, as a child or an orphan, and return its pid. The caller reaps it. */
	pid_t (*exec)(const struct provider_exec *exec, struct err *e);

	/* Worker: pass on a stop signal, or SIGKILL after the grace. By default its first process gets it. */
	void (*signal)(json *pod, const char *id, pid_t pid, int signo);
	/* Worker: kill what an instance's first process has left behind, without waiting for it. */
	void (*kill_remains)(json *pod, const char *id);
	/* Worker: why the launch's command failed, to free; or NULL. */
	char *(*start_error)(const char *id);
	/* Worker. */
	bool (*was_oom_killed)(json *pod, const char *id);
	/* Worker: whether a sandbox that was made in this boot still stands. If not, its containers end. */
	bool (*sandbox_is_up)(json *pod);
	/*
	 * Worker: while there is a sandbox, put "cgroup", a path from the root of a hierarchy that holds one
	 * for each instance id, for usage statistics; and "networkNamespace", a file, for port-forward.
	 */
	void (*describe)(json *pod, json *detail);

	const struct provider_fields *fields; /* ends with one that has no part */
	/*
	 * Worker: for what depends on values. Called for the pod with container NULL, and for each container.
	 * Push the paths of fields, from the pod's spec or from the container, on either array.
	 */
	void (*check)(json *pod, json *container, json *ignored, json *refused);

	/*
	 * Worker: an absolute path, to free, in which each pod gets a directory, named by its UID, for its
	 * volumes. Asked once for each pod. By default it is <root_dir>/pods, as with kubelet.
	 */
	char *(*volume_root)(const char *root_dir);

	/* Saved with its state. State of a later version is refused, and of an earlier one passed to this. */
	int state_version;
	void (*upgrade_state)(enum provider_scope scope, json *state, int from);

	/*
	 * Since version 2. Job: put the pod's requests and limits in force, and those of each {id, container}
	 * that runs. Without it, a resize is Infeasible.
	 */
	int (*resize)(json *pod, json *instances, struct err *e);
};

/* What a shared object defines. */
extern const struct provider podvisor_provider;

/* The provider's base, for a member to call. Its optional members may be NULL. */
const struct provider *provider_base(const struct provider *provider);

/*
 * State is a JSON object of 1 MiB at most, empty at first, that survives a power loss. Reading never
 * waits, and returns a new value, or NULL with the cause in e.
 */
json *provider_read(const struct provider *provider, enum provider_scope scope, struct err *e);

/*
 * In a job: have `change` edit the state while no other process can, and save all of that, or, if it
 * returns -errno, none. Within a change of PROVIDER_SHARED one of PROVIDER_POD may be made, and no other.
 */
int provider_update(const struct provider *provider, enum provider_scope scope,
		    int (*change)(json *state, void *arg, struct err *e), void *arg, struct err *e);

/*
 * Add {source, target, readOnly} to a launch's mounts and return it; NULL if something is mounted there
 * already. A mount may also have `propagation` ("rprivate", "rslave" or "rshared"), `recursiveReadOnly`, and
 * `restrictions`: those of "nosuid nodev noexec" that its source has and that it must keep.
 */
json *provider_add_mount(json *mounts, const char *source, const char *target, bool read_only);

/* Add to a job's warnings, which become Events of the pod. */
void provider_warn(json *warnings, const char *reason, const char *format, ...) PRINTF(3, 4);
