#include "supervisor/manager/printout.h"

#include <stdio.h>

#include "base/file.h"
#include "supervisor/manager/credentials.h"
#include "supervisor/manager/operators.h"
#include "supervisor/manager/plan.h"

int printout_main(const char *path, const char *namespace)
{
	auto_free char *usual = credentials_namespace(CREDENTIALS_ACCOUNT_DIR);
	auto_free char *whole = file_absolute(NULL, path);
	auto_json json *manager = NULL;
	struct err e;
	if (plan_read(whole, namespace ? namespace : usual, &manager, &e) < 0 ||
	    operators_describe(manager, OPERATORS_PATIENCE_MS, &e) < 0) {
		fprintf(stderr, "%s\n", e.text);
		return 1;
	}
	return puts(json_text(manager)) < 0 || fflush(stdout) != 0;
}
