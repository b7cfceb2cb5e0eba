#include "nodeworker/puller/registry.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "nodeworker/puller/manifest.h"
#include "nodeworker/puller/url.h"

char *registry_host(const struct reference *ref, const char *mirror)
{
	const char *host = mirror ? strstr(mirror, "://") : NULL;
	if (!host)
		return xstrdup(ref->registry);
	host += strlen("://");
	return xstrndup(host, strcspn(host, "/"));
}

static void choose_bases(struct registry *registry)
{
	const char *name = registry->ref->registry;
	const char *host = text_equal(name, "docker.io") ? "registry-1.docker.io" : name;
	auto_free char *plain = xasprintf("http://%s/v2", host);
	auto_free char *secure = xasprintf("https://%s/v2", host);
	const struct trust *trust = &registry->trust;
	bool is_local = url_is_loopback(plain);
	bool plain_first = is_local && !trust->authorities.len && !trust->certificate.len;
	registry->base = plain_first ? TAKE(plain) : TAKE(secure);
	if (is_local || trust->insecure)
		registry->fallback = plain_first ? TAKE(secure) : TAKE(plain);
}

int registry_open(struct registry *registry, const struct reference *ref, const char *mirror,
		  json *credential, int64_t stall_ms, struct err *e)
{
	*registry = (struct registry){ .auth.credential = credential, .ref = ref, .is_mirror = mirror };
	registry->client.download = download_new(&registry->trust, stall_ms);
	auto_free char *host = registry_host(ref, mirror);
	int r = trust_load(&registry->trust, host, e);
	if (mirror)
		registry->base = xasprintf("%s%s", mirror, text_ends(mirror, "/v2") ? "" : "/v2");
	else
		choose_bases(registry);
	return r;
}

void registry_close(struct registry *registry)
{
	download_free(registry->client.download);
	free(registry->client.origin);
	auth_free(&registry->auth);
	trust_free(&registry->trust);
	free(registry->base);
	free(registry->fallback);
}

static int send_question(struct registry *registry, const struct registry_question *question, struct err *e)
{
	bool is_blob = question->part == REGISTRY_BLOBS;
	auto_buf struct buf url = { 0 };
	buf_printf(&url, "%s/%s/%s/%s", registry->base, registry->ref->repository,
		   is_blob ? "blobs" : "manifests", question->version);
	/* By which a mirror of several registries tells them apart. */
	if (registry->is_mirror)
		text_url_parameter(&url, "ns", registry->ref->registry);
	registry->client.may_be_plain = text_starts(registry->base, "http://");
	return exchange_run(&registry->client,
			    (struct download_request){ .url = url.data,
						       .accept = is_blob ? NULL : MANIFEST_TYPES,
						       .authorization = registry->auth.header,
						       .offset = question->offset,
						       .head = question->head },
			    e);
}

/* Whether a first request went to the wrong port, or to one of the other scheme. */
static bool may_be_wrong_scheme(const struct registry *registry, int status)
{
	if (!url_same_origin(registry->client.origin, registry->base))
		return false;
	/* 400 is how most TLS ports answer plain HTTP. A firewall makes port 443 silent. */
	return status == -EIO || status == -ECONNREFUSED ||
	       status == (registry->client.may_be_plain ? 400 : -ETIMEDOUT);
}

static int send_in_either_scheme(struct registry *registry, const struct registry_question *question,
				 struct err *e)
{
	int first = send_question(registry, question, e);
	auto_free char *fallback = TAKE(registry->fallback);
	if (!fallback || !may_be_wrong_scheme(registry, first))
		return first;
	struct err cause = *e;
	if (first > 0)
		err_msg(&cause, -EPROTO, "HTTP %d from %s", first, registry->client.origin);
	str_set(&registry->base, fallback);
	int status = send_question(registry, question, e);
	if (status == 400)
		status = exchange_explain(&registry->client, status, NULL, e);
	if (status == -ECONNREFUSED && first == status)
		*e = cause;
	else if (status < 0)
		return err_wrap(e, status, "%.400s, and then", cause.text);
	return status;
}

int registry_ask(struct registry *registry, const struct registry_question *question, struct err *e)
{
	int status = send_in_either_scheme(registry, question, e);
	/* Any request may be the one that finds the token expired. */
	if (status == 401 && url_same_origin(registry->client.origin, registry->base)) {
		int r = auth_answer(&registry->auth, &registry->client, registry->ref->repository, e);
		if (r != 0)
			status = r < 0 ? r : send_question(registry, question, e);
	}
	if (status < 0 || status == 200 || (status == 206 && question->offset))
		return status;
	return exchange_explain(&registry->client, status, registry->auth.secrets, e);
}
