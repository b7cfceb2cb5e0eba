#include "proto/layout.h"

#include "base/text.h"
#include "proto/settings.h"

char *layout_pods_cgroup(void)
{
	return xasprintf("%s/kubepods", text_equal(settings.cgroup_root, "/") ? "" : settings.cgroup_root);
}

char *layout_image_store(const char *state_dir)
{
	return xasprintf("%s/images", state_dir);
}

char *layout_scratch_dir(const char *uid, const char *id)
{
	return xasprintf("%s/pods/%s/containers/%s", settings.state_dir, uid, id ? id : "");
}
