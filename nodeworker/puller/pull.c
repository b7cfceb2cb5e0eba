#include "nodeworker/puller/pull.h"

#include "base/log.h"
#include "base/text.h"
#include "kube/keyring.h"
#include "nodeworker/puller/intake.h"
#include "nodeworker/puller/remote.h"
#include "proto/settings.h"

#define CONFIG_MAX (1 << 20)

struct job {
	const struct store *store;
	const struct pull_request *request;
	json *node_keyring;
	struct digest digest;
	struct buf asides; /* other failures, which may explain the last one */
};

static void note_aside(struct job *job, const char *subject, const struct err *cause)
{
	log_warn("%s: %s", subject, cause->text);
	buf_printf(&job->asides, "; %s: %.300s", subject, cause->text);
}

static void load_node_keyring(struct job *job)
{
	job->node_keyring = json_new_array();
	auto_free char *path = xasprintf("%s/config.json", settings.root_dir);
	auto_buf struct buf text = { 0 };
	struct err e;
	int r = file_read(AT_FDCWD, path, CONFIG_MAX, &text, &e);
	if (r == 0)
		r = keyring_add_text(job->node_keyring, &text, KEYRING_CONFIG_JSON, &e);
	if (r < 0 && r != -ENOENT) {
		auto_free char *subject = xasprintf("%s is ignored", path);
		note_aside(job, subject, &e);
	}
}

static int provide_image(struct job *job, struct remote *remote, struct intake *in, struct err *e)
{
	const struct reference *ref = &job->request->ref;
	const char *known = job->request->known_digest;
	int r = intake_has(in, ref, known) ? remote_is_unchanged(remote, known, e) : 0;
	if (r > 0 && digest_parse(known, &job->digest))
		return 0;
	auto_json json *document = NULL;
	if (r == 0)
		r = remote_resolve(remote, &document, &job->digest, e);
	if (r < 0)
		return err_wrap(e, r, "failed to resolve reference");
	return intake_has(in, ref, job->digest.text) ? 0 : intake_image(in, document, job->digest.text, e);
}

static int attempt(struct job *job, const char *mirror, json *credential, bool is_private, struct err *e)
{
	const struct pull_request *request = job->request;
	struct remote remote = { 0 };
	struct intake in = { .draft = { .store = job->store, .dirfd = -1 },
			     .origin = &remote.origin,
			     .on_progress = request->on_progress,
			     .credential = credential };
	int r = registry_open(&remote.registry, &request->ref, mirror, credential, request->stall_ms, e);
	remote_init(&remote, is_private);
	if (r == 0)
		r = provide_image(job, &remote, &in, e);
	if (r == 0)
		r = intake_name(&in, &request->ref, job->digest.text, false, e);
	registry_close(&remote.registry);
	draft_discard(&in.draft);
	return r;
}

/* Only a refusal is worth another credential. */
static int try_credentials(struct job *job, const char *mirror, struct err *e)
{
	const struct pull_request *request = job->request;
	auto_free char *host = registry_host(&request->ref, mirror);
	auto_json json *of_node = keyring_match(job->node_keyring, host, request->ref.repository);
	json *given = mirror ? NULL : request->credentials;
	if (!json_count(given) && !json_count(of_node))
		return attempt(job, mirror, NULL, false, e);
	int r = -EPROTO;
	json_each(given, credential)
		if (r == -EPROTO)
			r = attempt(job, mirror, credential, !request->for_all, e);
	json_each(of_node, credential)
		if (r == -EPROTO)
			r = attempt(job, mirror, credential, false, e);
	return r;
}

static int try_places(struct job *job, struct err *e)
{
	auto_free char *registry = text_lower(job->request->ref.registry);
	json_each(json_key(settings.registry_mirrors, registry), mirror) {
		const char *url = json_str_or(mirror, "", "");
		if (try_credentials(job, url, e) == 0)
			return 0;
		auto_free char *host = registry_host(&job->request->ref, url);
		auto_free char *subject = xasprintf("mirror %s", host);
		note_aside(job, subject, e);
	}
	return try_credentials(job, NULL, e);
}

int pull_image(const struct store *store, const struct pull_request *request, struct digest *digest,
	       struct err *e)
{
	struct job job = { .store = store, .request = request };
	load_node_keyring(&job);
	struct err cause;
	int r = try_places(&job, &cause);
	if (r < 0)
		err_msg(e, r, "%s%s", cause.text, buf_str(&job.asides));
	else
		*digest = job.digest;
	json_release(&job.node_keyring);
	buf_free(&job.asides);
	return r;
}
