#include "supervisor/ctl/findings.h"

#include "supervisor/ctl/grid.h"

static const char *const verdicts[] = {
	[FINDING_FINE] = "ok", [FINDING_DOUBT] = "warning", [FINDING_FAULT] = "problem"
};

void findings_add(json *findings, const char *check, enum finding verdict, const char *remedy,
		  const char *format, ...)
{
	va_list args;
	va_start(args, format);
	auto_free char *text = xvasprintf(format, args);
	va_end(args);
	json *finding = json_push(findings, json_new_object());
	json_put_str(finding, "check", check);
	json_put_str(finding, "verdict", verdicts[verdict]);
	json_put_str(finding, "finding", text);
	json_put_str_or_null(finding, "remedy", verdict == FINDING_FINE ? NULL : remedy);
}

bool findings_have_fault(json *findings)
{
	return json_find(findings, "verdict", verdicts[FINDING_FAULT]);
}

void findings_render(struct buf *out, json *findings)
{
	struct grid grid = { 0 };
	json_each(findings, finding) {
		grid_row(&grid, json_str_or(finding, "verdict", ""), json_str_or(finding, "check", ""),
			 json_str_or(finding, "finding", ""));
		if (json_str(finding, "remedy"))
			grid_row(&grid, "", "  to fix:", json_str(finding, "remedy"));
	}
	grid_finish(&grid, "", out);
}
