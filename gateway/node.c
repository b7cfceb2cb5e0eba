/* The routes that describe the node itself. */
#include <stdlib.h>
#include <string.h>

#include "gateway/ask.h"
#include "gateway/pages.h"
#include "gateway/route.h"

#define JSON_TYPE "application/json"

/* As with kubelet, an API server that is away is no fault of ours: a restart would not mend it. */
static void on_roles(struct visit *v, json *all, void *unused)
{
	(void)unused;
	json_each(all, role) {
		if (json_flag(role, "crashLooping", false)) {
			visit_refuse(v, 500, "the %s keeps dying", json_str_or(role, "role", ""));
			return;
		}
	}
	visit_reply(v, 200, "text/plain; charset=utf-8", "ok", 2);
}

static void serve_health(struct visit *v)
{
	ask(v, ask_command("roles"), on_roles, NULL, NULL);
}

static void on_config(struct visit *v, json *config, void *unused)
{
	(void)unused;
	auto_free char *body = xasprintf("{\"kubeletconfig\":%s}", json_text(config));
	visit_reply(v, 200, JSON_TYPE, body, strlen(body));
}

static void serve_config(struct visit *v)
{
	ask(v, ask_command("config"), on_config, NULL, NULL);
}

/* /pods goes out a page at a time. */

struct listing {
	struct pages pages;
	bool has_begun, has_items;
};

static void listing_free(void *arg)
{
	struct listing *listing = arg;
	free(listing->pages.after);
	free(listing);
}

static void on_page(struct pages *pages, json *sightings)
{
	struct listing *listing = (struct listing *)pages;
	auto_buf struct buf text = { 0 };
	if (!TAKE_LEAVING(listing->has_begun, true)) {
		visit_begin(pages->visit, JSON_TYPE, pages_next);
		buf_puts(&text, "{\"kind\":\"PodList\",\"apiVersion\":\"v1\",\"metadata\":{},\"items\":[");
	}
	json_each(sightings, sighting)
		if (json_str(sighting, "pod.metadata.name") && !json_flag(sighting, "gone", false))
			buf_printf(&text, "%s%s", TAKE_LEAVING(listing->has_items, true) ? "," : "",
				   json_text(json_key(sighting, "pod")));
	if (!pages->after)
		buf_puts(&text, "]}\n");
	pages_write(pages, &text);
}

static void serve_pods(struct visit *v)
{
	struct listing *listing = xcalloc(1, sizeof(*listing));
	listing->pages = (struct pages){ .visit = v, .on_page = on_page, .release = listing_free };
	pages_next(listing);
}

const struct route node_routes[] = {
	{ "/healthz", .takes_head = true, .serve = serve_health },
	{ "/configz", .serve = serve_config },
	{ "/pods", .serve = serve_pods },
	{ 0 },
};
