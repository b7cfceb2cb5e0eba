#include "kube/hugepages.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"

static void push_pool(json *pools, int64_t page_kib, int64_t pages)
{
	const char *unit = "KMG";
	long long size = page_kib;
	for (; unit[1] && size % 1024 == 0; unit++)
		size /= 1024;
	json *pool = json_push(pools, json_new_object());
	json_put_format(pool, "resource", "hugepages-%lld%ci", size, *unit);
	json_put_format(pool, "size", "%lld%cB", size, *unit);
	json_put_int(pool, "bytes", pages * page_kib * 1024);
}

json *hugepages_pools(const char *dir)
{
	json *pools = json_new_array();
	auto_dir DIR *sizes = file_list(AT_FDCWD, dir);
	for (const char *name; sizes && (name = file_next_name(sizes));) {
		auto_free char *path = xasprintf("%s/%s/nr_hugepages", dir, name);
		auto_free char *pages = text_starts(name, "hugepages-") ? file_first_line(path) : NULL;
		if (pages)
			push_pool(pools, strtoll(strchr(name, '-') + 1, NULL, 10), strtoll(pages, NULL, 10));
	}
	return pools;
}
