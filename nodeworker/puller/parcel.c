#include "nodeworker/puller/parcel.h"

#include <archive.h>
#include <archive_entry.h>
#include <inttypes.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "nodeworker/puller/place.h"

#define LINKS_MAX 16

struct entry {
	struct parcel_file file;
	char link[]; /* a path from the root, or empty for a file */
};

struct reading {
	struct parcel *parcel;
	struct archive *tar;
	int input, spool_dirfd;
	int64_t start; /* where the tar begins in an input that can be sought in, else -1 */
	int64_t done, total, spooled, stated;
	parcel_progress *on_progress;
	void *arg;
	int failure; /* of the input, kept here since libarchive would garble it */
	struct err error;
};

static char chunk[128 << 10];

static int too_large(struct err *e)
{
	return err_msg(e, -EFBIG, "the archive is larger than the limit of %" PRId64 " bytes",
		       PARCEL_BYTES_MAX);
}

static la_ssize_t read_input(struct archive *caller, void *arg, const void **data)
{
	(void)caller;
	struct reading *in = arg;
	ssize_t len;
	/* The descriptor is the user's, who may have left it non-blocking. */
	while ((len = read(in->input, chunk, sizeof(chunk))) < 0 && (errno == EAGAIN || errno == EINTR))
		poll(&(struct pollfd){ .fd = in->input, .events = POLLIN }, 1, -1);
	if (len < 0)
		in->failure = err_set(&in->error, -errno, "read the archive");
	else if ((in->done += len) > PARCEL_BYTES_MAX)
		in->failure = too_large(&in->error);
	in->on_progress(in->arg, in->done, in->total);
	*data = chunk;
	return in->failure ? -1 : len;
}

static int malformed(const struct reading *in, struct err *e)
{
	const char *why = archive_error_string(in->tar);
	return err_msg(e, -EBADMSG, "the archive is truncated or damaged%s%s", why ? ": " : "",
		       why ? why : "");
}

static void put(struct parcel *parcel, const char *path, const struct parcel_file *file, const char *link)
{
	struct entry *entry = xcalloc(1, sizeof(*entry) + strlen(link) + 1);
	entry->file = *file;
	memcpy(entry->link, link, strlen(link) + 1);
	free(map_get(&parcel->entries, path));
	map_put(&parcel->entries, path, entry);
}

void parcel_add(struct parcel *parcel, const char *path, const struct parcel_file *file)
{
	put(parcel, path, file, "");
}

static int spool(struct reading *in, struct parcel_file *file, struct err *e)
{
	struct parcel *parcel = in->parcel;
	if (!parcel->has_spool)
		parcel->spool = openat(in->spool_dirfd, ".", O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);
	parcel->has_spool = parcel->spool >= 0;
	int r = parcel->has_spool ? 0 : -errno;
	*file = (struct parcel_file){ parcel->spool, in->spooled, 0 };
	static char data[sizeof(chunk)];
	for (ssize_t len; r == 0 && (len = archive_read_data(in->tar, data, sizeof(data)));) {
		if (len < 0)
			return malformed(in, e);
		r = file_write_all(parcel->spool, data, (size_t)len);
		file->size += len;
	}
	in->spooled += file->size;
	return r < 0 ? err_set(e, r, "copy the archive to the image store's disk") : 0;
}

static int add_file(struct reading *in, struct archive_entry *header, const char *path, struct err *e)
{
	struct parcel_file file = { in->input, in->start + archive_filter_bytes(in->tar, 0),
				    archive_entry_size(header) };
	if (file.size < 0 || file.size > PARCEL_BYTES_MAX - in->stated)
		return too_large(e);
	in->stated += file.size;
	bool stays =
		in->start >= 0 && archive_filter_count(in->tar) == 1 && !archive_entry_sparse_count(header);
	int r = stays ? 0 : spool(in, &file, e);
	if (r == 0)
		parcel_add(in->parcel, path, &file);
	return r;
}

static int clean(const char *stated, char **out, struct err *e)
{
	if (strlen(stated) > PARCEL_PATH_MAX)
		return err_msg(e, -ENAMETOOLONG, "the archive has a path longer than the limit of %d bytes",
			       PARCEL_PATH_MAX);
	*out = place_clean_path(stated);
	return *out ? 0 : err_msg(e, -EPERM, "the path \"%s\" leads outside the archive", stated);
}

