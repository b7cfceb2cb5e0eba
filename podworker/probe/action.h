/*
 * action.h - what a probe or hook does
 *
 * An action is a handler of the spec with nothing left to look up:
 *
 *	{kind: "exec", command}
 *	{kind: "tcp", host, port}
 *	{kind: "http", host, port, scheme, authority, path, headers: ["Name: value"]}
 *	{kind: "grpc", host, port, authority, service, headers}
 *
 * A probe's has timeoutMs too, and a hook's has anyStatus. Every text is fit to
 * be sent as it is.
 */
#pragma once

#include "base/json.h"

/* Both return a new action, or NULL with the cause in e. pod_ip may be NULL. */
json *action_of_probe(json *probe, json *container, const char *pod_ip, struct err *e);
json *action_of_hook(json *hook, json *container, const char *pod_ip, struct err *e);
