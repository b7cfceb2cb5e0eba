#include "proto/log/logreader.h"

#include <stdlib.h>
#include <string.h>

#include "base/dirwatch.h"
#include "proto/keeper.h"
#include "proto/log/logcursor.h"
#include "proto/log/logrecord.h"

#define FULL_STAMP_LEN (sizeof("2006-01-02T15:04:05.000000000Z") - 1)
#define ASTRAY_POLL_MS 250

struct logreader {
	struct logquery query; /* tail_lines and limit_bytes are counted down */
	char *path, *instance_dir;
	const struct logreader_sink *sink;
	void *arg;
	struct logcursor cursor;
	bool is_within_line, is_stalled;
	bool is_complete; /* the log gets no more that is for this reader */
	bool has_seen_state;
	struct dirwatch log_watch, instance_watch;
	struct loop_timer turn;
};

/* What a step leads to, if not to -errno. */
enum outcome { DONE, MORE, WAITING };

/* A step leaves nothing in these, so a reader that waits has no buffer. */
static char window[LOGCURSOR_WINDOW];
static struct buf piece;

static void take_turn(void *arg);

static void wake(void *arg)
{
	struct logreader *r = arg;
	if (!r->is_stalled && !loop_timer_running(&r->turn))
		loop_timer_in(&r->turn, 0, take_turn, r);
}

static void on_instance_change(void *arg)
{
	struct logreader *r = arg;
	r->has_seen_state = false;
	wake(r);
}

static void add_stamp(const struct logrecord *record)
{
	if (record->stamp_len == FULL_STAMP_LEN && record->stamp.text[FULL_STAMP_LEN - 1] == 'Z')
		buf_add(&piece, record->stamp.text, FULL_STAMP_LEN);
	else
		buf_puts(&piece, clock_format(record->wall_ns, 9).text);
	buf_add(&piece, " ", 1);
}

static void render(struct logreader *r, size_t len)
{
	const struct logquery *q = &r->query;
	struct logrecord record = { 0 };
	piece.len = 0;
	for (const char *at = window; logrecord_next(&record, &at, window + len);) {
		if (!q->has_since || record.wall_ns >= q->since_ns) {
			if (q->timestamps && !r->is_within_line)
				add_stamp(&record);
			buf_add(&piece, record.data, record.len);
		}
		r->is_within_line = record.len && record.data[record.len - 1] != '\n';
	}
}

static enum outcome give(struct logreader *r)
{
	int64_t *limit = &r->query.limit_bytes;
	bool is_last = *limit && (int64_t)piece.len >= *limit;
	size_t len = is_last ? (size_t)*limit : piece.len;
	if (*limit)
		*limit -= (int64_t)len;
	r->is_stalled = len && !r->sink->write(r->arg, piece.data, len);
	if (r->is_stalled) /* or each write of the container would wake the process for nothing */
		dirwatch_stop(&r->log_watch);
	return is_last ? DONE : MORE;
}

static int look_at_instance(struct logreader *r, struct err *e)
{
	auto_close int dirfd = open(r->instance_dir, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (dirfd < 0 && errno != ENOENT)
		return err_set(e, -errno, "open %s", r->instance_dir);
	enum keeper_stage stage = keeper_state_read(dirfd).stage;
	r->is_complete = stage == KEEPER_NO_ORDER || stage > KEEPER_RUNNING;
	r->has_seen_state = true;
	return MORE;
}

/* All is read. Whatever is learnt or set up here, the log is read again before the reader rests on it. */
static int await_more(struct logreader *r, struct err *e)
{
	if (r->is_complete)
		return DONE;
	if (!r->has_seen_state)
		return look_at_instance(r, e);
	if (!r->instance_watch.fn) {
		r->has_seen_state = false;
		int result = dirwatch_start(&r->instance_watch, r->instance_dir, IN_MOVED_TO | IN_DELETE,
					    on_instance_change, r, e);
		return result < 0 && result != -ENOENT ? result : MORE;
	}
	if (r->cursor.is_astray) { /* a watch would not tell of a directory that is made anew */
		dirwatch_stop(&r->log_watch);
		loop_timer_in(&r->turn, ASTRAY_POLL_MS, take_turn, r);
		return WAITING;
	}
	if (r->log_watch.fn)
		return WAITING;
	auto_free char *dir = file_absolute(r->path, "..");
	int result = dirwatch_start(&r->log_watch, dir, IN_MODIFY | IN_CREATE | IN_DELETE, wake, r, e);
	return result < 0 ? result : MORE;
}

static int step(struct logreader *r, struct err *e)
{
	if (r->query.has_tail) {
		int result = logcursor_step_back(&r->cursor, &r->query.tail_lines, window, e);
		r->query.has_tail = result < 0;
		return result < 0 && result != -EAGAIN ? result : MORE;
	}
	ssize_t len = logcursor_read(&r->cursor, window, e);
	if (len < 0)
		return len == -EAGAIN ? MORE : (int)len;
	if (!len)
		return await_more(r, e);
	render(r, (size_t)len);
	return (int)give(r);
}

static void take_turn(void *arg)
{
	struct logreader *r = arg;
	struct err e;
	int outcome = step(r, &e);
	if (outcome == MORE)
		wake(r);
	if (outcome > DONE)
		return;
	const struct logreader_sink *sink = r->sink;
	void *sink_arg = r->arg;
	logreader_close(r);
	sink->end(sink_arg, outcome < 0 ? e.text : NULL);
}

int logreader_open(const struct logquery_source *source, const struct logquery *q,
		   const struct logreader_sink *sink, void *arg, struct logreader **out, struct err *e)
{
	struct logreader *r = xcalloc(1, sizeof(*r));
	*r = (struct logreader){ .query = *q,
				 .path = xstrdup(source->path),
				 .instance_dir = xstrdup(source->instance_dir),
				 .sink = sink,
				 .arg = arg,
				 .is_complete = !q->follow };
	int result = logcursor_open(&r->cursor, r->path, q->follow, source->max_files, e);
	if (result == 0 && !q->has_tail)
		result = logcursor_rewind(&r->cursor, e);
	if (result < 0) {
		logreader_close(r);
		return err_wrap(e, result, "unable to retrieve container logs");
	}
	wake(r);
	*out = r;
	return 0;
}

void logreader_resume(struct logreader *reader)
{
	reader->is_stalled = false;
	wake(reader);
}

void logreader_close(struct logreader *reader)
{
	loop_timer_stop(&reader->turn);
	dirwatch_stop(&reader->log_watch);
	dirwatch_stop(&reader->instance_watch);
	logcursor_close(&reader->cursor);
	free(reader->path);
	free(reader->instance_dir);
	free(reader);
}
