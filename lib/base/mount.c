#include "base/mount.h"

#include <errno.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/crash.h"
#include "base/file.h"

bool mount_is_point(const char *path)
{
	struct statx st;
	return statx(AT_FDCWD, path, AT_SYMLINK_NOFOLLOW, 0, &st) == 0 &&
	       st.stx_attributes & STATX_ATTR_MOUNT_ROOT;
}

bool mount_has_recursive_read_only(void)
{
	return syscall(SYS_mount_setattr, -1, "", 0, NULL, 0) < 0 && errno != ENOSYS;
}

int mount_attach(const char *source, const char *target, const char *type, unsigned long flags,
		 const char *options)
{
	CRASH_STEP("mount", target);
	return mount(source, target, type, flags, options) < 0 ? -errno : 0;
}

int mount_detach(const char *target)
{
	CRASH_STEP("unmount", mount_is_point(target) ? target : NULL);
	if (umount2(target, MNT_DETACH | UMOUNT_NOFOLLOW) == 0 || errno == EINVAL || errno == ENOENT)
		return 0;
	return -errno;
}
