#include "supervisor/ctl/logs.h"

#include <unistd.h>

#include "proto/log/logreader.h"
#include "proto/settings.h"
#include "supervisor/ctl/outlet.h"
#include "supervisor/ctl/output.h"
#include "supervisor/ctl/subject.h"

static struct logreader *reader; /* NULL once it has ended */
static struct outlet out;

static void on_reader_gone(void *unused)
{
	(void)unused;
	loop_quit(OUTCOME_DONE);
}

static bool on_piece(void *unused, const char *data, size_t len)
{
	bool is_read = outlet_write(&out, data, len);
	if (!is_read)
		on_reader_gone(unused);
	return is_read;
}

static void on_end(void *unused, const char *failure)
{
	(void)unused;
	reader = NULL;
	outlet_finish(&out);
	if (failure)
		output_note("%s", failure);
	loop_quit(failure ? OUTCOME_FAILED : OUTCOME_DONE);
}

enum outcome ctl_logs_run(const struct invocation *call)
{
	static const struct logreader_sink sink = { on_piece, on_end };
	struct sighted c;
	auto_json json *sighting = subject_find(call, &c);
	struct logquery_source source = { 0 };
	struct err e;
	int r = logquery_locate(&call->query, sighting, c.name, settings.run_dir, &source, &e);
	r = r < 0 ? r : logreader_open(&source, &call->query, &sink, NULL, &reader, &e);
	logquery_source_free(&source);
	if (r < 0) {
		output_note("%s", e.text);
		return OUTCOME_FAILED;
	}

	out = outlet_to(STDOUT_FILENO);
	struct loop_io pipe_end = { 0 };
	output_watch_reader(&pipe_end, on_reader_gone);
	int outcome = loop_run();
	loop_io_stop(&pipe_end);
	if (reader)
		logreader_close(reader);
	return (enum outcome)outcome;
}