static int add_entry(struct reading *in, struct archive_entry *header, struct err *e)
{
	const char *stated = archive_entry_pathname(header), *symlink = archive_entry_symlink(header);
	const char *link = symlink ? symlink : archive_entry_hardlink(header);
	auto_free char *path = NULL;
	int r = stated ? clean(stated, &path, e) : malformed(in, e);
	if (r < 0 || !link)
		return r < 0 || archive_entry_filetype(header) != AE_IFREG ? r
									   : add_file(in, header, path, e);

	auto_free char *joined = symlink && *link != '/' ? xasprintf("%s/../%s", path, link) : xstrdup(link);
	auto_free char *target = NULL;
	r = clean(joined, &target, e);
	if (r == 0 && *target)
		put(in->parcel, path, &(struct parcel_file){ 0 }, target);
	return r;
}

static int read_entries(struct reading *in, struct err *e)
{
	/* Anything less than ARCHIVE_OK means that libarchive would run an outside program. */
	if (archive_read_support_filter_gzip(in->tar) != ARCHIVE_OK ||
	    archive_read_support_filter_zstd(in->tar) != ARCHIVE_OK)
		return err_msg(e, -ENOTSUP, "libarchive was built without gzip or zstd");
	archive_read_support_format_tar(in->tar);
	if (archive_read_open(in->tar, in, NULL, read_input, NULL) != ARCHIVE_OK)
		return err_msg(
			e, -EBADMSG, "%s",
			in->done
				? "the input is no tar archive, plain or compressed with gzip or zstd, or is truncated"
				: "the input is empty");
	struct archive_entry *header;
	for (int status, count = 0; (status = archive_read_next_header(in->tar, &header)) != ARCHIVE_EOF;) {
		if (status != ARCHIVE_OK && status != ARCHIVE_WARN)
			return malformed(in, e);
		if (++count > PARCEL_ENTRIES_MAX)
			return err_msg(e, -EFBIG, "the archive has more than the limit of %d entries",
				       PARCEL_ENTRIES_MAX);
		int r = add_entry(in, header, e);
		if (r < 0)
			return r;
	}
	/* Whoever writes to the pipe would fail if its padding were left unread. */
	for (const void *data; read_input(NULL, in, &data) > 0;)
		continue;
	return 0;
}

int parcel_read(struct parcel *parcel, int input, int spool_dirfd, parcel_progress *on_progress, void *arg,
		struct err *e)
{
	struct reading in = { parcel,      archive_read_new(),         input,     spool_dirfd,
			      .start = -1, .on_progress = on_progress, .arg = arg };
	struct stat st;
	if (!in.tar)
		abort();
	if (fstat(input, &st) == 0 && S_ISREG(st.st_mode) && (in.start = lseek(input, 0, SEEK_CUR)) >= 0)
		in.total = st.st_size - in.start;
	int r = read_entries(&in, e);
	archive_read_free(in.tar);
	if (in.failure)
		*e = in.error;
	return in.failure ? in.failure : r;
}

void parcel_free(struct parcel *parcel)
{
	map_clear(&parcel->entries, free);
	if (TAKE_LEAVING(parcel->has_spool, false))
		close(parcel->spool);
}

int parcel_open(const struct parcel *parcel, const char *path, struct parcel_file *out, struct err *e)
{
	auto_free char *cleaned = place_clean_path(path);
	const struct entry *entry = cleaned ? map_get(&parcel->entries, cleaned) : NULL;
	for (int links = 0; entry && *entry->link; entry = map_get(&parcel->entries, entry->link))
		if (++links > LINKS_MAX)
			return err_msg(e, -ELOOP, "\"%.300s\" is a loop of links", path);
	if (!entry)
		return err_msg(e, -ENOENT, "the archive lacks \"%.300s\"", path);
	*out = entry->file;
	return 0;
}

ssize_t parcel_next(void *arg, const void **data, struct err *e)
{
	struct parcel_file *file = arg;
	size_t wanted = file->size < (int64_t)sizeof(chunk) ? (size_t)file->size : sizeof(chunk);
	ssize_t len = pread(file->fd, chunk, wanted, file->offset);
	if (len < 0)
		return err_set(e, -errno, "read the archive");
	if (wanted && !len)
		return err_msg(e, -EBADMSG, "the archive is truncated");
	file->offset += len;
	file->size -= len;
	*data = chunk;
	return len;
}
