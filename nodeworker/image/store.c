#include "nodeworker/image/store.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "base/log.h"
#include "base/text.h"
#include "nodeworker/image/sha256.h"
#include "proto/layout.h"

static int check_format(const char *path, struct err *e)
{
	auto_free char *file = xasprintf("%s/format", path);
	struct stat st;
	/* An empty one was torn. Should it not be written, as on a full disk, the images are still good. */
	if (stat(file, &st) < 0 ? errno == ENOENT : !st.st_size) {
		if (file_write(AT_FDCWD, file, STORE_FORMAT "\n", sizeof(STORE_FORMAT), 0600, FILE_DURABLE,
			       e) < 0)
			log_warn("%s", e->text);
		return 0;
	}
	auto_free char *format = file_first_line(file);
	if (!format)
		return err_msg(e, -EIO, "cannot read %s", file);
	if (!text_equal(format, STORE_FORMAT))
		return err_msg(
			e, -EPROTO,
			"the image store %s has format \"%.32s\", and this podvisor knows only format %s: "
			"run the release that wrote it, or drain the node and remove that directory",
			path, format, STORE_FORMAT);
	return 0;
}

static int open_parts(struct store *store, struct err *e)
{
	const struct {
		const char *name;
		int *fd;
	} parts[] = { { "layers", &store->layers },
		      { "blobs", &store->blobs },
		      { "records", &store->records },
		      { "references", &store->references },
		      { "drafts", &store->drafts } };
	for (size_t i = 0; i < COUNT(parts); i++) {
		auto_free char *path = xasprintf("%s/%s", store->path, parts[i].name);
		if (mkdir(path, 0700) == 0 || errno == EEXIST)
			*parts[i].fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
		if (*parts[i].fd < 0)
			return err_set(e, -errno, "open %s", path);
	}
	store->lock = openat(store->layers, "../lock", O_RDWR | O_CREAT | O_CLOEXEC, 0600);
	/* That is enough to pin, so a disk that has turned read-only still gives its images. */
	if (store->lock < 0 && errno == EROFS)
		store->lock = openat(store->layers, "../lock", O_RDONLY | O_CLOEXEC);
	return store->lock < 0 ? err_set(e, -errno, "open %s/lock", store->path) : 0;
}

int store_open(struct store *store, const char *state_dir, struct err *e)
{
	*store = (struct store){ -1, -1, -1, -1, -1, -1, layout_image_store(state_dir) };
	/* Layers hold setuid programs and devices, which no user of the host may reach. */
	int r = file_make_dirs(AT_FDCWD, store->path, 0700, e);
	if (r == 0)
		r = check_format(store->path, e);
	if (r == 0)
		r = open_parts(store, e);
	if (r < 0)
		store_close(store);
	return r;
}

void store_close(struct store *store)
{
	close_if_open(&store->layers);
	close_if_open(&store->blobs);
	close_if_open(&store->records);
	close_if_open(&store->references);
	close_if_open(&store->drafts);
	close_if_open(&store->lock);
	free(TAKE(store->path));
}

static bool is_at(const struct store *store, const char *name, int fd)
{
	auto_free char *path = xasprintf("%s/%s", store->path, name);
	struct stat there, opened;
	return stat(path, &there) == 0 && fstat(fd, &opened) == 0 && there.st_dev == opened.st_dev &&
	       there.st_ino == opened.st_ino;
}

bool store_is_current(const struct store *store)
{
	return store->path && is_at(store, "layers", store->layers) &&
	       is_at(store, "records", store->records) && is_at(store, "references", store->references) &&
	       is_at(store, "drafts", store->drafts) && is_at(store, "lock", store->lock);
}

char *store_reference_file(const char *name)
{
	return sha256_hex(name, strlen(name));
}

json *store_load_reference(const struct store *store, const char *name)
{
	auto_free char *file = store_reference_file(name);
	json *reference = NULL;
	struct err e;
	return json_load(store->references, file, &reference, &e) < 0 ? NULL : reference;
}

bool store_resolve(const struct store *store, const char *name, struct digest *out)
{
	auto_json json *reference = store_load_reference(store, name);
	return digest_parse(json_str(reference, "digest"), out);
}

json *store_load_record(const struct store *store, const char *digest)
{
	auto_json json *record = NULL;
	struct err e;
	int r = digest_is_valid(digest) ? json_load(store->records, digest_hex(digest), &record, &e)
					: -ENOENT;
	if (r < 0 && r != -ENOENT)
		log_warn("image %s counts as absent: %s/records: %s", digest, store->path, e.text);
	return store_is_whole(store, record) ? TAKE(record) : NULL;
}

bool store_is_whole(const struct store *store, json *record)
{
	json *layers = json_key(record, "layers");
	json_each(layers, layer)
		if (!text_is_name(json_str(layer, "")) || !file_exists(store->layers, json_str(layer, "")))
			return false;
	return json_item(layers, 0);
}

int64_t store_excess(const struct store *store, int64_t high_percent, int64_t low_percent, bool was_full)
{
	struct statvfs disk;
	if (high_percent >= 100 || fstatvfs(store->layers, &disk) < 0 || !disk.f_blocks)
		return 0;
	int64_t all = (int64_t)disk.f_blocks, available = was_full ? 0 : (int64_t)disk.f_bavail;
	int64_t lacking = all * (100 - low_percent) / 100 - available;
	return 100 - available * 100 / all >= high_percent && lacking > 0 ? lacking * (int64_t)disk.f_frsize
									  : 0;
}

bool store_has_drafts(const struct store *store)
{
	auto_dir DIR *dir = file_list(store->drafts, ".");
	return dir && file_next_name(dir);
}

bool store_touch(const struct store *store, const char *digest)
{
	return utimensat(store->records, digest_hex(digest), NULL, 0) == 0 || errno != ENOENT;
}

/* Names end in a hash. Should two share a byte, one of them only stays a little longer. */
static struct flock byte_of(const char *name, short type)
{
	size_t len = strlen(name), digits = 2 * sizeof(off_t) - 1;
	off_t at = (off_t)(strtoull(name + (len > digits ? len - digits : 0), NULL, 16) >> 1);
	return (struct flock){ .l_type = type, .l_start = at, .l_len = 1 };
}

void store_pin(const struct store *store, const char *name)
{
	struct flock byte = byte_of(name, F_RDLCK);
	if (TEMP_FAILURE_RETRY(fcntl(store->lock, F_OFD_SETLKW, &byte)) < 0)
		log_warn("lock %s/lock: %s", store->path, strerror(errno));
}

int store_seize(const struct store *store, const char *name)
{
	struct flock byte = byte_of(name, F_WRLCK);
	return fcntl(store->lock, F_OFD_SETLK, &byte) == 0 ? 0 : errno == EBADF ? -EROFS : -EBUSY;
}

bool store_is_seized(const struct store *store, const char *name)
{
	struct flock byte = byte_of(name, F_RDLCK);
	return fcntl(store->lock, F_OFD_GETLK, &byte) == 0 && byte.l_type != F_UNLCK;
}

void store_release(const struct store *store)
{
	fcntl(store->lock, F_OFD_SETLK, &(struct flock){ .l_type = F_UNLCK });
}
