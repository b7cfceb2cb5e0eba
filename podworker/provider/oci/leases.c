#include "podworker/provider/oci/leases.h"

#include <arpa/inet.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/log.h"
#include "base/text.h"

#define DEFAULT_DATA_DIR "/var/lib/cni/networks"

static bool is_empty_lease(int dirfd, const char *name)
{
	struct in6_addr binary;
	struct stat st;
	return (inet_pton(AF_INET, name, &binary) == 1 || inet_pton(AF_INET6, name, &binary) == 1) &&
	       fstatat(dirfd, name, &st, AT_SYMLINK_NOFOLLOW) == 0 && S_ISREG(st.st_mode) && !st.st_size;
}

void leases_remove_empty(const char *network, json *plugin)
{
	if (!json_str_is(plugin, "ipam.type", "host-local") || !text_is_name(network))
		return;
	auto_free char *path =
		xasprintf("%s/%s", json_str_or(plugin, "ipam.dataDir", DEFAULT_DATA_DIR), network);
	auto_dir DIR *dir = opendir(path);
	auto_close int lock = dir ? openat(dirfd(dir), "lock", O_RDONLY | O_CLOEXEC) : -1;
	/* host-local fills a lease before it lets go of this lock. */
	if (lock < 0 || TEMP_FAILURE_RETRY(flock(lock, LOCK_EX)) < 0)
		return;
	struct err e;
	for (const char *name; (name = file_next_name(dir));)
		if (is_empty_lease(dirfd(dir), name) && file_remove_tree(dirfd(dir), name, &e) == 0)
			log_info("released the address %s, whose lease was empty", name);
}
