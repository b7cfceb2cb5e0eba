#include "supervisor/pods.h"

#include "proto/inquiry.h"
#include "proto/layout.h"
#include "proto/settings.h"
#include "proto/static_pods.h"

static bool is_mirror(json *metadata)
{
	return static_mirrored_uid(metadata);
}

static bool was_turned_away(const char *uid)
{
	auto_free char *path = layout_state_file(uid, "record.json");
	auto_json json *record = NULL;
	json_load(AT_FDCWD, path, &record, &(struct err){ "" });
	return json_flag(record, "data.rejected", false) ||
	       json_str_is(record, "data.reason", EVICT_FOR_SHUTDOWN);
}

struct controller *pods_controller(void)
{
	static struct controller pods = { .role = "podworker",
					  .home = "pods",
					  .local_query = STATIC_QUERY,
					  .is_local = static_is_uid,
					  .is_mirror = is_mirror,
					  .was_turned_away = was_turned_away };
	if (!pods.query && !settings_standalone())
		pods.query = feed_query("/api/v1/pods", "spec.nodeName", settings.node_name);
	return &pods;
}
