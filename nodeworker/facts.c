#include "nodeworker/facts.h"

#include <arpa/inet.h>
#include <ifaddrs.h>
#include <net/if.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "base/disk.h"
#include "base/procfs.h"
#include "base/text.h"
#include "kube/amounts.h"
#include "kube/hugepages.h"
#include "kube/platform.h"
#include "nodeworker/pressure/signals.h"
#include "proto/settings.h"

/* The rest of the first line of a file that starts with prefix, to free; or NULL. */
static char *line_after(const char *path, const char *prefix)
{
	auto_buf struct buf text = { 0 };
	struct err e;
	if (file_read(AT_FDCWD, path, 1 << 20, &text, &e) < 0)
		return NULL;
	char *rest = text.data;
	for (const char *line; (line = strsep(&rest, "\n"));)
		if (text_starts(line, prefix))
			return xstrdup(line + strlen(prefix));
	return NULL;
}

json *facts_capacity(void)
{
	json *capacity = json_new_object();
	json_put_format(capacity, "cpu", "%ld", sysconf(_SC_NPROCESSORS_ONLN));
	json_put_format(capacity, "memory", "%lldKi", (long long)procfs_memory(PROCFS, "MemTotal:") / 1024);
	json_put_format(capacity, "pods", "%lld", (long long)settings.max_pods);
	struct disk_usage disk;
	if (disk_usage_of(settings.root_dir, &disk) == 0)
		json_put_format(capacity, "ephemeral-storage", "%lldKi", (long long)disk.capacity / 1024);
	auto_json json *pools = hugepages_pools(HUGEPAGES_DIR);
	json_each(pools, pool)
		json_put_format(capacity, json_str(pool, "resource"), "%lld%s",
				(long long)json_int(pool, "bytes", 0) / 1024,
				json_int(pool, "bytes", 0) ? "Ki" : "");
	return capacity;
}

static int64_t unreserved(json *capacity, const char *resource, enum signal signal)
{
	int64_t whole = amounts_in(capacity, resource);
	int64_t floor = signal < SIGNAL_COUNT ? threshold_amount(signals_threshold(signal, false), whole) : 0;
	return MAX(whole - amounts_sum(settings_reserved(resource), floor), 0);
}

json *facts_allocatable(json *capacity)
{
	json *allocatable = json_copy(capacity);
	int64_t bytes = unreserved(capacity, "memory", SIGNAL_MEMORY);
	json_each_key(capacity, resource)
		bytes -= text_starts(resource.key, "hugepages-") ? amounts_in(capacity, resource.key) : 0;
	json_put_format(allocatable, "memory", "%lldKi", bytes > 0 ? (long long)bytes / 1024 : 0);
	if (settings_reserved("cpu"))
		json_put_format(allocatable, "cpu", "%lldm",
				(long long)unreserved(capacity, "cpu", SIGNAL_COUNT));
	if (json_key(capacity, "ephemeral-storage"))
		json_put_format(allocatable, "ephemeral-storage", "%lldKi",
				(long long)unreserved(capacity, "ephemeral-storage", SIGNAL_NODEFS) / 1024);
	return allocatable;
}

static void put_first_line(json *info, const char *key, const char *path)
{
	auto_free char *line = file_first_line(path);
	json_put_str(info, key, line ? line : "");
}

json *facts_node_info(void)
{
	json *info = json_new_object();
	struct utsname system;
	uname(&system);
	auto_free char *name = line_after("/etc/os-release", "PRETTY_NAME=");
	const char *bare = name ? name + strspn(name, "\"'") : "Linux";
	json_put(info, "osImage", json_new_bytes(bare, strcspn(bare, "\"'")));
	put_first_line(info, "machineID", "/etc/machine-id");
	put_first_line(info, "systemUUID", "/sys/class/dmi/id/product_uuid");
	put_first_line(info, "bootID", PROCFS_BOOT_ID);
	json_put_str(info, "kernelVersion", system.release);
	json_put_str(info, "operatingSystem", "linux");
	json_put_str(info, "architecture", PLATFORM_ARCH);
	json_put_str(info, "containerRuntimeVersion", "podvisor://" PODVISOR_VERSION);
	/* Controllers parse this, so it starts with the release of Kubernetes that we follow. */
	json_put_str(info, "kubeletVersion", "v1.34.0-podvisor." PODVISOR_VERSION);
	return info;
}

/* Both routing tables have a row per route, in which a default route's destination and mask are zero. */
static bool has_default_route(const char *interface, int family)
{
	auto_buf struct buf table = { 0 };
	struct err e;
	if (file_read(AT_FDCWD, family == AF_INET ? "/proc/net/route" : "/proc/net/ipv6_route", 64 << 20,
		      &table, &e) < 0)
		return false;
	char *rest = table.data;
	for (const char *row; (row = strsep(&rest, "\n"));) {
		char name[IF_NAMESIZE + 1], destination[33], mask[33];
		int fields = family == AF_INET ? sscanf(row, "%16s %32s %*s %*s %*s %*s %*s %32s", name,
							destination, mask)
					       : sscanf(row, "%32s %32s %*s %*s %*s %*s %*s %*s %*s %16s",
							destination, mask, name);
		if (fields == 3 && text_equal(name, interface) && !destination[strspn(destination, "0")] &&
		    !mask[strspn(mask, "0")])
			return true;
	}
	return false;
}

/* The address as text, if it is of that family and others could reach it. */
static bool global_address(const struct ifaddrs *entry, int family, char text[INET6_ADDRSTRLEN])
{
	if (!entry->ifa_addr || entry->ifa_addr->sa_family != family || entry->ifa_flags & IFF_LOOPBACK ||
	    !(entry->ifa_flags & IFF_UP))
		return false;
	const void *address = family == AF_INET
				      ? (void *)&((struct sockaddr_in *)entry->ifa_addr)->sin_addr
				      : (void *)&((struct sockaddr_in6 *)entry->ifa_addr)->sin6_addr;
	inet_ntop(family, address, text, INET6_ADDRSTRLEN);
	return !text_starts(text, "169.254.") && !text_starts(text, "fe80:");
}

json *facts_addresses(void)
{
	json *found = json_new_array();
	json_each(settings.node_ips, ip)
		if (!json_str_is(ip, "", "::") && !json_str_is(ip, "", "0.0.0.0"))
			json_push(found, json_object_get(ip));
	if (json_count(found))
		return found;
	bool prefers_ipv6 = json_str_is(json_item(settings.node_ips, 0), "", "::");
	struct ifaddrs *all = NULL;
	if (getifaddrs(&all) < 0)
		return found;
	/* The preferred family before the other; and on a network without a gateway, any interface. */
	for (int pass = 0; pass < 4; pass++) {
		int family = pass % 2 != prefers_ipv6 ? AF_INET6 : AF_INET;
		char text[INET6_ADDRSTRLEN];
		for (const struct ifaddrs *entry = all; entry && !json_count(found); entry = entry->ifa_next)
			if (global_address(entry, family, text) &&
			    (pass >= 2 || has_default_route(entry->ifa_name, family)))
				json_push_str(found, text);
	}
	freeifaddrs(all);
	return found;
}
