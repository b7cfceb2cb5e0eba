#include "supervisor/pods.h"

#include "proto/settings.h"
#include "proto/static_pods.h"

static bool is_mirror(json *metadata)
{
	return static_mirrored_uid(metadata);
}

const struct controller *pods_controller(void)
{
	static struct controller pods = { .role = "podworker",
					  .plural = "pods",
					  .local_query = STATIC_QUERY,
					  .is_local = static_is_uid,
					  .is_mirror = is_mirror };
	if (!pods.query && !settings_standalone())
		pods.query = feed_query("/api/v1/pods", "spec.nodeName", settings.node_name);
	return &pods;
}
