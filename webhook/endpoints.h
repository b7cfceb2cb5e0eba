/*
 * endpoints.h - each controller's webhook: its port, its certificate and its two paths
 *
 * Controllers may share a port. A caller then gets the certificate of the one whose Service it names
 * in the handshake; else the first that is for the name; else the first.
 */
#pragma once

#include "base/json.h"
#include "podvisor/loop.h"

#define ENDPOINT_MUTATE "mutate"
#define ENDPOINT_VALIDATE "validate"

/* on_change is called when endpoints_open() may do or find something new. */
void endpoints_start(loop_fn *on_change);

/* Listen on each port that has a certificate by now. What is wrong with ports is appended, as text. */
void endpoints_open(json *faults);

/* The name by which the API server calls a controller's Service, to free. */
char *endpoint_host(json *manager, json *controller);
