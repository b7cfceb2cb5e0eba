/*
 * stocks.h - device plugins, and the devices that each has for its resource
 *
 * They register at <root dir>/device-plugins/kubelet.sock. A new nodeworker makes that anew, which most
 * plugins answer, and also calls those that it knew:
 *
 *	<state dir>/device-plugins.json   {version, resources: {name: {endpoint, devices: {id: is healthy}}}}
 *
 * The devices of a plugin that has gone are unhealthy at once, and no capacity after five minutes.
 */
#pragma once

#include "base/json.h"
#include "base/loop.h"

#define STOCKS_VERSION "v1beta1"

struct stock {
	char *resource, *endpoint;
	json *devices; /* {id: is healthy} */
	json *options; /* as in devices.proto; NULL until it has listed its devices, and once it has gone */
	char *fault;   /* why it has gone, or NULL */
};

void stocks_start(loop_fn *on_change);

/* For a plugin that has come another way. */
int stocks_register(const char *resource, const char *version, const char *endpoint, struct err *e);

/* NULL if no plugin has ever had that resource. */
const struct stock *stocks_find(const char *resource);

/* Put the resources into a Node's capacity, unless that is NULL, and its allocatable. */
void stocks_count(json *capacity, json *allocatable);
