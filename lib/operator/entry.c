/*
 * entry.c - what an operator's program has been started to be
 *
 *	PROGRAM --run-dir=DIR --uid=UID [--controller=NAME] [--mode=salvage] SUBJECT	a worker
 *	PROGRAM --run-dir=DIR --uid=UID [--controller=NAME] --job=NAME SUBJECT	one of its jobs
 *	PROGRAM --run-dir=DIR --controller=NAME --mode=MODE --admit	the judge of one admission request
 *	PROGRAM --describe | --graph				a printer of its table
 */
#include <stdio.h>

#include "base/text.h"
#include "operator/admission.h"
#include "operator/home.h"
#include "operator/job.h"
#include "operator/link.h"
#include "operator/runtime.h"
#include "operator/table.h"
#include "proto/charter.h"
#include "proto/role.h"

static int print(json *value)
{
	int failed = puts(json_text(value)) < 0 || fflush(stdout) != 0;
	json_release(&value);
	return failed;
}

int op_main(char **argv, const struct op_def *def)
{
	struct err e;
	if (table_check(def, &e) < 0) {
		fprintf(stderr, "%s\n", e.text);
		return 1;
	}
	if (text_equal(argv[1], "--graph"))
		return print(table_graph(def));
	if (text_equal(argv[1], "--describe"))
		return print(table_describe(def));

	const char *uid = role_option(argv, "uid"), *job = role_option(argv, "job");
	const char *controller = role_option(argv, "controller");
	char **last = argv;
	while (last[1])
		last++;
	role_prepare(argv, controller ? controller : def->name);
	if (controller && text_equal(*last, "--admit")) {
		link_prepare_hook(controller);
		return admission_main(def, text_equal(role_option(argv, "mode"), "mutate"));
	}
	link_prepare(controller);
	if (!text_is_name(uid))
		log_fatal("--uid must name the object");
	home_init(controller ? charter_home(controller) : def->plural, uid, *last);
	return job ? job_main(def->jobs, job)
		   : runtime_main(def, text_equal(role_option(argv, "mode"), "salvage"));
}
