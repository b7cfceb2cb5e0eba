/*
 * request.h - any single request to the API server, made by the patcher
 *
 * For what children.h does not offer. It is tried once, though the server may
 * see it twice if the patcher dies. Nothing here waits, and JSON stays the caller's.
 */
#pragma once

#include <podvisor/json.h>

#define PATCH_STRATEGIC "application/strategic-merge-patch+json"
#define PATCH_MERGE "application/merge-patch+json"
#define PATCH_JSON "application/json-patch+json"
#define PATCH_APPLY "application/apply-patch+yaml"

/* Zero it, set the first group, and keep it until it is answered or cancelled. */
struct request {
	/* code is the HTTP status, or 0 without an answer. There is a body on success, else an error. */
	void (*on_reply)(void *arg, int code, json *body, const char *error);
	void *arg;
	const char *patch_type; /* of a PATCH; NULL: PATCH_STRATEGIC */

	char id[12];
	json *message; /* NULL unless under way */
};

/* The path has its query, already escaped. body may be NULL. Takes the place of one under way. */
void request_start(struct request *request, const char *method, const char *path, json *body);
void request_cancel(struct request *request);
