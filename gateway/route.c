#include "gateway/route.h"

#include <string.h>

#include "base/text.h"
#include "gateway/guard.h"
#include "proto/settings.h"

static const struct route *const tables[] = { node_routes, log_routes, stream_routes, usage_routes };

static bool matches(const struct route *route, const struct visit *v)
{
	auto_free char *path = xstrdup(route->path + 1);
	size_t at = 0;
	for (char *rest = path; rest; at++)
		if (!text_equal(strsep(&rest, "/"), visit_segment(v, at)))
			return false;
	size_t more = visit_segment_count(v) - at;
	if (more < route->least || more > route->most)
		return false;
	for (; visit_segment(v, at); at++)
		if (!text_is_name(visit_segment(v, at)))
			return false;
	return true;
}

static const struct route *find(const struct visit *v)
{
	for (size_t i = 0; i < COUNT(tables); i++)
		for (const struct route *route = tables[i]; route->path; route++)
			if (matches(route, v))
				return route;
	return NULL;
}

static const char *methods_of(const struct route *route)
{
	return route->takes_post ? "GET, POST" : route->takes_head ? "GET, HEAD" : "GET";
}

static void dispatch(struct visit *v, const struct route *route)
{
	const char *method = visit_method(v);
	if (!route) {
		visit_refuse(v, 404, "404 page not found");
	} else if (route->is_debugging && !settings.enable_debugging) {
		visit_refuse(v, 405, "Debug endpoints are disabled.");
	} else if (strstr(methods_of(route), method)) {
		route->serve(v);
	} else {
		visit_add_header(v, "Allow", methods_of(route));
		visit_refuse(v, 405, "%s takes no %s", route->path, method);
	}
}

static void serve_authorized(struct visit *v)
{
	dispatch(v, find(v));
}

void route_serve(struct visit *v)
{
	const struct route *route = find(v);
	guard_check(v, route && route->acts, serve_authorized);
}

void route_serve_health(struct visit *v)
{
	dispatch(v, text_equal(visit_segment(v, 0), "healthz") ? find(v) : NULL);
}

void route_list(json *routes)
{
	for (size_t i = 0; i < COUNT(tables); i++) {
		for (const struct route *route = tables[i]; route->path; route++) {
			json *entry = json_push(routes, json_new_object());
			json_put_str(entry, "path", route->path);
			json_put_int(entry, "least", (int64_t)route->least);
			json_put_int(entry, "most", (int64_t)route->most);
		}
	}
}
