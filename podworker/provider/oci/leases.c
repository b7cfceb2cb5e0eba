#include "podworker/provider/oci/leases.h"

#include <arpa/inet.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/log.h"
#include "base/text.h"

#define DEFAULT_DATA_DIR "/var/lib/cni/networks"
#define LEASE_MAX 4096

/* -1 if that is no lease. */
static off_t lease_size(int dirfd, const char *name)
{
	struct in6_addr binary;
	struct stat st;
	bool is_lease = (inet_pton(AF_INET, name, &binary) == 1 || inet_pton(AF_INET6, name, &binary) == 1) &&
			fstatat(dirfd, name, &st, AT_SYMLINK_NOFOLLOW) == 0 && S_ISREG(st.st_mode);
	return is_lease ? st.st_size : -1;
}

static DIR *open_leases(const char *network, json *plugin)
{
	if (!json_str_is(plugin, "ipam.type", "host-local") || !text_is_name(network))
		return NULL;
	auto_free char *path =
		xasprintf("%s/%s", json_str_or(plugin, "ipam.dataDir", DEFAULT_DATA_DIR), network);
	return opendir(path);
}

/* host-local fills a lease before it lets go of this lock. Returns a descriptor, or -1. */
static int lock_leases(DIR *dir)
{
	auto_close int lock = dir ? openat(dirfd(dir), "lock", O_RDONLY | O_CLOEXEC) : -1;
	return lock < 0 || TEMP_FAILURE_RETRY(flock(lock, LOCK_EX)) < 0 ? -1 : TAKE_FD(lock);
}

static char *address_of(json *ip)
{
	const char *cidr = json_str_or(ip, "address", "");
	return xstrndup(cidr, strcspn(cidr, "/"));
}

bool leases_are_intact(const char *network, json *plugin, json *result)
{
	auto_dir DIR *dir = open_leases(network, plugin);
	json_each(json_key(result, "ips"), ip) {
		auto_free char *address = address_of(ip);
		if (!dir || lease_size(dirfd(dir), address) <= 0)
			return false;
	}
	return json_count(json_key(result, "ips"));
}

int leases_release(const char *network, json *plugin, json *result, const char *container, struct err *e)
{
	auto_dir DIR *dir = open_leases(network, plugin);
	auto_close int lock = lock_leases(dir);
	if (!dir || lock < 0)
		return err_msg(e, -EIO, "cannot lock the leases of network %s", network);
	json_each(json_key(result, "ips"), ip) {
		auto_free char *address = address_of(ip);
		auto_buf struct buf holder = { 0 };
		if (lease_size(dirfd(dir), address) < 0)
			continue;
		int r = file_read(dirfd(dir), address, LEASE_MAX, &holder, e);
		if (r == 0 && text_starts(buf_str(&holder), container))
			r = file_remove_tree(dirfd(dir), address, e);
		if (r < 0)
			return r;
	}
	return 0;
}

void leases_remove_empty(const char *network, json *plugin)
{
	auto_dir DIR *dir = open_leases(network, plugin);
	auto_close int lock = lock_leases(dir);
	if (!dir || lock < 0)
		return;
	struct err e;
	for (const char *name; (name = file_next_name(dir));)
		if (lease_size(dirfd(dir), name) == 0 && file_remove_tree(dirfd(dir), name, &e) == 0)
			log_info("released the address %s, whose lease was empty", name);
}
