/*
 * exchange.h - one request, followed through redirects and a busy server's refusals
 *
 * The Authorization and the form go only to the scheme, host and port of the
 * first URL. After 408, 429 and 5xx the server is asked a few times more.
 */
#pragma once

#include "base/json.h"
#include "nodeworker/puller/download.h"

struct exchange_client {
	struct download *download; /* where the caller reads the last reply */
	bool may_be_plain;         /* whether a URL may be other than HTTPS */
	char *origin;              /* whence the last reply came; the client's owner frees it */
};

/* Returns the last status or -errno. */
int exchange_run(struct exchange_client *client, struct download_request request, struct err *e);

/* The reply's body as a new value, if it is small and JSON. */
json *exchange_read_json(struct exchange_client *client, struct err *e);

/*
 * Describe a reply that was not the one hoped for; returns -EPROTO. The server's own
 * words are left out if they hold one of `secrets`, an array of strings.
 */
int exchange_explain(struct exchange_client *client, int status, json *secrets, struct err *e);

/* Sleep, whatever signals come. */
void exchange_pause(int64_t wait_ms);
