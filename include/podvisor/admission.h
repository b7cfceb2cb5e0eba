/*
 * admission.h - judging an object before the API server stores it
 *
 * The hook runs in a process of its own for each request, so it may block, and if it crashes or hangs
 * only that request fails. Of operator.h it may use op_config() alone.
 *
 * It is called to change the object, and again to judge what all webhooks have made of it. So it must have
 * no effect elsewhere, and leave alone an object that it has changed before. It does not see an UPDATE of
 * nothing but the status or the operator's finalizer. docs/admission.md is the manual.
 */
#pragma once

#include <podvisor/json.h>

struct op_review {
	const char *operation; /* "CREATE", "UPDATE" or "DELETE" */
	json *object;          /* NULL for a DELETE. Change it, and the runtime makes the patch. */
	json *old_object;      /* NULL for a CREATE */
	json *request;         /* the whole AdmissionRequest, with userInfo and dryRun */
	json *warnings;        /* an array, for texts that the client shows */
	bool may_change;       /* false in the second call, whose changes are dropped */
};

/* Set the fields by name: later releases add more. */
struct op_webhook {
	/*
	 * 0 allows the object as the hook has left it. -errno denies it, with the text in e: as Invalid
	 * for -EINVAL and -ERANGE, else as Forbidden.
	 */
	int (*admit)(struct op_review *review, struct err *e);
	/* The name of the kubernetes.io/tls Secret, in the manager's namespace, that has the certificate. */
	const char *secret;
	bool judges_deletes; /* else the hook never sees a DELETE */
};
