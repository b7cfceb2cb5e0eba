#include "supervisor/ctl/meter.h"

#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/text.h"
#include "podvisor/clock.h"
#include "supervisor/ctl/brief.h"
#include "supervisor/ctl/output.h"

#define PLAIN_PERIOD_MS SECONDS(5)
#define BAR_WIDTH 20

static void format_figures(struct buf *out, json *progress, bool with_bar)
{
	int64_t done = json_int(progress, "done", 0), total = json_int(progress, "total", 0);
	if (done < 0 || done > total || !total) {
		if (done > 0)
			buf_printf(out, "  %s", brief_size(done).text);
		return;
	}
	int percent = (int)(100 * ((double)done / (double)total));
	if (with_bar)
		buf_printf(out, "  [%-*.*s]", BAR_WIDTH, percent * BAR_WIDTH / 100, "====================");
	buf_printf(out, " %3d%%  %s of %s", percent, brief_size(done).text, brief_size(total).text);
}

void meter_format(struct buf *out, json *progress, size_t width)
{
	auto_buf struct buf figures = { 0 };
	auto_buf struct buf doing = { 0 };
	format_figures(&figures, progress, width >= 3 * BAR_WIDTH);
	text_printable(&doing, json_str_or(progress, "doing", ""));
	/* A line that wraps could not be redrawn. */
	size_t room = !width ? doing.len : width > figures.len ? width - figures.len : 0;
	buf_printf(out, "%.*s%.*s", (int)room, buf_str(&doing), (int)(width ? width : figures.len),
		   buf_str(&figures));
}

/* What a line may take up, or 0 if it cannot be redrawn. */
static size_t terminal_width(void)
{
	struct winsize size;
	if (text_equal(getenv("TERM"), "dumb") || ioctl(STDERR_FILENO, TIOCGWINSZ, &size) < 0)
		return 0;
	return (size.ws_col > 1 ? size.ws_col : 80) - 1u;
}

static bool plain_line_is_due(json *progress)
{
	static char *stage;
	static int64_t due_ms;
	const char *doing = json_str(progress, "doing");
	if (text_equal(doing, stage) && clock_ms() < due_ms)
		return false;
	str_set(&stage, doing);
	due_ms = clock_ms() + PLAIN_PERIOD_MS;
	return true;
}

void meter_show(json *progress)
{
	size_t width = terminal_width();
	auto_buf struct buf line = { 0 };
	meter_format(&line, progress, width);
	if (width || !progress)
		output_redraw(progress ? buf_str(&line) : NULL);
	else if (plain_line_is_due(progress))
		output_note("%s", buf_str(&line));
}
