/*
 * /containerLogs/<namespace>/<pod>/<container>
 */
#include <string.h>

#include "base/log.h"
#include "base/text.h"
#include "gateway/ask.h"
#include "gateway/route.h"
#include "proto/log/logreader.h"
#include "proto/settings.h"

struct reading {
	struct visit *visit;
	struct logreader *reader;
};

static bool pass_on(void *arg, const char *data, size_t len)
{
	const struct reading *reading = arg;
	visit_write(reading->visit, data, len);
	return visit_has_room(reading->visit);
}

static void on_end(void *arg, const char *failure)
{
	auto_free struct reading *reading = arg;
	struct visit *v = reading->visit;
	if (!failure) {
		visit_end(v);
		return;
	}
	auto_free char *pod = xasprintf("%s/%s", visit_segment(v, 1), visit_segment(v, 2));
	log_about(pod, LEVEL_WARN, "breaking off the log of %s: %s", visit_segment(v, 3), failure);
	/* The API server ends its own answer as usual when ours breaks, so only text reaches the user. */
	auto_free char *notice = xasprintf("\npodvisor: the log is cut short: %s\n", failure);
	visit_write(v, notice, strlen(notice));
	visit_abort(v);
}

static void on_room(void *arg)
{
	const struct reading *reading = arg;
	logreader_resume(reading->reader);
}

static void on_gone(void *arg)
{
	auto_free struct reading *reading = arg;
	logreader_close(reading->reader);
}

static const char *option(const struct visit *v, const char *name)
{
	/* The older name comes first. */
	const char *tail = text_equal(name, "tailLines") ? visit_parameter(v, "tail") : NULL;
	if (tail && *tail)
		return text_equal(tail, "all") ? NULL : tail;
	return visit_parameter(v, name);
}

/* If the options will not do, the visit is refused. */
static bool read_query(struct visit *v, struct logquery *q)
{
	*q = (struct logquery){ 0 };
	for (const char *const *name = logquery_names; *name; name++) {
		struct err e;
		int r = logquery_set(q, *name, option(v, *name), &e);
		if (r < 0) {
			visit_refuse(v, r == -ERANGE ? 422 : 400, "%s", e.text);
			return false;
		}
	}
	return true;
}

static void begin(struct visit *v, const struct logquery_source *source, const struct logquery *q)
{
	static const struct logreader_sink sink = { pass_on, on_end };
	auto_free struct reading *reading = xcalloc(1, sizeof(*reading));
	reading->visit = v;
	struct err e;
	int r = logreader_open(source, q, &sink, reading, &reading->reader, &e);
	if (r < 0) {
		visit_refuse(v, r == -ENOENT ? 400 : 500, "%s", e.text);
		return;
	}
	visit_on_gone(v, on_gone, TAKE(reading));
	visit_begin(v, "text/plain", on_room);
}

static void on_sighting(struct visit *v, json *sighting, void *unused)
{
	(void)unused;
	struct logquery q;
	if (!read_query(v, &q))
		return;
	struct logquery_source source;
	struct err e;
	int r = logquery_locate(&q, sighting, visit_segment(v, 3), settings.run_dir, &source, &e);
	if (r < 0)
		visit_refuse(v, r == -ENOENT ? 404 : 400, "%s", e.text);
	else
		begin(v, &source, &q);
	logquery_source_free(&source);
}

static void serve(struct visit *v)
{
	struct logquery q;
	if (read_query(v, &q))
		ask_for_pod(v, NULL, on_sighting);
}

const struct route log_routes[] = {
	{ .path = "/containerLogs", .least = 3, .most = 3, .is_debugging = true, .serve = serve },
	{ 0 },
};
