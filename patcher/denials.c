#include "patcher/denials.h"

#include <stdlib.h>

#include "base/log.h"
#include "base/map.h"
#include "podvisor/clock.h"

#define DENIALS_MAX 64
#define KEEP_MS SECONDS(120) /* twice the longest wait after a refusal */

struct denial {
	char *right;
	int64_t last_ms;
};

static struct map denials; /* by right */

static void forget(const char *right)
{
	struct denial *denial = map_take(&denials, right);
	if (denial)
		free(denial->right);
	free(denial);
}

static void forget_old(void)
{
	map_each(&denials, const struct denial, denial)
		if (clock_ms() - denial->last_ms > KEEP_MS)
			forget(denial->right);
}

void denials_note(const struct rest_reply *reply)
{
	if (reply->right && (!reply->error || reply->code == 404 || reply->code == 409))
		forget(reply->right);
	if (!reply->lacks)
		return;
	forget_old();
	struct denial *denial = map_get(&denials, reply->right);
	if (!denial && map_count(&denials) < DENIALS_MAX) {
		log_warn("the API server forbids a request (HTTP 403): RBAC must allow %s", reply->right);
		denial = xcalloc(1, sizeof(*denial));
		denial->right = xstrdup(reply->right);
		map_put(&denials, denial->right, denial);
	}
	if (denial)
		denial->last_ms = clock_ms();
}

void denials_describe(json *out)
{
	forget_old();
	map_each(&denials, const struct denial, denial) {
		auto_free char *text = xasprintf("RBAC must allow %s", denial->right);
		json_push_str(out, text);
	}
}
