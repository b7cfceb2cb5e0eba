#include "gateway/usage/stats.h"

#include <sys/param.h>
#include <sys/stat.h>

#include "base/procfs.h"
#include "base/text.h"
#include "podvisor/clock.h"
#include "proto/layout.h"
#include "proto/settings.h"

#define DEFAULT_INTERFACE "eth0"

static void put_known(json *object, const char *key, int64_t number)
{
	if (number >= 0)
		json_put_int(object, key, number);
}

static json *put_timed(json *parent, const char *key, int64_t wall_s)
{
	json *object = json_put_object(parent, key);
	json_put_time(object, "time", wall_s);
	return object;
}

static void put_start(json *object, int64_t wall_s)
{
	json_put_str_or_null(object, "startTime",
			     wall_s > 0 ? clock_format(wall_s * NS_PER_SECOND, 0).text : NULL);
}

static void put_gauge(json *object, const struct gauge *g)
{
	json *cpu = put_timed(object, "cpu", g->wall_ms / 1000);
	put_known(cpu, "usageNanoCores", g->nano_cores);
	put_known(cpu, "usageCoreNanoSeconds", g->cpu_ns);
	const struct cgroupfs_memory *m = &g->memory;
	if (m->usage < 0)
		return;
	json *memory = put_timed(object, "memory", g->wall_ms / 1000);
	put_known(memory, "availableBytes", m->limit < 0 ? -1 : MAX(m->limit - m->working_set, 0));
	put_known(memory, "usageBytes", m->usage);
	put_known(memory, "workingSetBytes", m->working_set);
	put_known(memory, "rssBytes", m->rss);
	put_known(memory, "pageFaults", m->faults);
	put_known(memory, "majorPageFaults", m->major_faults);
}

static json *fs_stats(const struct disk_usage *usage)
{
	json *fs = json_new_object();
	json_put_time(fs, "time", usage->wall_s);
	put_known(fs, "availableBytes", usage->available);
	put_known(fs, "capacityBytes", usage->capacity);
	put_known(fs, "usedBytes", usage->used);
	put_known(fs, "inodesFree", usage->inodes_free);
	put_known(fs, "inodes", usage->inodes);
	put_known(fs, "inodesUsed", usage->inodes_used);
	return fs;
}

static void put_fs(json *object, const char *key, const struct disk_usage *usage)
{
	if (usage)
		json_put(object, key, fs_stats(usage));
}

/* Networks. */

static json *network_of(const char *process, bool is_host)
{
	auto_free char *path = xasprintf(PROCFS "/%s/net/dev", process);
	auto_json json *all = procfs_interfaces(path);
	if (!all)
		return NULL;
	json *network = json_new_object();
	json_put_time(network, "time", clock_wall_s());
	json_put_str(network, "name", "");
	json_each_key(json_find(all, "name", DEFAULT_INTERFACE), entry)
		json_share(network, entry.key, entry.value);
	json_each(all, interface) {
		const char *name = json_str(interface, "name");
		if (!text_equal(name, "lo") && !(is_host && text_starts(name, "veth")))
			json_push(json_put_array(network, "interfaces"), json_object_get(interface));
	}
	return network;
}

json *stats_host_network(void)
{
	return network_of("self", true);
}

/* A pid is only as new as the worker's last report, so the process must prove to be in the namespace. */
static json *pod_network(const struct gauged_pod *pod, const char *namespace)
{
	struct stat wanted, found;
	if (stat(namespace, &wanted) < 0)
		return NULL;
	for (size_t i = 0; i < pod->count; i++) {
		auto_free char *pid = xasprintf("%lld", (long long)pod->containers[i].pid);
		auto_free char *path = xasprintf(PROCFS "/%s/ns/net", pid);
		if (stat(path, &found) == 0 && found.st_dev == wanted.st_dev && found.st_ino == wanted.st_ino)
			return network_of(pid, false);
	}
	return NULL;
}

/* The node. */

void stats_survey_node(struct survey *survey)
{
	auto_free char *images = layout_image_store(settings.state_dir);
	survey_add(survey, images);
}

static void put_node_disks(json *node, const struct survey *survey)
{
	struct disk_usage whole;
	/* The first is made with the first pod. */
	if (disk_usage_of(settings.root_dir, &whole) == 0 || disk_usage_of(settings.state_dir, &whole) == 0)
		put_fs(node, "fs", &whole);

	auto_free char *images = layout_image_store(settings.state_dir);
	const struct disk_usage *usage = survey_result(survey, images);
	if (!usage && disk_usage_of(settings.state_dir, &whole) == 0) {
		whole.used = whole.inodes_used = -1;
		usage = &whole;
	}
	json *runtime = json_put_object(node, "runtime");
	put_fs(runtime, "imageFs", usage);
	put_fs(runtime, "containerFs", usage);
}

