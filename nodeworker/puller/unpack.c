#include "nodeworker/puller/unpack.h"

#include <archive_entry.h>
#include <inttypes.h>
#include <string.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "nodeworker/puller/overlay.h"
#include "nodeworker/puller/place.h"

#define WHITEOUT ".wh."
#define RESERVED ".wh..wh." /* but for OPAQUE, such names are AUFS's bookkeeping */
#define OPAQUE ".wh..wh..opq"
#define EARLY_WRITEBACK_MIN (256 << 10)

struct unpacking {
	struct archive *tar;
	struct archive_entry *entry;
	struct place place;
	const char *name; /* of the entry, in place.dirfd */
	int64_t bytes;
	size_t entries;
	bool has_ended; /* in a file's padding */
};

static int malformed(struct archive *tar, struct err *e)
{
	const char *why = archive_error_string(tar);
	return err_msg(e, -EBADMSG, "malformed tar: %s", why ? why : "truncated");
}

static int set_xattrs(struct unpacking *u, struct err *e)
{
	if (!archive_entry_xattr_reset(u->entry))
		return 0;
	auto_free char *path = xasprintf("/proc/self/fd/%d/%s", u->place.dirfd, u->name);
	const char *name;
	const void *value;
	size_t size;
	while (archive_entry_xattr_next(u->entry, &name, &value, &size) == ARCHIVE_OK) {
		if (!overlay_allows_xattr(name) || lsetxattr(path, name, value, size, 0) == 0)
			continue;
		/* Other systems have other namespaces, and allow user.* on symlinks and devices. */
		if (errno != ENOTSUP && !(errno == EPERM && text_starts(name, "user.")))
			return err_set(e, -errno, "set attribute %.255s", name);
	}
	return 0;
}

/* In this order, since a change of owner clears setuid bits and file capabilities. */
static int set_attributes(struct unpacking *u, struct err *e)
{
	int dirfd = u->place.dirfd;
	int64_t uid = archive_entry_uid(u->entry), gid = archive_entry_gid(u->entry);
	if (uid < 0 || uid >= UINT32_MAX || gid < 0 || gid >= UINT32_MAX)
		return err_msg(e, -EBADMSG, "owner %" PRId64 ":%" PRId64 " is out of range", uid, gid);
	if (fchownat(dirfd, u->name, (uid_t)uid, (gid_t)gid, AT_SYMLINK_NOFOLLOW) < 0)
		return err_set(e, -errno, "set owner");
	if (archive_entry_filetype(u->entry) != AE_IFLNK &&
	    fchmodat(dirfd, u->name, archive_entry_perm(u->entry) & 07777, 0) < 0)
		return err_set(e, -errno, "set mode");
	struct timespec time = { archive_entry_mtime(u->entry), archive_entry_mtime_nsec(u->entry) };
	if (utimensat(dirfd, u->name, (struct timespec[]){ time, time }, AT_SYMLINK_NOFOLLOW) < 0)
		return err_set(e, -errno, "set time");
	return set_xattrs(u, e);
}

static int fill_file(struct unpacking *u, int fd, struct err *e)
{
	int64_t size = archive_entry_size(u->entry), end = 0, offset;
	const void *data;
	size_t len;
	for (int status; (status = archive_read_data_block(u->tar, &data, &len, &offset)) != ARCHIVE_EOF;) {
		/* Some builders stop at the last file's last byte, and Go's reader lets them. */
		u->has_ended = status == ARCHIVE_FATAL && end == size;
		if (u->has_ended)
			break;
		if (status != ARCHIVE_OK)
			return malformed(u->tar, e);
		if (offset < 0 || offset > size - (int64_t)len)
			return err_msg(e, -EBADMSG, "malformed tar: data beyond the end of the file");
		int r = offset != end && lseek(fd, offset, SEEK_SET) < 0 ? -errno
									 : file_write_all(fd, data, len);
		if (r < 0)
			return err_set(e, r, "write");
		end = offset + (int64_t)len;
	}
	if (end != size && ftruncate(fd, size) < 0)
		return err_set(e, -errno, "write");
	/* The disk works while we do, which shortens the sync at the end. */
	if (size >= EARLY_WRITEBACK_MIN)
		sync_file_range(fd, 0, 0, SYNC_FILE_RANGE_WRITE);
	return 0;
}

