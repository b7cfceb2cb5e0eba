#include "proto/footprint.h"

#include "base/text.h"
#include "proto/layout.h"
#include "proto/log/logquery.h"

static void push_volume(json *dirs, json *volume, const char *pod_dir)
{
	if (!json_key(volume, "emptyDir") || json_str_or(volume, "emptyDir.medium", NULL) ||
	    !text_is_name(json_str(volume, "name")))
		return;
	auto_free char *dir =
		xasprintf("%s/volumes/" LAYOUT_EMPTY_DIRS "/%s", pod_dir, json_str(volume, "name"));
	json_push_str(dirs, dir);
}

json *footprint_of_volume(json *volume, const char *pod_dir)
{
	json *dirs = json_new_array();
	push_volume(dirs, volume, pod_dir);
	return dirs;
}

json *footprint_of_instance(json *pod, const char *container, const char *id)
{
	const char *uid = json_str_or(pod, "metadata.uid", "");
	auto_free char *scratch = layout_scratch_dir(uid, id), *logs = logquery_pod_dir(pod, uid);
	auto_free char *own_logs = logs ? xasprintf("%s/%s", logs, container ? container : "") : NULL;
	json *dirs = json_new_array();
	json_push_str(dirs, scratch);
	if (own_logs)
		json_push_str(dirs, own_logs);
	return dirs;
}

json *footprint_of_pod(json *pod, const char *pod_dir)
{
	json *dirs = footprint_of_instance(pod, NULL, NULL);
	json_each(json_at(pod, "spec.volumes"), volume)
		push_volume(dirs, volume, pod_dir);
	return dirs;
}

void footprint_survey(struct survey *survey, json *dirs)
{
	json_each(dirs, dir)
		survey_add(survey, json_str(dir, ""));
}

struct disk_usage footprint_sum(const struct survey *survey, json *dirs)
{
	struct disk_usage sum = { 0 };
	json_each(dirs, dir) {
		const struct disk_usage *part = survey_result(survey, json_str(dir, ""));
		sum.used += part ? part->used : 0;
		sum.inodes_used += part ? part->inodes_used : 0;
	}
	return sum;
}