json *stats_node(const struct survey *survey, json *host_network)
{
	json *node = json_new_object();
	int64_t boot_s = procfs_number(PROCFS, "stat", "btime");
	json_put_str(node, "nodeName", settings.node_name);
	put_start(node, boot_s);
	struct gauged_node gauged = gauge_node();
	put_gauge(node, &gauged.whole);
	if (gauged.pods.cpu_ns >= 0) {
		json *pods = json_push(json_put_array(node, "systemContainers"), json_new_object());
		json_put_str(pods, "name", "pods");
		put_start(pods, boot_s);
		put_gauge(pods, &gauged.pods);
	}
	if (!survey)
		return node;
	json_share(node, "network", host_network);
	put_node_disks(node, survey);
	struct procfs_tasks tasks = procfs_tasks(PROCFS);
	json *rlimit = put_timed(node, "rlimit", clock_wall_s());
	put_known(rlimit, "maxpid", tasks.most);
	put_known(rlimit, "curproc", tasks.count);
	return node;
}

/* Pods. */

static const char *log_dir(const struct gauged_pod *pod)
{
	return json_str_or(pod->sighting, "detail.logDirectory", "");
}

static char *container_log_dir(const struct gauged_pod *pod, const struct gauged_container *c)
{
	return *log_dir(pod) ? xasprintf("%s/%s", log_dir(pod), c->name) : xstrdup("");
}

/* NULL unless the volume is the pod's own: a hostPath may be the whole machine. */
static const char *volume_path(json *volume)
{
	static const char *const own[] = {
		"emptyDir", "configMap", "secret", "projected", "downwardAPI", NULL
	};
	return text_is_one_of(json_str_or(volume, "kind", ""), own) ? json_str(volume, "path") : NULL;
}

static bool is_on_disk(const struct gauged_pod *pod, const char *name)
{
	json *volume = json_find(json_at(pod->sighting, "pod.spec.volumes"), "name", name);
	return json_key(volume, "configMap") ||
	       (json_key(volume, "emptyDir") && !json_str_or(volume, "emptyDir.medium", NULL));
}

void stats_survey_pod(struct survey *survey, const struct gauged_pod *pod)
{
	survey_add(survey, log_dir(pod));
	for (const struct gauged_container *c = pod->containers; c < pod->containers + pod->count; c++) {
		auto_free char *scratch = layout_scratch_dir(pod->uid, c->id),
			       *logs = container_log_dir(pod, c);
		survey_add(survey, scratch);
		survey_add(survey, logs);
	}
	json_each(json_at(pod->sighting, "detail.volumes"), volume)
		if (volume_path(volume))
			survey_add(survey, volume_path(volume));
}

static void add_up(struct disk_usage *sum, const struct disk_usage *part)
{
	sum->used += part ? part->used : 0;
	sum->inodes_used += part ? part->inodes_used : 0;
}

static void put_pod_disks(json *stats, const struct gauged_pod *pod, const struct survey *survey)
{
	struct disk_usage sum = { 0 };
	bool has_disk = disk_usage_of(settings.root_dir, &sum) == 0;
	sum.used = sum.inodes_used = 0;
	add_up(&sum, survey_result(survey, log_dir(pod)));
	for (size_t i = 0; i < pod->count; i++) {
		const struct gauged_container *c = &pod->containers[i];
		json *container = json_item(json_key(stats, "containers"), i);
		auto_free char *scratch = layout_scratch_dir(pod->uid, c->id),
			       *logs = container_log_dir(pod, c);
		put_fs(container, "rootfs", survey_result(survey, scratch));
		put_fs(container, "logs", survey_result(survey, logs));
		add_up(&sum, survey_result(survey, scratch));
	}
	json_each(json_at(pod->sighting, "detail.volumes"), volume) {
		const char *name = json_str_or(volume, "name", "");
		const struct disk_usage *usage =
			volume_path(volume) ? survey_result(survey, volume_path(volume)) : NULL;
		if (usage)
			json_put_str(json_push(json_put_array(stats, "volume"), fs_stats(usage)), "name",
				     name);
		add_up(&sum, is_on_disk(pod, name) ? usage : NULL);
	}
	put_fs(stats, "ephemeral-storage", has_disk ? &sum : NULL);
}

json *stats_pod(const struct gauged_pod *pod, const struct survey *survey, json *host_network)
{
	json *stats = json_new_object(), *ref = json_put_object(stats, "podRef");
	json_put_str(ref, "name", pod->name);
	json_put_str(ref, "namespace", pod->namespace);
	json_put_str(ref, "uid", pod->uid);
	put_start(stats, clock_parse(json_str(pod->sighting, "pod.status.startTime")));
	int64_t processes = 0;
	for (const struct gauged_container *c = pod->containers; c < pod->containers + pod->count; c++) {
		json *container = json_push(json_put_array(stats, "containers"), json_new_object());
		json_put_str(container, "name", c->name);
		put_start(container, c->started_s);
		put_gauge(container, &c->gauge);
		int64_t own = survey ? cgroupfs_processes(cgroupfs_own(), c->group) : 0;
		processes += MAX(own, 0);
	}
	put_gauge(stats, &pod->gauge);
	if (!survey)
		return stats;
	const char *namespace = json_str(pod->sighting, "detail.networkNamespace");
	auto_json json *network = namespace ? pod_network(pod, namespace) : json_object_get(host_network);
	json_share(stats, "network", network);
	put_pod_disks(stats, pod, survey);
	json_put_int(json_put_object(stats, "process_stats"), "process_count", processes);
	return stats;
}
