/*
 * podvisor-webhook - serves the admission webhooks of a manager's controllers
 *
 *	podvisor-webhook --run-dir=DIR
 *	podvisor-webhook --manifests=FILE [FLAG...]	see generator.h
 *
 * A port that is taken or a Secret that is missing stops no other webhook, so it is reported and waited for.
 */
#include "base/log.h"
#include "base/loop.h"
#include "base/text.h"
#include "podvisor/clock.h"
#include "proto/role.h"
#include "webhook/endpoints.h"
#include "webhook/generator.h"
#include "webhook/tls_secret.h"

#define RETRY_MS SECONDS(1)

static json *faults; /* as last reported */

static void look_around(void *unused)
{
	static struct loop_timer retry;
	json *found = json_new_array();
	endpoints_open(found);
	if (json_count(found))
		loop_timer_in(&retry, RETRY_MS, look_around, unused);
	tls_secret_faults(found);
	json_each(found, fault)
		if (!json_find(faults, "", json_str(fault, "")))
			log_warn("%s", json_str(fault, ""));
	json_replace(&faults, found);
}

static void on_ping(const char *key, json *pong)
{
	(void)key;
	look_around(NULL);
	json_share(pong, "faults", faults);
}

int main(int argc, char **argv)
{
	static const struct role_hooks hooks = { .pinged = on_ping };
	if (argc < 2 || !text_starts(argv[1], "--run-dir="))
		return generator_main(argc, argv);
	role_start(argv, "webhook", ROLE_WEBHOOK, "webhook", &hooks);
	endpoints_start(look_around);
	return loop_run();
}
