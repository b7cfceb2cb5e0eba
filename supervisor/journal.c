#include "supervisor/journal.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "base/text.h"
#include "podvisor/clock.h"
#include "proto/control.h"
#include "proto/layout.h"
#include "proto/settings.h"

#define REASON_MAX 1024

static struct {
	char run[17];   /* tells our serial numbers from another supervisor's */
	int64_t serial; /* of the newest entry */
	char *recent[JOURNAL_RECENT];
	void (*on_entry)(void);
} self;

static char *path_of(const char *controller, const char *uid)
{
	return controller ? xasprintf("%s/controllers/%s/journal/%s", settings.state_dir, controller, uid)
			  : layout_journal(uid);
}

void journal_prepare(const char *controller)
{
	auto_free char *dir = path_of(controller, "");
	struct err e;
	file_make_dirs(AT_FDCWD, dir, 0700, &e);
}

void journal_start(void (*on_entry)(void))
{
	text_random_hex(self.run, sizeof(self.run) - 1);
	self.on_entry = on_entry;
}

static json *read_lines(const struct journal *journal)
{
	auto_free char *path = path_of(journal->controller, journal->uid);
	auto_buf struct buf text = { 0 };
	json *lines = json_new_array();
	struct err e;
	file_read(AT_FDCWD, path, (size_t)4 * JOURNAL_FILE_MAX, &text, &e);
	for (size_t at = 0, len; at < text.len; at += len + 1) {
		const char *line = text.data + at, *end = memchr(line, '\n', text.len - at);
		len = end ? (size_t)(end - line) : text.len - at;
		auto_json json *parsed = json_parse(line, len, &e);
		if (json_int(parsed, "version", 0) == JOURNAL_VERSION && json_str(parsed, "entry.to"))
			json_push(lines, TAKE(parsed));
	}
	return lines;
}

static bool tells_state(json *entry)
{
	return json_str_is(entry, "kind", "pod") || json_str_is(entry, "kind", "object");
}

/* The line that tells the object's state, or NULL. */
static json *state_line(json *lines)
{
	json *last = NULL;
	json_each(lines, line)
		last = tells_state(json_key(line, "entry")) ? line : last;
	return last;
}

static void take_state(struct journal *journal, json *line)
{
	str_set(&journal->state, json_str(line, "entry.to"));
	str_set(&journal->since, json_str(line, "entry.time"));
	journal->since_ms = json_int(line, "ms", 0);
}

void journal_open(struct journal *journal, const char *uid, json *metadata)
{
	if (!journal->uid) {
		journal->uid = xstrdup(uid);
		journal->opened_ms = clock_ms();
		auto_json json *lines = read_lines(journal);
		take_state(journal, state_line(lines));
		if (journal->controller && journal->since) /* it may be from an earlier boot */
			journal->since_ms =
				clock_ms() - SECONDS(MAX(clock_wall_s() - clock_parse(journal->since), 0));
	}
	str_set(&journal->namespace, json_str(metadata, "namespace"));
	str_set(&journal->name, json_str(metadata, "name"));
	auto_buf struct buf label = { 0 };
	if (journal->namespace) {
		text_printable(&label, journal->namespace);
		buf_puts(&label, "/");
	}
	text_printable(&label, journal->name ? journal->name : uid);
	str_set(&journal->label, label.data);
}

void journal_remove(struct journal *journal)
{
	auto_free char *path = path_of(journal->controller, journal->uid);
	unlink(path);
	take_state(journal, NULL);
	free(journal->uid);
	free(journal->namespace);
	free(journal->name);
	free(journal->label);
}

void journal_sweep(const char *controller, bool (*is_known)(void *arg, const char *uid), void *arg)
{
	auto_free char *path = path_of(controller, "");
	auto_dir DIR *dir = opendir(path);
	for (const char *uid; dir && (uid = file_next_name(dir));)
		if (!is_known(arg, uid))
			unlinkat(dirfd(dir), uid, 0);
}

