#include "patcher/kinds.h"

#include <string.h>

#include "base/map.h"
#include "base/text.h"
#include "kube/rest_subject.h"
#include "proto/settings.h"

static struct map found_custom; /* a set of "<resource>.<group>" */

static char *kind_name(const char *path)
{
	struct rest_subject subject = rest_subject_of(path);
	return xasprintf("%s.%s", subject.resource, subject.group);
}

bool kinds_is_surely_built_in(const char *path)
{
	struct rest_subject subject = rest_subject_of(path);
	return !strchr(subject.group, '.');
}

enum patch_manner kinds_manner(const char *path)
{
	if (!settings.manager)
		return MANNER_NODE;
	auto_free char *name = kind_name(path);
	bool seems_built_in = kinds_is_surely_built_in(path) || text_ends(name, ".k8s.io");
	return seems_built_in && !map_get(&found_custom, name) ? MANNER_BUILT_IN : MANNER_CUSTOM;
}

void kinds_note_custom(const char *path)
{
	auto_free char *name = kind_name(path);
	map_put(&found_custom, name, &found_custom);
}
