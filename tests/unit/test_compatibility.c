/* What docs/compatibility.md says of each field against what is done with it. */
#include <stdio.h>
#include <string.h>

#include "base/text.h"
#include "podworker/provider/oci/oci.h"
#include "podworker/support.h"
#include "tests/unit/literal.h"
#include "tests/unit/scratch.h"

/* A pod with the field in each section of the manual. */
static const char *const sections[][3] = {
	{ "## PodSpec", "", "" },
	{ "## Container", "'initContainers':[{", "}]" },
	{ "## PodSecurityContext", "'securityContext':{", "}" },
	{ "## SecurityContext", "'containers':[{'securityContext':{", "}}]" },
};

static void check_row(const char *const *section, const char *field, const char *rest)
{
	auto_json json *pod = literal("{'spec':{%s'%s':'Always'%s}}", section[1], field, section[2]);
	struct support support = support_check(&oci_provider, pod);
	const char *done = support.refused.len ? "stops" : support.ignored.len ? "runs without" : "accepted";
	const char *said = !text_starts(rest, "Refused")                         ? "accepted"
			   : text_starts(rest, "Refused | The pod runs without") ? "runs without"
										 : "stops";
	support_free(&support);
	if (!text_equal(done, said) && !strstr(rest, "Only where")) /* that depends on the host */
		fail_msg("%s, %s: the manual has \"%s\", the code \"%s\"", section[0], field, said, done);
}

TEST(the_manual_is_right_about_each_field)
{
	auto_buf struct buf manual = { 0 };
	struct err e;
	const char *const *section = NULL;
	unsigned rows = 0;
	assert_succeeds(file_read(AT_FDCWD, "docs/compatibility.md", 1 << 20, &manual, &e), e);
	for (char *rest = manual.data, *line; (line = strsep(&rest, "\n"));) {
		char field[64];
		int used = 0;
		for (size_t i = 0; i < COUNT(sections); i++)
			section = text_equal(line, sections[i][0]) ? sections[i] : section;
		if (section && sscanf(line, "| `%63[A-Za-z]` | %n", field, &used) == 1) {
			check_row(section, field, line + used);
			rows++;
		}
	}
	assert_true(rows > 80);
}

int main(void)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(the_manual_is_right_about_each_field) };
	return cmocka_run_group_tests(tests, NULL, NULL);
}
