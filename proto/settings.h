/*
 * settings.h - the node's settings, as every process sees them
 *
 * The supervisor alone reads flags and the configuration file. It checks them,
 * fills in every default and writes the result to <run dir>/settings.json,
 * where the other programs find it. Paths are absolute.
 */
#pragma once

#include "base/json.h"

#define SETTINGS_VERSION 1
#define SETTINGS_PRINT_FLAG "--print-settings" /* before podvisor's other flags; for podvisorctl */
#define DEFAULT_RUN_DIR "/run/podvisor"
#define DEFAULT_STATE_DIR "/var/lib/podvisor"

/* clang-format off */
#define SETTINGS(X) \
	X(JSON, manager)             /* NULL on a node; else see charter.h */ \
	X(TEXT, kubeconfig)          /* empty: standalone, without an API server */ \
	X(TEXT, bootstrap_kubeconfig) /* may be empty */ \
	X(FLAG, rotate_client)       /* its certificate */ \
	X(FLAG, request_serving)     /* likewise */ \
	X(TEXT, static_pod_path)     /* may be empty */ \
	X(TEXT, node_name) \
	X(JSON, node_ips)            /* at most one of each family, the primary first; none or "::": find one */ \
	X(JSON, node_labels)         /* an object */ \
	X(JSON, node_taints)         /* as in a Node's spec */ \
	X(TEXT, provider_id)         /* may be empty */ \
	X(FLAG, register_node) \
	X(NUMBER, max_pods) \
	X(FLAG, enable_server) \
	X(FLAG, enable_debugging) \
	X(TEXT, address)             /* "0.0.0.0" and "::" both mean every address of either family */ \
	X(NUMBER, port) \
	X(TEXT, healthz_address) \
	X(NUMBER, healthz_port)      /* 0: none */ \
	X(TEXT, tls_cert_file)       /* empty, with the next: a self-signed one in cert_dir */ \
	X(TEXT, tls_key_file) \
	X(TEXT, cert_dir)            /* empty: <root_dir>/pki */ \
	X(NUMBER, tls_min_version)   /* 2 or 3, after "1." */ \
	X(JSON, tls_cipher_suites)   /* IANA's names */ \
	X(TEXT, client_ca_file)      /* may be empty */ \
	X(FLAG, anonymous_auth) \
	X(FLAG, token_webhook) \
	X(FLAG, always_allow)        /* else callers are authorized by SubjectAccessReview */ \
	X(NUMBER, token_ttl_ms) \
	X(NUMBER, allowed_ttl_ms) \
	X(NUMBER, denied_ttl_ms) \
	X(NUMBER, stream_idle_ms)    /* 0: no limit */ \
	X(NUMBER, log_max_bytes)     /* of a container's log file */ \
	X(NUMBER, log_max_files) \
	X(NUMBER, lease_seconds) \
	X(NUMBER, node_report_ms)    /* how often an unchanged node status is sent */ \
	X(NUMBER, api_qps)           /* 0: no limit */ \
	X(NUMBER, api_burst) \
	X(NUMBER, watch_silence_ms)  /* the longest that a dead connection goes unnoticed */ \
	X(NUMBER, restart_cap_ms)    /* the longest CrashLoopBackOff */ \
	X(JSON, cluster_dns)         /* addresses */ \
	X(TEXT, cluster_domain)      /* may be empty */ \
	X(TEXT, resolv_conf)         /* may be empty */ \
	X(TEXT, root_dir) \
	X(TEXT, state_dir) \
	X(TEXT, run_dir) \
	X(TEXT, pod_logs_dir) \
	X(TEXT, container_logs_dir) \
	X(TEXT, cni_conf_dir) \
	X(TEXT, cni_bin_dirs)        /* separated by colons */ \
	X(TEXT, oci_runtime) \
	X(JSON, providers)           /* see providers.h */ \
	X(TEXT, cgroup_root)         /* the cgroup that holds kubepods: "/" or "/a/b" */ \
	X(TEXT, cgroup_driver)       /* as configured; see layout.h */ \
	X(NUMBER, oom_score)         /* of our own processes */ \
	X(JSON, kube_reserved)       /* these two: {resource: quantity} */ \
	X(JSON, system_reserved) \
	X(JSON, enforce_allocatable) /* words; only "pods" counts */ \
	X(JSON, eviction_hard)       /* these three: {signal: amount}, as in kube/threshold.h */ \
	X(JSON, eviction_soft) \
	X(JSON, eviction_reclaim) \
	X(JSON, eviction_soft_grace) /* {signal: ms} */ \
	X(FLAG, eviction_merges_defaults) \
	X(NUMBER, eviction_grace_s)  /* the most that a soft threshold gives a pod; below 0: its own */ \
	X(NUMBER, pressure_linger_ms) \
	X(FLAG, isolates_storage)    /* limits on ephemeral storage are enforced */ \
	X(NUMBER, shutdown_ms) \
	X(NUMBER, shutdown_critical_ms) \
	X(JSON, shutdown_groups)     /* [{priority, shutdownGracePeriodSeconds}] */ \
	X(NUMBER, pod_pids_limit)    /* 0 or less: no limit */ \
	X(JSON, allowed_unsafe_sysctls) /* names with dots, or prefixes that end in "*" */ \
	X(FLAG, seccomp_default) \
	X(NUMBER, image_gc_high_percent) /* 100: never */ \
	X(NUMBER, image_gc_low_percent) \
	X(NUMBER, image_min_age_ms) \
	X(NUMBER, image_max_age_ms)  /* 0: no limit */ \
	X(JSON, registry_mirrors)    /* { "host[:port]": [URL without a final slash] }; the Hub is docker.io */ \
	X(JSON, insecure_registries) /* ["host[:port]"], in lower case */ \
	X(TEXT, registry_certs_dir) \
	X(NUMBER, hang_timeout_ms)   /* the longest that a hung process goes unnoticed */ \
	X(NUMBER, stop_timeout_ms)   /* how long SIGTERM waits for deletions and statuses */ \
	X(FLAG, offline_start) \
	X(FLAG, keep_secrets) \
	X(NUMBER, log_format)        /* an enum log_format */ \
	X(NUMBER, log_level)         /* an enum log_level */
/* clang-format on */

typedef const char *setting_TEXT;
typedef json *setting_JSON;
typedef bool setting_FLAG;
typedef int64_t setting_NUMBER;

struct settings {
#define X(type, name) setting_##type name;
	SETTINGS(X)
#undef X
};

extern struct settings settings;

/* A new object, as it is saved. */
json *settings_as_json(void);

/* Writes nothing if the file is as it should be. */
int settings_save(struct err *e);
int settings_load(const char *run_dir, struct err *e);

/* Whether the node runs without an API server. */
bool settings_standalone(void);
#define SETTINGS_NO_SERVER "this node runs standalone, without an API server"

/* A file in the directory of certificates, to free. */
char *settings_cert_path(const char *name);

/* What kubeReserved and systemReserved keep from pods, in the units of kube/amounts.h. */
int64_t settings_reserved(const char *resource);
bool settings_confine_pods(void); /* to what that leaves */

void settings_configure_log(void);

/* Set every field from an object with the fields' names as keys, and take the object over. */
void settings_adopt(json *values);
