/*
 * podvisor-puller - fetch and unpack one image, or run one errand in the store, then exit
 *
 * The nodeworker starts it; image/pullers.h and errands.h have what they say.
 * It has one thing to do, so it blocks, and it may be killed at any moment.
 */
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/child.h"
#include "base/log.h"
#include "nodeworker/image/pullers.h"
#include "nodeworker/puller/draft.h"
#include "nodeworker/puller/errand.h"
#include "nodeworker/puller/pull.h"
#include "proto/role.h"
#include "proto/settings.h"

#define REQUEST_MAX (4 << 20)

/* What does not fit is dropped, since the next packet says it all again. */
static void send_progress(void *arg, json *progress)
{
	(void)arg;
	const char *text = json_text(progress);
	send(PULLERS_PROGRESS_FD, text, strlen(text), MSG_DONTWAIT);
}

static int pull(const struct store *store, json *request, json *reply, struct err *e)
{
	struct pull_request wanted = { .known_digest = json_str(request, "knownDigest"),
				       .credentials = json_key(request, "credentials"),
				       .for_all = json_flag(request, "forAll", false),
				       .on_progress =
					       json_flag(request, "progress", false) ? send_progress : NULL,
				       .stall_ms = json_int(request, "stallMs", 0) };
	struct digest digest;
	int r = reference_parse(json_str_or(request, "image", ""), &wanted.ref, e);
	if (r == 0)
		r = pull_image(store, &wanted, &digest, e);
	if (r == 0)
		json_put_str(reply, "digest", digest.text);
	return r;
}

static int serve(json *request, json *reply, struct err *e)
{
	struct store store;
	int r = store_open(&store, settings.state_dir, e);
	if (r < 0)
		return r;
	r = json_flag(request, "sweep", false) ? draft_sweep(&store, e) : pull(&store, request, reply, e);
	store_close(&store);
	return r;
}

int main(int argc, char **argv)
{
	(void)argc;
	role_prepare(argv, "puller");
	child_resist_stop(settings.hang_timeout_ms / 3);
	struct err e;
	auto_json json *request = json_read_fd(STDIN_FILENO, REQUEST_MAX, &e);
	if (!request)
		log_fatal("read the request: %s", e.text);
	if (json_str(request, "errand"))
		return errand_run(request);
	auto_json json *reply = json_new_object();
	int r = serve(request, reply, &e);
	if (json_flag(request, "sweep", false)) {
		if (r < 0)
			log_warn("%s", e.text);
		return r < 0;
	}
	if (r < 0)
		json_put_str(reply, "error", e.text);
	if (r == -ENOSPC || r == -EDQUOT)
		json_put_bool(reply, "wasFull", true);
	const char *text = json_text(reply);
	return file_write_all(STDOUT_FILENO, text, strlen(text)) < 0 || r < 0;
}
