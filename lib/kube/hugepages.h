/*
 * hugepages.h - the machine's pools of huge pages
 */
#pragma once

#include "base/json.h"

#define HUGEPAGES_DIR "/sys/kernel/mm/hugepages"

/*
 * A new array with one entry for each page size in `dir`: {resource: "hugepages-2Mi",
 * size: "2MB" as cgroups spell it, bytes: of the whole pool}.
 */
json *hugepages_pools(const char *dir);
