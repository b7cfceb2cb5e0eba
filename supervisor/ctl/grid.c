#include "supervisor/ctl/grid.h"

#include <inttypes.h>

#include "base/text.h"

#define GAP 2

void grid_start_row(struct grid *grid, const char *const *cells)
{
	if (!grid->rows)
		grid->rows = json_new_array();
	json_push(grid->rows, json_new_array());
	for (; *cells; cells++)
		grid_cell(grid, "%s", *cells);
}

void grid_cell(struct grid *grid, const char *format, ...)
{
	va_list args;
	va_start(args, format);
	auto_free char *text = xvasprintf(format, args);
	va_end(args);
	auto_buf struct buf printable = { 0 };
	text_printable(&printable, text);
	json_push_str(json_item(grid->rows, json_count(grid->rows) - 1), buf_str(&printable));
}

void grid_value(struct grid *grid, json *value, const char *path)
{
	json *found = json_at(value, path);
	if (json_object_is_type(found, json_type_int))
		grid_cell(grid, "%" PRId64, json_int(found, "", 0));
	else if (json_object_is_type(found, json_type_boolean))
		grid_cell(grid, "%s", json_flag(found, "", false) ? "yes" : "no");
	else
		grid_cell(grid, "%s", json_str_or(found, "", "-"));
}

static const char *cell_at(json *row, size_t column)
{
	return json_str_or(json_item(row, column), "", "");
}

static size_t width_of(const char *text)
{
	size_t width = 0;
	for (; *text; text++)
		width += (*text & 0xc0) != 0x80;
	return width;
}

static void add_row(struct buf *out, json *row, const size_t *widths)
{
	size_t count = json_count(row);
	while (count && !*cell_at(row, count - 1))
		count--;
	for (size_t i = 0; i < count; i++) {
		const char *cell = cell_at(row, i);
		buf_printf(out, "%s%*s", cell, i + 1 < count ? (int)(widths[i] + GAP - width_of(cell)) : 0,
			   "");
	}
	buf_puts(out, "\n");
}

void grid_finish(struct grid *grid, const char *indent, struct buf *out)
{
	size_t columns = 1;
	json_each(grid->rows, row)
		columns = json_count(row) > columns ? json_count(row) : columns;
	auto_free size_t *widths = xcalloc(columns, sizeof(*widths));
	json_each(grid->rows, row)
		for (size_t i = 0; i + 1 < json_count(row); i++)
			if (width_of(cell_at(row, i)) > widths[i])
				widths[i] = width_of(cell_at(row, i));

	json_each(grid->rows, row) {
		buf_puts(out, indent);
		add_row(out, row, widths);
	}
	json_release(&grid->rows);
}
