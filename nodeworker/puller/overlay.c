#include "nodeworker/puller/overlay.h"

#include <errno.h>
#include <string.h>
#include <sys/xattr.h>

#include "base/text.h"

/* overlayfs shows no name with this prefix to a container, and copies none up. */
static const struct {
	const char *name, *value;
} marks[] = {
	[MARK_OPAQUE] = { "trusted.overlay.opaque", "y" },
	[MARK_WHITEOUTS] = { "trusted.overlay.origin", "" },
	[MARK_IMPLIED] = { "trusted.overlay.podvisor-implied", "y" },
};

int overlay_mark(int dirfd, enum overlay_mark mark)
{
	const char *value = marks[mark].value;
	return fsetxattr(dirfd, marks[mark].name, value, strlen(value), 0) < 0 ? -errno : 0;
}

int overlay_unmark(int dirfd, enum overlay_mark mark)
{
	return fremovexattr(dirfd, marks[mark].name) < 0 && errno != ENODATA ? -errno : 0;
}

bool overlay_has_mark(int dirfd, enum overlay_mark mark)
{
	return fgetxattr(dirfd, marks[mark].name, NULL, 0) >= 0;
}

int overlay_make_whiteout(int dirfd, const char *name)
{
	return mknodat(dirfd, name, S_IFCHR, 0) < 0 ? -errno : overlay_mark(dirfd, MARK_WHITEOUTS);
}

bool overlay_is_whiteout(const struct stat *st)
{
	return S_ISCHR(st->st_mode) && st->st_rdev == 0;
}

bool overlay_allows_xattr(const char *name)
{
	return !text_starts(name, "trusted.") && !text_starts(name, "user.overlay.");
}
