/*
 * grid.h - text in aligned columns
 *
 * A zeroed struct is empty. Every cell is escaped for the terminal, so what
 * comes from a pod can neither act on it nor start a line. A character counts
 * as one column wide.
 */
#pragma once

#include "base/json.h"

struct grid {
	json *rows;
};

/* Start a row. Its first cells are the arguments, if there are any. */
#define grid_row(grid, ...) grid_start_row(grid, (const char *const[]){ __VA_ARGS__ __VA_OPT__(, ) NULL })
void grid_start_row(struct grid *grid, const char *const *cells);

/* Add a cell to the last row. */
void grid_cell(struct grid *grid, const char *format, ...) PRINTF(2, 3);

/* The same for what value has at path: a string, a number, yes or no; else "-". */
void grid_value(struct grid *grid, json *value, const char *path);

/* Append the rows, each after `indent`, and empty the grid. A row's last cell widens no column. */
void grid_finish(struct grid *grid, const char *indent, struct buf *out);
