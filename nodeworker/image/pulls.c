#include "nodeworker/image/pulls.h"

#include <stdlib.h>
#include <sys/queue.h>

#include "base/log.h"
#include "base/map.h"

struct pull_share {
	TAILQ_ENTRY(pull_share) link;
	struct pull *pull;
	const struct puller_handlers *handlers;
	void *arg;
};

struct pull {
	char *name;
	char *key; /* holds the credentials */
	struct puller *puller;
	TAILQ_HEAD(, pull_share) shares;
};

static struct map pulls; /* by key */

static void free_pull(struct pull *pull)
{
	free(pull->name);
	free(pull->key);
	free(pull);
}

static void on_progress(void *arg, json *progress)
{
	struct pull *pull = arg;
	for (struct pull_share *share = TAILQ_FIRST(&pull->shares); share; share = TAILQ_NEXT(share, link))
		share->handlers->progress(share->arg, progress);
}

static void on_end(void *arg, const char *digest, const char *error)
{
	struct pull *pull = arg;
	map_take(&pulls, pull->key);
	if (error)
		log_warn("failed to pull and unpack image \"%s\": %s", pull->name, error);
	for (struct pull_share *share = TAILQ_FIRST(&pull->shares), *next; share; share = next) {
		next = TAILQ_NEXT(share, link);
		share->handlers->end(share->arg, digest, error);
		free(share);
	}
	free_pull(pull);
}

static struct pull *find_or_start(const struct pull_terms *terms)
{
	static const struct puller_handlers handlers = { on_progress, on_end };
	auto_free char *name = reference_text(terms->ref);
	auto_free char *key = xasprintf("%s %d %s", name, terms->for_all, json_text(terms->credentials));
	struct pull *pull = map_get(&pulls, key);
	if (pull)
		return pull;

	json *request = json_new_object();
	json_put_str(request, "knownDigest", terms->known_digest);
	json_share(request, "credentials", terms->credentials);
	json_put_bool(request, "forAll", terms->for_all);
	pull = xcalloc(1, sizeof(*pull));
	pull->name = TAKE(name);
	pull->key = TAKE(key);
	pull->puller = pullers_add(terms->ref, request, &handlers, pull);
	TAILQ_INIT(&pull->shares);
	map_put(&pulls, pull->key, pull);
	return pull;
}

struct pull_share *pulls_join(const struct pull_terms *terms, const struct puller_handlers *handlers,
			      void *arg)
{
	struct pull_share *share = xcalloc(1, sizeof(*share));
	*share = (struct pull_share){ .pull = find_or_start(terms), .handlers = handlers, .arg = arg };
	TAILQ_INSERT_TAIL(&share->pull->shares, share, link);
	return share;
}

void pulls_leave(struct pull_share *share)
{
	struct pull *pull = share->pull;
	TAILQ_REMOVE(&pull->shares, share, link);
	free(share);
	if (!TAILQ_EMPTY(&pull->shares))
		return;
	log_info("stopped pulling %s, which nobody wants any more", pull->name);
	pullers_cancel(pull->puller);
	free_pull(map_take(&pulls, pull->key));
}

bool pulls_are_under_way(void)
{
	return map_count(&pulls);
}
