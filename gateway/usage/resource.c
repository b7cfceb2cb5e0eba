/*
 * /metrics/resource. The format wants each family in one piece, so all pages are read first, and
 * a few numbers kept of each container. The text is then made as the caller takes it.
 */
#include <stdlib.h>

#include "base/map.h"
#include "gateway/pages.h"
#include "gateway/usage/exposition.h"
#include "gateway/usage/gauge.h"
#include "gateway/usage/rates.h"
#include "gateway/usage/routes.h"
#include "podvisor/clock.h"

#define PIECE_BYTES (16 << 10)

enum scope { OF_NODE, OF_POD, OF_CONTAINER };
enum figure { CPU, MEMORY, START, FIGURES };

static const struct family {
	enum scope scope;
	enum figure figure;
	const char *name, *help;
} families[] = {
	{ OF_CONTAINER, CPU, "container_cpu_usage_seconds_total",
	  "Processor time that the container has used." },
	{ OF_CONTAINER, MEMORY, "container_memory_working_set_bytes", "The container's working set." },
	{ OF_CONTAINER, START, "container_start_time_seconds",
	  "When the container started, since the epoch." },
	{ OF_NODE, CPU, "node_cpu_usage_seconds_total", "Processor time that the node has used." },
	{ OF_NODE, MEMORY, "node_memory_working_set_bytes", "The node's working set." },
	{ OF_POD, CPU, "pod_cpu_usage_seconds_total", "Processor time that the pod has used." },
	{ OF_POD, MEMORY, "pod_memory_working_set_bytes", "The pod's working set." },
};

struct row {
	enum scope scope;
	char *container;
	int64_t wall_ms, figures[FIGURES]; /* 0 or less: none */
};

/* A pod or the node. Its own row is the first. */
struct subject {
	char *namespace, *name;
	size_t count;
	struct row rows[];
};

struct scrape {
	struct pages pages;
	int64_t pass_ms;
	struct map subjects; /* by "namespace/name"; the node has "" */
	bool has_failed;

	size_t family;
	struct map_cursor cursor; /* at its end between families */
	struct loop_timer turn;
};

static void subject_free(void *arg)
{
	struct subject *subject = arg;
	for (size_t i = 0; i < subject->count; i++)
		free(subject->rows[i].container);
	free(subject->namespace);
	free(subject->name);
	free(subject);
}

static void scrape_free(void *arg)
{
	struct scrape *s = arg;
	loop_timer_stop(&s->turn);
	map_clear(&s->subjects, subject_free);
	free(s->pages.after);
	free(s);
}

/* Writing. */

static void put_subject(struct buf *out, const struct family *family, const struct subject *subject)
{
	for (const struct row *row = subject->rows; row < subject->rows + subject->count; row++)
		if (row->scope == family->scope && row->figures[family->figure] > 0)
			exposition_sample(
				out, family->name,
				(struct sample){ { { "container", row->container },
						   { "namespace", subject->namespace },
						   { "pod", subject->name } },
						 .value = row->figures[family->figure],
						 .decimals = family->figure == CPU ? 9 : 0,
						 .wall_ms = family->figure == START ? 0 : row->wall_ms });
}

static void write_piece(void *arg)
{
	struct scrape *s = arg;
	auto_buf struct buf text = { 0 };
	while (text.len < PIECE_BYTES && s->family < COUNT(families)) {
		const struct family *family = &families[s->family];
		if (!s->cursor.next) {
			exposition_head(&text, family->name, family->figure == CPU ? "counter" : "gauge",
					family->help);
			s->cursor = map_begin(&s->subjects);
		}
		put_subject(&text, family, map_next(&s->cursor));
		s->family += !s->cursor.next;
	}
	bool is_last = s->family == COUNT(families);
	if (is_last) {
		const char *name = "resource_scrape_error";
		exposition_head(&text, name, "gauge", "1 if the node's own use could not be read, else 0.");
		exposition_sample(&text, name, (struct sample){ .value = s->has_failed });
	}
	visit_write(s->pages.visit, text.data, text.len);
	if (is_last) {
		visit_end(s->pages.visit);
		scrape_free(s);
	} else if (visit_has_room(s->pages.visit)) {
		loop_timer_in(&s->turn, 0, write_piece, s);
	}
}

/* Reading. */

static struct subject *subject_new(size_t rows)
{
	return xcalloc(1, sizeof(struct subject) + rows * sizeof(struct row));
}

static struct row *add_row(struct subject *subject, enum scope scope, const struct gauge *g,
			   int64_t started_s)
{
	struct row *row = &subject->rows[subject->count++];
	*row = (struct row){ scope, NULL, g->wall_ms, { g->cpu_ns, g->memory.working_set, started_s } };
	return row;
}

/* A pod that was deleted by force may still run beside its successor, and a series must not come twice. */
static void add_pod(struct scrape *s, const struct gauged_pod *pod)
{
	auto_free char *key = xasprintf("%s/%s", pod->namespace, pod->name);
	int64_t started_s = clock_parse(json_str(pod->sighting, "pod.status.startTime"));
	struct subject *namesake = map_get(&s->subjects, key);
	if (namesake && namesake->rows[0].figures[START] >= started_s)
		return;
	if (namesake)
		subject_free(namesake);
	struct subject *subject = subject_new(1 + pod->count);
	subject->namespace = xstrdup(pod->namespace);
	subject->name = xstrdup(pod->name);
	add_row(subject, OF_POD, &pod->gauge, started_s);
	for (const struct gauged_container *c = pod->containers; c < pod->containers + pod->count; c++)
		add_row(subject, OF_CONTAINER, &c->gauge, c->started_s)->container = xstrdup(c->name);
	map_put(&s->subjects, key, subject);
}

static void on_page(struct pages *pages, json *sightings)
{
	struct scrape *s = (struct scrape *)pages;
	json_each(sightings, sighting) {
		auto_gauged struct gauged_pod *pod = gauge_pod(sighting);
		if (pod)
			add_pod(s, pod);
	}
	if (pages->after) {
		pages_next(s);
		return;
	}
	struct gauge whole = gauge_node().whole;
	struct subject *node = subject_new(1);
	add_row(node, OF_NODE, &whole, 0);
	map_put(&s->subjects, "", node);
	s->has_failed = whole.cpu_ns <= 0 || whole.memory.working_set <= 0;
	rates_end_pass(s->pass_ms, clock_ms());
	visit_begin(pages->visit, EXPOSITION_TYPE, write_piece);
	write_piece(s);
}

void usage_serve_resource(struct visit *v)
{
	struct scrape *s = xcalloc(1, sizeof(*s));
	s->pages = (struct pages){ .visit = v, .on_page = on_page, .release = scrape_free };
	s->pass_ms = clock_ms();
	pages_next(s);
}
