#include "base/mount.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/crash.h"
#include "base/file.h"
#include "base/text.h"

bool mount_is_point(const char *path)
{
	struct statx st;
	return statx(AT_FDCWD, path, AT_SYMLINK_NOFOLLOW, 0, &st) == 0 &&
	       st.stx_attributes & STATX_ATTR_MOUNT_ROOT;
}

unsigned long mount_sharing(const char *path)
{
	auto_buf struct buf table = { 0 };
	struct statx st;
	if (statx(AT_FDCWD, path, 0, STATX_MNT_ID, &st) < 0 ||
	    file_read(AT_FDCWD, "/proc/self/mountinfo", 64 << 20, &table, &(struct err){ "" }) < 0)
		return 0;
	for (char *rest = table.data, *line; (line = strsep(&rest, "\n"));) {
		if (strtoull(line, NULL, 10) != st.stx_mnt_id)
			continue;
		unsigned long sharing = 0;
		for (const char *word; (word = strsep(&line, " ")) && !text_equal(word, "-");)
			sharing |= text_starts(word, "shared:")   ? MS_SHARED
				   : text_starts(word, "master:") ? MS_SLAVE
								  : 0;
		return sharing;
	}
	return 0;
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