static void trim(const struct journal *journal, const char *path)
{
	auto_json json *lines = read_lines(journal);
	auto_buf struct buf kept = { 0 };
	const json *state = state_line(lines);
	for (size_t i = 0; i < json_count(lines); i++)
		if (i >= json_count(lines) / 2 || json_item(lines, i) == state)
			buf_printf(&kept, "\n%s", json_text(json_item(lines, i)));
	struct err e;
	file_write(AT_FDCWD, path, kept.data, kept.len, 0600, FILE_ATOMIC, &e);
}

static void append(struct journal *journal, json *entry)
{
	auto_json json *line = json_new_object();
	json_put_int(line, "version", JOURNAL_VERSION);
	json_put_int(line, "ms", clock_ms());
	json_share(line, "entry", entry);
	if (tells_state(entry))
		take_state(journal, line);

	/* The newline goes first, so that a torn line spoils no other. */
	auto_free char *path = path_of(journal->controller, journal->uid),
		       *text = xasprintf("\n%s", json_text(line));
	auto_close int fd = open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
	if (fd >= 0 && file_write_all(fd, text, strlen(text)) == 0 &&
	    lseek(fd, 0, SEEK_CUR) > JOURNAL_FILE_MAX)
		trim(journal, path);
}

struct entry {
	const char *kind, *container, *role, *from, *to, *reason;
	int pid;
};

static void add(struct journal *journal, struct entry what)
{
	auto_json json *entry = json_new_object();
	auto_free char *reason = what.reason ? xstrndup(what.reason, REASON_MAX) : NULL;
	json_put_str(entry, "time", clock_format(clock_wall_ns(), 6).text);
	json_put_str(entry, "kind", what.kind);
	json_put_str_or_null(entry, "namespace", journal ? journal->namespace : NULL);
	json_put_str_or_null(entry, "name", journal ? journal->name : NULL);
	json_put_str_or_null(entry, "uid", journal ? journal->uid : NULL);
	json_put_str(entry, "controller", journal ? journal->controller : NULL);
	json_put_str_or_null(entry, "container", what.container);
	json_put_str_or_null(entry, "role", what.role);
	json_put_int_or_null(entry, "pid", what.pid);
	json_put_str_or_null(entry, "from", what.from);
	json_put_str(entry, "to", what.to);
	json_put_str_or_null(entry, "reason", reason);
	str_set(&self.recent[++self.serial % JOURNAL_RECENT], json_text(entry));
	if (journal)
		append(journal, entry);
	self.on_entry();
}

void journal_transition(struct journal *journal, json *transition)
{
	const char *container = json_str(transition, "container"), *to = json_str(transition, "to");
	if (!to || (!container && text_equal(to, journal->state)))
		return;
	journal->is_starting |= !journal->state && json_str_is(transition, "reason", CONTROL_NEW);
	add(journal, (struct entry){ .kind = container             ? "container"
					     : journal->controller ? "object"
								   : "pod",
				     .container = container,
				     .from = container ? json_str(transition, "from") : journal->state,
				     .to = to,
				     .reason = json_str(transition, "reason") });
}

void journal_process(struct journal *journal, const char *role, int pid, const char *from, const char *to,
		     const char *reason)
{
	add(journal, (struct entry){ "process", NULL, role, from, to, reason, pid });
}

json *journal_history(const struct journal *journal)
{
	auto_json json *lines = read_lines(journal);
	json *entries = json_new_array();
	json_each(lines, line)
		json_push(entries, json_object_get(json_key(line, "entry")));
	return entries;
}

json *journal_recent(const char *run, int64_t after)
{
	after = text_equal(run, self.run) ? MIN(MAX(after, 0), self.serial) : 0;
	int64_t forgotten = MAX(self.serial - JOURNAL_RECENT, after);
	json *result = json_new_object();
	json_put_str(result, "run", self.run);
	json_put_int(result, "serial", self.serial);
	json_put_int(result, "missed", run ? forgotten - after : 0);
	json *entries = json_put_array(result, "entries");
	struct err e;
	for (int64_t serial = forgotten + 1; serial <= self.serial; serial++) {
		const char *text = self.recent[serial % JOURNAL_RECENT];
		json_push(entries, json_parse(text, strlen(text), &e));
	}
	return result;
}
