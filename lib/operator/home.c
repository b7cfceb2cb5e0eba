#include "operator/home.h"

#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#include "base/log.h"
#include "base/text.h"
#include "podvisor/clock.h"
#include "proto/settings.h"

#define SYNC_DELAY_MS SECONDS(5)

static struct {
	const char *plural, *uid, *subject;
	char *state_dir, *run_dir;
	int lock;
	char *data; /* the operator's record as last saved */
	bool data_is_durable;
	int64_t completed;   /* as saved */
	bool is_established; /* its files have reached the disk once */
	struct loop_timer sync;
} home = { .lock = -1, .completed = -1 };

void home_init(const char *plural, const char *uid, const char *subject)
{
	home.plural = plural;
	home.uid = uid;
	home.subject = subject;
	home.state_dir = xasprintf("%s/%s/%s", settings.state_dir, plural, uid);
	home.run_dir = xasprintf("%s/%s/%s", settings.run_dir, plural, uid);
}

const char *op_uid(void)
{
	return home.uid;
}

const char *op_state_dir(void)
{
	return home.state_dir;
}

const char *op_run_dir(void)
{
	return home.run_dir;
}

const char *home_subject(void)
{
	return home.subject;
}

int home_lock_fd(void)
{
	return home.lock;
}

int home_lock(struct err *e)
{
	int r = file_make_dirs(AT_FDCWD, home.run_dir, 0700, e);
	if (r < 0)
		return r;
	auto_close int fd = open(home.run_dir, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (fd < 0 || flock(fd, LOCK_EX | LOCK_NB) < 0)
		return err_set(e, -errno, "lock %s", home.run_dir);
	home.lock = TAKE_FD(fd);
	return 0;
}

static void sync_file(int dirfd, const char *name)
{
	auto_close int fd = openat(dirfd, name, O_RDONLY | O_NOFOLLOW | O_CLOEXEC);
	if (fd >= 0 && fsync(fd) < 0)
		log_warn("sync %s in %s: %s", name, home.state_dir, strerror(errno));
}

static void sync_all(void *unused)
{
	(void)unused;
	auto_dir DIR *dir = file_list(AT_FDCWD, home.state_dir);
	if (!dir)
		return;
	for (const char *name; (name = file_next_name(dir));)
		sync_file(dirfd(dir), name);
	sync_file(dirfd(dir), ".");
	sync_file(dirfd(dir), "..");
	home.is_established = true;
}

static void sync_later(void)
{
	if (!loop_timer_running(&home.sync))
		loop_timer_in(&home.sync, SYNC_DELAY_MS, sync_all, NULL);
}

bool op_should_sync(void)
{
	/* Most deletions are over before the sync is due. */
	if (home.is_established && !op_is_deleting())
		return true;
	sync_later();
	return false;
}

static enum file_manner disk_manner(void)
{
	return op_should_sync() ? FILE_DURABLE : FILE_ATOMIC;
}

static int load(const char *plural, const char *uid, const char *name, json **out, struct err *e)
{
	auto_free char *path = xasprintf("%s/%s/%s/%s", settings.state_dir, plural, uid, name);
	auto_json json *content = NULL;
	int r = json_load(AT_FDCWD, path, &content, e);
	if (r < 0)
		return r;
	int64_t version = json_int(content, "version", 0);
	if (version != HOME_VERSION)
		return err_msg(e, version > HOME_VERSION ? -EPROTO : -EINVAL,
			       "%s has format version %lld, and this release reads %d", path,
			       (long long)version, HOME_VERSION);
	*out = TAKE(content);
	return 0;
}

/* `members` is the JSON text of all but the version. */
static int save(const char *name, const char *members, enum file_manner manner, struct err *e)
{
	auto_free char *path = xasprintf("%s/%s", home.state_dir, name);
	auto_free char *text = xasprintf("{\"version\":%d,%s}\n", HOME_VERSION, members);
	int r = file_make_dirs(AT_FDCWD, home.state_dir, 0700, e);
	return r < 0 ? r : file_write(AT_FDCWD, path, text, strlen(text), 0600, manner, e);
}

int home_load(struct home_record *record, struct err *e)
{
	auto_json json *saved = NULL;
	int r = load(home.plural, home.uid, "record.json", &saved, e);
	*record = (struct home_record){ .data = json_object_get(json_key(saved, "data")),
					.status = json_object_get(json_key(saved, "status")),
					.completed = json_int(saved, "completed", -1),
					.failed = json_flag(saved, "failed", false) };
	str_set(&home.data, record->data ? json_text(record->data) : NULL);
	home.is_established = r == 0;
	home.completed = record->completed;
	if (r == 0) /* a predecessor may have died before it synced */
		sync_later();
	return r == -ENOENT ? 0 : r;
}

int op_save(json *record, bool survive_power_loss, struct err *e)
{
	const char *text = json_text(record);
	if (text_equal(text, home.data) && home.data_is_durable >= survive_power_loss)
		return 0;
	auto_free char *members = xasprintf("\"data\":%s", text);
	enum file_manner manner = disk_manner();
	int r = save("record.json", members, survive_power_loss ? FILE_DURABLE : manner, e);
	if (r == 0) {
		str_set(&home.data, text);
		home.completed = -1;
		home.data_is_durable = survive_power_loss || manner == FILE_DURABLE;
	}
	return r;
}

int home_save_completed(int64_t generation, bool failed, const char *status, struct err *e)
{
	if (generation == home.completed)
		return 0;
	auto_free char *members = xasprintf("\"completed\":%lld,\"failed\":%s,\"status\":%s,\"data\":%s",
					    (long long)generation, failed ? "true" : "false",
					    status ? status : "null", home.data ? home.data : "null");
	return save("record.json", members, FILE_DURABLE, e);
}

int home_save_manifest(json *manifest, struct err *e)
{
	auto_free char *members = xasprintf("\"manifest\":%s", json_text(manifest));
	int r = save("manifest.json", members, disk_manner(), e);
	auto_free char *path = xasprintf("%s/manifest.json", home.state_dir);
	if (r < 0 && op_is_deleting()) /* the older one would start it again */
		unlink(path);
	return r;
}

json *home_load_manifest(const char *plural, const char *uid)
{
	auto_json json *saved = NULL;
	struct err e;
	if (load(plural, uid, "manifest.json", &saved, &e) == 0 &&
	    json_str_is(saved, "manifest.metadata.uid", uid))
		return json_object_get(json_key(saved, "manifest"));
	json *bare = json_new_object();
	json_put_str(json_put_object(bare, "metadata"), "uid", uid);
	return bare;
}

bool home_exists(const char *plural, const char *uid)
{
	auto_free char *lasting = xasprintf("%s/%s/%s", settings.state_dir, plural, uid);
	auto_free char *live = xasprintf("%s/%s/%s", settings.run_dir, plural, uid);
	return file_exists(AT_FDCWD, lasting) || file_exists(AT_FDCWD, live);
}

int home_remove(struct err *e)
{
	int r = file_remove_tree(AT_FDCWD, home.state_dir, e);
	return r < 0 ? r : file_remove_tree(AT_FDCWD, home.run_dir, e);
}