/* Each of these makes the entry's name, never through a symlink, or returns -EEXIST. */
typedef int maker(struct unpacking *u, struct err *e);

static int make_file(struct unpacking *u, struct err *e)
{
	auto_close int fd = openat(u->place.dirfd, u->name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	return fd < 0 ? err_set(e, -errno, "create") : fill_file(u, fd, e);
}

static int make_directory(struct unpacking *u, struct err *e)
{
	auto_close int fd = place_make_directory(&u->place, u->name);
	int r = fd < 0 ? fd : u->place.implied ? overlay_unmark(fd, MARK_IMPLIED) : 0;
	return r < 0 ? err_set(e, r, "create") : 0;
}

static int make_symlink(struct unpacking *u, struct err *e)
{
	const char *target = archive_entry_symlink(u->entry);
	if (!target || !*target)
		return err_msg(e, -EBADMSG, "a symlink without a target");
	return symlinkat(target, u->place.dirfd, u->name) < 0 ? err_set(e, -errno, "create") : 0;
}

static int make_node(struct unpacking *u, struct err *e)
{
	mode_t type = archive_entry_filetype(u->entry);
	if (type != AE_IFCHR && type != AE_IFBLK && type != AE_IFIFO)
		return err_msg(e, -EBADMSG, "an entry of unknown type");
	if (mknodat(u->place.dirfd, u->name, type, archive_entry_rdev(u->entry)) < 0)
		return err_set(e, -errno, "create");
	return 0;
}

static bool is_same_file(int dir_a, const char *a, int dir_b, const char *b)
{
	struct stat of_a, of_b;
	return fstatat(dir_a, a, &of_a, AT_SYMLINK_NOFOLLOW) == 0 &&
	       fstatat(dir_b, b, &of_b, AT_SYMLINK_NOFOLLOW) == 0 && of_a.st_ino == of_b.st_ino;
}

static int make_hard_link(struct unpacking *u, struct err *e)
{
	const char *stated = archive_entry_hardlink(u->entry);
	auto_free char *target = place_clean_path(stated);
	if (!target)
		return err_msg(e, -EPERM, "hard link to \"%.300s\", which is outside the layer", stated);
	auto_free char *directory = NULL;
	const char *name = place_split(target, &directory);
	auto_close int from =
		file_open_in_root(u->place.root, *directory ? directory : ".", O_PATH | O_DIRECTORY, 0);
	int r = from < 0 ? from : linkat(from, name, u->place.dirfd, u->name, 0) < 0 ? -errno : 0;
	if (r == -EEXIST && is_same_file(from, name, u->place.dirfd, u->name))
		return 0;
	if (r == -ENOENT)
		return err_msg(e, r, "hard link to \"%.300s\", which is not in this layer", stated);
	return r < 0 ? err_set(e, r, "hard link to \"%.300s\"", stated) : 0;
}

static maker *maker_of(struct archive_entry *entry)
{
	if (archive_entry_hardlink(entry))
		return make_hard_link;
	switch (archive_entry_filetype(entry)) {
	case AE_IFREG:
		return make_file;
	case AE_IFDIR:
		return make_directory;
	case AE_IFLNK:
		return make_symlink;
	default:
		return make_node;
	}
}

/*
 * A hard link's owner and mode count, as with containerd. Setting the same ones again would
 * only cost the file its capabilities, and chmod would follow a target that is a symlink.
 */
static bool changes_its_target(const struct unpacking *u)
{
	struct stat st;
	return fstatat(u->place.dirfd, u->name, &st, AT_SYMLINK_NOFOLLOW) == 0 && !S_ISLNK(st.st_mode) &&
	       (st.st_uid != archive_entry_uid(u->entry) || st.st_gid != archive_entry_gid(u->entry) ||
		(st.st_mode & 07777) != (archive_entry_perm(u->entry) & 07777));
}

static int add(struct unpacking *u, struct err *e)
{
	maker *make = maker_of(u->entry);
	int r = make(u, e);
	if (r == -EEXIST) {
		r = place_clear(&u->place, u->name);
		r = r < 0 ? err_set(e, r, "replace") : make(u, e);
	}
	return r < 0 || (make == make_hard_link && !changes_its_target(u)) ? r : set_attributes(u, e);
}

/* A whiteout concerns lower layers only: what this one has under that name stays. */
static int hide(int dirfd, const char *name)
{
	int r = overlay_make_whiteout(dirfd, name);
	if (r != -EEXIST)
		return r;
	auto_close int fd = openat(dirfd, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	if (fd < 0)
		return errno == ENOTDIR || errno == ELOOP ? 0 : -errno;
	r = overlay_mark(fd, MARK_OPAQUE);
	return r < 0 ? r : overlay_unmark(fd, MARK_IMPLIED);
}

static int add_whiteout(struct unpacking *u, struct err *e)
{
	const char *hidden = u->name + strlen(WHITEOUT);
	if (!*hidden || text_equal(hidden, ".") || text_equal(hidden, ".."))
		return err_msg(e, -EBADMSG, "a whiteout that names no file");
	int r = 0;
	if (text_equal(u->name, OPAQUE))
		r = overlay_mark(u->place.dirfd, MARK_OPAQUE);
	else if (!text_starts(u->name, RESERVED))
		r = hide(u->place.dirfd, hidden);
	return r < 0 ? err_set(e, r, "make a whiteout") : 0;
}

static int check_limits(struct unpacking *u, struct err *e)
{
	int64_t size = archive_entry_size(u->entry);
	if (size < 0 || size > UNPACKED_MAX - u->bytes)
		return err_msg(e, -EFBIG, "the layer is larger than the limit of %" PRId64 " bytes",
			       UNPACKED_MAX);
	u->bytes += size;
	if (++u->entries + u->place.implied > ENTRIES_MAX)
		return err_msg(e, -EFBIG, "the layer has more than the limit of %d entries", ENTRIES_MAX);
	return 0;
}

static int unpack_entry(struct unpacking *u, const char *stated, struct err *e)
{
	int r = check_limits(u, e);
	if (r < 0)
		return r;
	auto_free char *path = place_clean_path(stated);
	if (!path)
		return err_msg(e, -EPERM, "the path leads outside the layer");
	/* The root's attributes would never show: an overlay takes them from its upper directory. */
	if (!*path)
		return maker_of(u->entry) == make_directory
			       ? 0
			       : err_msg(e, -EBADMSG, "the root is no directory");

	auto_free char *directory = NULL;
	u->name = place_split(path, &directory);
	r = place_enter(&u->place, directory);
	if (r < 0)
		return err_set(e, r, "open its directory");
	return text_starts(u->name, WHITEOUT) ? add_whiteout(u, e) : add(u, e);
}

static int unpack_entries(struct unpacking *u, struct err *e)
{
	for (int status;
	     !u->has_ended && (status = archive_read_next_header(u->tar, &u->entry)) != ARCHIVE_EOF;) {
		/* In the C locale, a name beyond ASCII brings this warning, and keeps its bytes. */
		bool foreign_name = status == ARCHIVE_WARN && archive_errno(u->tar) == EILSEQ;
		const char *path =
			status == ARCHIVE_OK || foreign_name ? archive_entry_pathname(u->entry) : NULL;
		if (!path)
			return malformed(u->tar, e);
		int r = unpack_entry(u, path, e);
		if (r < 0)
			return err_wrap(e, r, "\"%.300s\"", path);
	}
	return 0;
}

int unpack_tar(struct archive *tar, int dirfd, struct err *e)
{
	struct unpacking u = { .tar = tar, .place = { .root = dirfd, .dirfd = -1 } };
	int r = unpack_entries(&u, e);
	place_leave(&u.place);
	return r;
}
