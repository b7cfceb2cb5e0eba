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

#define MOUNTINFO "/proc/self/mountinfo"
#define MOUNTINFO_MAX (64 << 20)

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
	    file_read(AT_FDCWD, MOUNTINFO, MOUNTINFO_MAX, &table, &(struct err){ "" }) < 0)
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

int mount_copy(const char *path, bool with_all_below)
{
	unsigned depth = with_all_below ? AT_RECURSIVE : 0;
	struct mount_attr alone = { .propagation = MS_PRIVATE };
	auto_close int fd = open_tree(AT_FDCWD, path, OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC | depth);
	if (fd < 0 || mount_setattr(fd, "", AT_EMPTY_PATH | depth, &alone, sizeof(alone)) < 0)
		return -errno;
	return TAKE_FD(fd);
}

int mount_place(int copy, const char *target)
{
	CRASH_STEP("mount", target);
	return move_mount(copy, "", AT_FDCWD, target, MOVE_MOUNT_F_EMPTY_PATH) < 0 ? -errno : 0;
}

int mount_detach(const char *target)
{
	CRASH_STEP("unmount", mount_is_point(target) ? target : NULL);
	if (umount2(target, MNT_DETACH | UMOUNT_NOFOLLOW) == 0 || errno == EINVAL || errno == ENOENT)
		return 0;
	return -errno;
}

void mount_detach_alone(const char *target)
{
	/* Unless it is private first, the unmounting of what is below it spreads to its peers. */
	while (mount_is_point(target) && mount_attach(NULL, target, NULL, MS_REC | MS_PRIVATE, NULL) == 0 &&
	       mount_detach(target) == 0)
		;
}

/* The fifth word of a line of mountinfo, in which some bytes are three octal digits after a backslash. */
static char *point_in(char *line)
{
	struct buf point = { 0 };
	const char *word = NULL;
	for (int i = 0; i < 5; i++)
		word = strsep(&line, " ");
	for (; word && *word; word++) {
		char byte = *word;
		if (byte == '\\' && strspn(word + 1, "01234567") >= 3) {
			byte = (char)((word[1] - '0') << 6 | (word[2] - '0') << 3 | (word[3] - '0'));
			word += 3;
		}
		buf_add(&point, &byte, 1);
	}
	return buf_take(&point);
}

static bool lies_in(const char *path, const char *top)
{
	return text_starts(path, top) && strchr("/", path[strlen(top)]);
}

/* The outermost go first, and take the rest along. */
void mount_detach_below(const char *path)
{
	auto_free char *top = realpath(path, NULL);
	auto_buf struct buf table = { 0 };
	if (!top || file_read(AT_FDCWD, MOUNTINFO, MOUNTINFO_MAX, &table, &(struct err){ "" }) < 0)
		return;
	for (char *rest = table.data, *line; (line = strsep(&rest, "\n"));) {
		auto_free char *point = point_in(line);
		if (!lies_in(point, top))
			continue;
		for (char *end = point + strlen(top); end; end = *end ? strchrnul(end + 1, '/') : NULL) {
			auto_free char *outer = xstrndup(point, (size_t)(end - point));
			mount_detach_alone(outer);
		}
	}
}
