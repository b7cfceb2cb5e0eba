/*
 * route.h - what the gateway serves. A caller is authenticated and authorized before any of it.
 */
#pragma once

#include "https/visit.h"

struct route {
	const char *path; /* "/stats/summary". NULL ends a table. */
	/* How many more segments may follow. Each has passed text_is_name(). */
	size_t least, most;
	bool takes_post, takes_head; /* besides GET */
	/* It reaches into pods, and is off with enableDebuggingHandlers: false. */
	bool is_debugging;
	/* It acts in a pod, and so needs the right to create, whatever the method. */
	bool acts;
	void (*serve)(struct visit *v);
};

extern const struct route node_routes[];   /* node.c */
extern const struct route log_routes[];    /* logs.c */
extern const struct route stream_routes[]; /* stream/routes.c */
extern const struct route usage_routes[];  /* usage/routes.c */

void route_serve(struct visit *v);

/* /healthz alone, to anyone. */
void route_serve_health(struct visit *v);

/* Append {path, least, most} of each. */
void route_list(json *routes);
