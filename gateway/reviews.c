#include "gateway/reviews.h"

#include <openssl/evp.h>
#include <openssl/sha.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "base/map.h"
#include "podvisor/clock.h"
#include "proto/settings.h"
#include "proto/writes.h"

#define PATIENCE_MS SECONDS(8)
#define PACE_MS 50L
#define BURST 100
#define QUEUE_MS SECONDS(5)
#define MEMORY_MAX 1024 /* of each kind and outcome, so that refusals never displace the others */

static struct kind {
	const char *api_version, *name, *path, *verdict;
	int64_t paced_ms;       /* when the reviews so far would all have begun, without a burst */
	struct map open;        /* struct review by digest */
	struct map memories[2]; /* struct memory by digest; [true] has the favourable ones */
} kinds[] = {
	[REVIEW_TOKEN] = { "authentication.k8s.io/v1", "TokenReview", "tokenreviews",
			   .verdict = "authenticated" },
	[REVIEW_ACCESS] = { "authorization.k8s.io/v1", "SubjectAccessReview", "subjectaccessreviews",
			    .verdict = "allowed" },
};

/* Of a spec, so that no token is kept. */
struct digest {
	char text[2 * SHA256_DIGEST_LENGTH + 1];
};

struct review {
	struct digest digest;
	struct kind *kind;
	json *spec;
	struct request request;
	struct loop_timer timer;
	LIST_HEAD(, inquiry) inquiries;
};

struct memory {
	struct digest digest;
	int64_t until_ms;
	char status[]; /* as text, which is smaller */
};

static struct digest digest_of(json *spec)
{
	const char *text = json_text(spec);
	unsigned char sum[SHA256_DIGEST_LENGTH];
	struct digest digest;
	if (!EVP_Digest(text, strlen(text), sum, NULL, EVP_sha256(), NULL))
		abort();
	EVP_EncodeBlock((unsigned char *)digest.text, sum, sizeof(sum));
	return digest;
}

/* A token may be refused for a passing fault of the server's, so no refusal is kept for long. */
static int64_t life_ms(const struct kind *kind, bool is_favourable)
{
	if (kind == &kinds[REVIEW_ACCESS])
		return is_favourable ? settings.allowed_ttl_ms : settings.denied_ttl_ms;
	return is_favourable ? settings.token_ttl_ms : MIN(settings.token_ttl_ms, settings.denied_ttl_ms);
}

static void remember(const struct review *review, json *status)
{
	bool is_favourable = json_flag(status, review->kind->verdict, false);
	struct map *memories = &review->kind->memories[is_favourable];
	if (map_count(memories) >= MEMORY_MAX)
		free(map_take(memories, ((struct memory *)map_first(memories))->digest.text));
	const char *text = json_text(status);
	struct memory *memory = xcalloc(1, sizeof(*memory) + strlen(text) + 1);
	memory->digest = review->digest;
	memory->until_ms = clock_ms() + life_ms(review->kind, is_favourable);
	memcpy(memory->status, text, strlen(text) + 1);
	map_put(memories, memory->digest.text, memory);
}

/* A new status, or NULL. */
static json *recall(struct kind *kind, const struct digest *digest)
{
	for (struct map *memories = kind->memories; memories < kind->memories + 2; memories++) {
		const struct memory *memory = map_get(memories, digest->text);
		if (memory && clock_ms() < memory->until_ms)
			return json_parse(memory->status, strlen(memory->status), &(struct err){ "" });
		free(map_take(memories, digest->text));
	}
	return NULL;
}

static void conclude(struct review *review, json *status, const char *error)
{
	map_take(&review->kind->open, review->digest.text);
	request_cancel(&review->request);
	loop_timer_stop(&review->timer);
	if (status)
		remember(review, status);
	for (struct inquiry *inquiry; (inquiry = LIST_FIRST(&review->inquiries));) {
		reviews_withdraw(inquiry);
		inquiry->on_answer(inquiry, status, error);
	}
	json_release(&review->spec);
	free(review);
}

static void on_reply(void *arg, int code, json *body, const char *error)
{
	(void)code;
	conclude(arg, json_key(body, "status"), error ? error : "the review has no status");
}

static void on_silence(void *arg)
{
	conclude(arg, NULL, "the API server does not answer");
}

static void begin(void *arg)
{
	struct review *review = arg;
	auto_free char *path = xasprintf("/apis/%s/%s", review->kind->api_version, review->kind->path);
	auto_json json *body = json_new_object();
	json_put_str(body, "apiVersion", review->kind->api_version);
	json_put_str(body, "kind", review->kind->name);
	json_share(body, "spec", review->spec);
	review->request = (struct request){ .on_reply = on_reply, .arg = review };
	request_start(&review->request, "POST", path, body);
	loop_timer_in(&review->timer, PATIENCE_MS, on_silence, review);
}

/* NULL if it would have to wait too long. */
static struct review *plan(struct kind *kind, const struct digest *digest, json *spec)
{
	int64_t due_ms = MAX(kind->paced_ms, clock_ms() - BURST * PACE_MS) + PACE_MS;
	if (due_ms > clock_ms() + QUEUE_MS)
		return NULL;
	kind->paced_ms = due_ms;
	struct review *review = xcalloc(1, sizeof(*review));
	*review = (struct review){ .digest = *digest, .kind = kind, .spec = json_object_get(spec) };
	map_put(&kind->open, digest->text, review);
	loop_timer_at(&review->timer, due_ms, begin, review);
	return review;
}

void reviews_ask(struct inquiry *inquiry, enum review_kind which, json *taken_spec)
{
	auto_json json *spec = taken_spec;
	struct kind *kind = &kinds[which];
	struct digest digest = digest_of(spec);
	auto_json json *status = recall(kind, &digest);
	if (status || settings_standalone()) {
		inquiry->on_answer(inquiry, status, SETTINGS_NO_SERVER);
		return;
	}
	struct review *review = map_get(&kind->open, digest.text);
	review = review ? review : plan(kind, &digest, spec);
	if (!review) {
		inquiry->on_answer(inquiry, NULL, "too many reviews are waiting");
		return;
	}
	inquiry->is_waiting = true;
	LIST_INSERT_HEAD(&review->inquiries, inquiry, link);
}

void reviews_withdraw(struct inquiry *inquiry)
{
	if (TAKE_LEAVING(inquiry->is_waiting, false))
		LIST_REMOVE(inquiry, link);
}
