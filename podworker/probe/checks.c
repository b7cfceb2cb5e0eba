#include "podworker/probe/checks.h"

#include <stdlib.h>

#include "podworker/probe/hooks.h"
#include "podworker/probe/probe.h"

struct checks {
	struct probe probes[PROBE_KIND_COUNT];
	struct hooks hooks;
};

void checks_free(struct checks *checks)
{
	if (!checks)
		return;
	for (int kind = 0; kind < PROBE_KIND_COUNT; kind++)
		probe_end(&checks->probes[kind]);
	hooks_end(&checks->hooks);
	free(checks);
}

static struct checks *checks_new(struct life *life, struct container *c)
{
	struct checks *checks = xcalloc(1, sizeof(*checks));
	for (int kind = 0; kind < PROBE_KIND_COUNT; kind++)
		checks->probes[kind] = (struct probe){ .life = life, .container = c, .kind = kind };
	return checks;
}

void checks_step(struct pod *pod, struct container *c)
{
	struct task *task = pod_task(pod, c);
	if (c->state != CONTAINER_RUNNING) {
		checks_free(TAKE(task->checks));
		return;
	}
	if (!task->checks)
		task->checks = checks_new(&pod->life, c);
	hooks_step(&task->checks->hooks, pod, c);
	for (int kind = 0; kind < PROBE_KIND_COUNT; kind++)
		probe_step(&task->checks->probes[kind]);
}
