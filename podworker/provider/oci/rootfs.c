#include "podworker/provider/oci/rootfs.h"

#include <stdlib.h>
#include <unistd.h>

#include "base/mount.h"
#include "podvisor/operator.h"
#include "podworker/paths.h"
#include "proto/layout.h"

static char *scratch_path(const char *id)
{
	return layout_scratch_dir(op_uid(), id);
}

char *rootfs_volumes_dir(const char *id)
{
	auto_free char *scratch = scratch_path(id);
	return xasprintf("%s/volumes", scratch);
}

static char *mount_point(const char *id)
{
	auto_free char *dir = path_instance_dir(id);
	return xasprintf("%s/" ROOTFS_NAME, dir);
}

/*
 * A mount's options must fit one page, and some characters in them are syntax.
 * So each directory goes by the number of a descriptor, relative to /proc/self/fd.
 * The descriptors stay open until the job ends.
 */
static int add_directory(struct buf *options, const char *before, const char *parent, const char *name,
			 bool create, struct err *e)
{
	auto_free char *path = xasprintf("%s/%s", parent, name);
	int r = create ? file_make_dirs(AT_FDCWD, path, 0755, e) : 0;
	if (r < 0)
		return r;
	int fd = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
	if (fd < 0)
		return err_set(e, -errno, "open %s", path);
	buf_printf(options, "%s%d", before, fd);
	return 0;
}

static int compose_options(struct buf *options, const char *id, json *image, struct err *e)
{
	auto_free char *scratch = scratch_path(id);
	json *layers = json_key(image, "layers");
	size_t count = json_count(layers);
	int r = add_directory(options, "upperdir=", scratch, "upper", true, e);
	r = r < 0 ? r : add_directory(options, ",workdir=", scratch, "work", true, e);
	for (size_t i = count; r == 0 && i--;)
		r = add_directory(options, i == count - 1 ? ",lowerdir=" : ":",
				  json_str_or(image, "layerRoot", ""),
				  json_str_or(json_item(layers, i), "", ""), false, e);
	/* volatile: nothing here is used after a crash, and without it each unmount syncs the whole disk. */
	buf_puts(options, ",index=off,volatile");
	return r;
}

int rootfs_mount(const char *id, json *image, struct err *e)
{
	auto_free char *target = mount_point(id);
	auto_buf struct buf options = { 0 };
	int r = file_make_dirs(AT_FDCWD, target, 0755, e);
	r = r < 0 ? r : compose_options(&options, id, image, e);
	if (r < 0)
		return r;
	r = chdir("/proc/self/fd") < 0 ? -errno : mount_attach("overlay", target, "overlay", 0, options.data);
	if (r < 0)
		return err_set(e, r, "mount an overlay of %zu layers, writing to %s",
			       json_count(json_key(image, "layers")), op_state_dir());
	int fd = open(target, O_PATH | O_DIRECTORY | O_CLOEXEC);
	return fd < 0 ? err_set(e, -errno, "open %s", target) : fd;
}

int rootfs_remove(const char *id, struct err *e)
{
	auto_free char *scratch = scratch_path(id);
	auto_free char *target = id ? mount_point(id) : NULL;
	int r = target ? mount_detach(target) : 0;
	if (r < 0)
		return err_set(e, r, "unmount %s", target);
	return file_remove_tree(AT_FDCWD, scratch, e);
}
