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
	const char *base, *uid, *subject;
	char *state_dir, *run_dir;
	int lock;
	char *ending, *run, *data; /* as last saved */
	bool data_is_durable;
	bool is_established; /* its files have reached the disk once */
	struct loop_timer sync;
} self = { .lock = -1 };

void home_init(const char *home, const char *uid, const char *subject)
{
	self.base = home;
	self.uid = uid;
	self.subject = subject;
	self.state_dir = xasprintf("%s/%s/%s", settings.state_dir, home, uid);
	self.run_dir = xasprintf("%s/%s/%s", settings.run_dir, home, uid);
}

const char *op_uid(void)
{
	return self.uid;
}

const char *op_state_dir(void)
{
	return self.state_dir;
}

const char *op_run_dir(void)
{
	return self.run_dir;
}

const char *home_subject(void)
{
	return self.subject;
}

int home_lock_fd(void)
{
	return self.lock;
}

int home_lock(struct err *e)
{
	int r = file_make_dirs(AT_FDCWD, self.run_dir, 0700, e);
	if (r < 0)
		return r;
	auto_close int fd = open(self.run_dir, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (fd < 0 || flock(fd, LOCK_EX | LOCK_NB) < 0)
		return err_set(e, -errno, "lock %s", self.run_dir);
	self.lock = TAKE_FD(fd);
	return 0;
}

static void sync_file(int dirfd, const char *name)
{
	auto_close int fd = openat(dirfd, name, O_RDONLY | O_NOFOLLOW | O_CLOEXEC);
	if (fd >= 0 && fsync(fd) < 0)
		log_warn("sync %s in %s: %s", name, self.state_dir, strerror(errno));
}

static void sync_all(void *unused)
{
	(void)unused;
	auto_dir DIR *dir = file_list(AT_FDCWD, self.state_dir);
	if (!dir)
		return;
	for (const char *name; (name = file_next_name(dir));)
		sync_file(dirfd(dir), name);
	sync_file(dirfd(dir), ".");
	sync_file(dirfd(dir), "..");
	self.is_established = true;
}

static void sync_later(void)
{
	if (!loop_timer_running(&self.sync))
		loop_timer_in(&self.sync, SYNC_DELAY_MS, sync_all, NULL);
}

bool op_should_sync(void)
{
	/* Most deletions are over before the sync is due. */
	if (self.is_established && !op_is_deleting())
		return true;
	sync_later();
	return false;
}

static int load(const char *home, const char *uid, const char *name, json **out, struct err *e)
{
	auto_free char *path = xasprintf("%s/%s/%s/%s", settings.state_dir, home, uid, name);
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
	auto_free char *path = xasprintf("%s/%s", self.state_dir, name);
	auto_free char *text = xasprintf("{\"version\":%d,%s}\n", HOME_VERSION, members);
	int r = file_make_dirs(AT_FDCWD, self.state_dir, 0700, e);
	return r < 0 ? r : file_write(AT_FDCWD, path, text, strlen(text), 0600, manner, e);
}

/* Those members of the record, each with its comma; to free. */
static char *ending_text(int64_t revision, bool failed, const char *status)
{
	return xasprintf("\"completed\":%lld,\"failed\":%s,\"status\":%s,", (long long)revision,
			 failed ? "true" : "false", status ? status : "null");
}

int home_load(struct home_record *record, struct err *e)
{
	auto_json json *saved = NULL;
	int r = load(self.base, self.uid, "record.json", &saved, e);
	*record = (struct home_record){ .data = json_object_get(json_key(saved, "data")),
					.status = json_object_get(json_key(saved, "status")),
					.run = json_object_get(json_key(saved, "run")),
					.completed = json_int(saved, "completed", -1),
					.failed = json_flag(saved, "failed", false) };
	str_set(&self.data, record->data ? json_text(record->data) : NULL);
	str_set(&self.run, record->run ? json_text(record->run) : NULL);
	self.is_established = r == 0;
	if (record->completed >= 0)
		self.ending = ending_text(record->completed, record->failed, json_text(record->status));
	if (r == 0) /* a predecessor may have died before it synced */
		sync_later();
	return r == -ENOENT ? 0 : r;
}

void home_record_free(struct home_record *record)
{
	json_release(&record->data);
	json_release(&record->status);
	json_release(&record->run);
}

static int save_record(const char *ending, const char *run, const char *data, bool durably, struct err *e)
{
	auto_free char *run_member = run ? xasprintf("\"run\":%s,", run) : NULL;
	auto_free char *members = xasprintf("%s%s\"data\":%s", ending ? ending : "", run ? run_member : "",
					    data ? data : "null");
	durably |= op_should_sync();
	int r = save("record.json", members, durably ? FILE_DURABLE : FILE_ATOMIC, e);
	if (r < 0)
		return r;
	str_set(&self.ending, ending);
	str_set(&self.run, run);
	if (data != self.data)
		str_set(&self.data, data);
	self.data_is_durable = durably;
	return 0;
}

int home_save(const char *data, json *run, bool survive_power_loss, struct err *e)
{
	const char *run_text = run ? json_text(run) : NULL;
	bool is_saved = (!data || text_equal(data, self.data)) && text_equal(run_text, self.run) &&
			!(run && self.ending);
	if (is_saved && self.data_is_durable >= survive_power_loss)
		return 0;
	/* A file that is replaced without a sync may come back empty. */
	bool durably = data ? survive_power_loss : self.data_is_durable;
	return save_record(NULL, run_text, data ? data : self.data, durably, e);
}

int home_save_completed(const struct home_ending *ending, json *run, struct err *e)
{
	auto_free char *text = ending_text(ending->revision, ending->failed, ending->status);
	const char *run_text = run ? json_text(run) : NULL;
	if (text_equal(text, self.ending) && text_equal(run_text, self.run))
		return 0;
	return save_record(text, run_text, self.data, ending->is_final || self.data_is_durable, e);
}

void home_tidy(void)
{
	rmdir(self.run_dir);
}

int home_save_manifest(json *manifest, struct err *e)
{
	auto_free char *members = xasprintf("\"manifest\":%s", json_text(manifest));
	int r = save("manifest.json", members, op_should_sync() ? FILE_DURABLE : FILE_ATOMIC, e);
	auto_free char *path = xasprintf("%s/manifest.json", self.state_dir);
	if (r < 0 && op_is_deleting()) /* the older one would start it again */
		unlink(path);
	return r;
}

json *home_load_manifest(const char *home, const char *uid)
{
	auto_json json *saved = NULL;
	struct err e;
	if (load(home, uid, "manifest.json", &saved, &e) == 0 &&
	    json_str_is(saved, "manifest.metadata.uid", uid))
		return json_object_get(json_key(saved, "manifest"));
	json *bare = json_new_object();
	json_put_str(json_put_object(bare, "metadata"), "uid", uid);
	return bare;
}

json *home_own_manifest(void)
{
	return home_load_manifest(self.base, self.uid);
}

bool home_exists(const char *home, const char *uid)
{
	auto_free char *lasting = xasprintf("%s/%s/%s", settings.state_dir, home, uid);
	auto_free char *live = xasprintf("%s/%s/%s", settings.run_dir, home, uid);
	return file_exists(AT_FDCWD, lasting) || file_exists(AT_FDCWD, live);
}

int home_remove(struct err *e)
{
	int r = file_remove_tree(AT_FDCWD, self.state_dir, e);
	return r < 0 ? r : file_remove_tree(AT_FDCWD, self.run_dir, e);
}
