#include "proto/sighting.h"

#include <string.h>

#include "base/text.h"
#include "proto/keeper.h"

int sighting_find(json *sighting, const char *container, struct sighted *out, struct err *e)
{
	static const char *const lists[][2] = {
		{ "spec.containers", "status.containerStatuses" },
		{ "spec.initContainers", "status.initContainerStatuses" },
		{ "spec.ephemeralContainers", "status.ephemeralContainerStatuses" },
	};
	json *pod = json_key(sighting, "pod");
	*out = (struct sighted){ .uid = json_str(pod, "metadata.uid"),
				 .pod_name = json_str_or(pod, "metadata.name", "") };
	for (size_t i = 0; i < COUNT(lists) && !out->spec; i++) {
		out->spec = json_find(json_at(pod, lists[i][0]), "name", container);
		out->status = json_find(json_at(pod, lists[i][1]), "name", container);
	}
	out->name = json_str(out->spec, "name");
	if (!text_is_name(out->name) || !text_is_name(out->uid))
		return err_msg(e, -ENOENT, "container \"%.253s\" not found in pod \"%s\"", container,
			       out->pod_name);
	return 0;
}

const char *sighting_instance_id(const char *container_id)
{
	const char *id = container_id ? strstr(container_id, "://") : NULL;
	return id && text_is_name(id + 3) ? id + 3 : NULL;
}

const char *sighting_running_id(json *sighting, const struct sighted *c, struct err *e)
{
	json *detail = json_find(json_at(sighting, "detail.containers"), "name", c->name);
	const char *id = json_int(detail, "pid", 0) ? sighting_instance_id(json_str(detail, "id")) : NULL;
	if (!id)
		(void)err_msg(e, -EINVAL, "container \"%s\" in pod \"%s\" is not running", c->name,
			      c->pod_name);
	return id;
}

char *sighting_instance_dir(const char *run_dir, const struct sighted *c, const char *id)
{
	return xasprintf("%s/pods/%s/" KEEPER_INSTANCES "/%s", run_dir, c->uid, id);
}
