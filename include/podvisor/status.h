/*
 * status.h - building a status in the form that Kubernetes' conventions ask for
 *
 *	json *status = op_status("Ready");
 *	op_status_condition(status, "Ready", true, "Written", "%d keys", count);
 *	json_put_int(status, "keys", count);
 *
 * A status is the whole of what the operator owns, and the patcher keeps the
 * server that way. Keys that are left out are not touched, a null removes its
 * key, and lists are replaced; but "conditions" merge by type.
 */
#pragma once

#include <podvisor/json.h>

/*
 * A new {phase, observedGeneration}, which also removes the message of an earlier failure. The
 * generation is the one at which the machine last entered its initial state.
 */
json *op_status(const char *phase);

/* Add or replace a condition. Its lastTransitionTime stays for as long as its truth does. */
void op_status_condition(json *status, const char *type, bool truth, const char *reason, const char *format,
			 ...) PRINTF(5, 6);

/* A new status with the phase "Failed" and the message. A condition Ready, if any, becomes false. */
json *op_status_failed(const char *message);
