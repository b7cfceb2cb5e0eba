#include "gateway/usage/routes.h"

#include "gateway/route.h"

const struct route usage_routes[] = {
	{ .path = "/stats/summary", .takes_post = true, .serve = usage_serve_summary },
	{ .path = "/metrics/resource", .serve = usage_serve_resource },
	{ .path = "/metrics", .serve = usage_serve_metrics },
	{ 0 },
};
