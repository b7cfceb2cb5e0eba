/*
 * /stats/summary. Each page of pods is gauged, has its directories surveyed, and is written. If no
 * request has taken readings lately, a pass that writes nothing goes first, so that there are rates.
 */
#include <stdlib.h>

#include "base/text.h"
#include "gateway/pages.h"
#include "gateway/usage/rates.h"
#include "gateway/usage/routes.h"
#include "gateway/usage/stats.h"
#include "podvisor/clock.h"

/* How long a page waits for large directories; but not once the request is old, or many would add up. */
#define PATIENCE_MS SECONDS(1)
#define OLD_MS SECONDS(5)

struct summary {
	struct pages pages;
	bool is_brief, has_begun, has_pods;
	int64_t pass_ms;
	struct loop_timer pause;
	json *host_network;

	/* The page at hand. */
	struct gauged_pod **pods;
	size_t count;
	struct survey survey;
};

static void drop_page(struct summary *s)
{
	while (s->count)
		gauge_pod_free(&s->pods[--s->count]);
	free_and_clear(&s->pods);
	survey_clear(&s->survey);
}

static void summary_free(void *arg)
{
	struct summary *s = arg;
	drop_page(s);
	loop_timer_stop(&s->pause);
	json_release(&s->host_network);
	free(s->pages.after);
	free(s);
}

static void take_page(struct summary *s, json *sightings)
{
	s->pods = xcalloc(json_count(sightings) + 1, sizeof(void *));
	json_each(sightings, sighting) {
		s->pods[s->count] = gauge_pod(sighting);
		s->count += s->pods[s->count] != NULL;
	}
}

static void write_page(void *arg)
{
	struct summary *s = arg;
	const struct survey *survey = s->is_brief ? NULL : &s->survey;
	auto_buf struct buf text = { 0 };
	if (!TAKE_LEAVING(s->has_begun, true)) {
		s->host_network = survey ? stats_host_network() : NULL;
		auto_json json *node = stats_node(survey, s->host_network);
		visit_begin(s->pages.visit, "application/json", pages_next);
		buf_printf(&text, "{\"node\":%s,\"pods\":[", json_text(node));
	}
	for (size_t i = 0; i < s->count; i++) {
		auto_json json *pod = stats_pod(s->pods[i], survey, s->host_network);
		buf_printf(&text, "%s%s", TAKE_LEAVING(s->has_pods, true) ? "," : "", json_text(pod));
	}
	drop_page(s);
	if (!s->pages.after) {
		buf_puts(&text, "]}\n");
		rates_end_pass(s->pass_ms, clock_ms());
		if (survey)
			survey_forget(s->pass_ms);
	}
	pages_write(&s->pages, &text);
}

static void on_page(struct pages *pages, json *sightings)
{
	struct summary *s = (struct summary *)pages;
	take_page(s, sightings);
	if (!s->is_brief && !s->has_begun)
		stats_survey_node(&s->survey);
	for (size_t i = 0; i < s->count && !s->is_brief; i++)
		stats_survey_pod(&s->survey, s->pods[i]);
	survey_wait(&s->survey, clock_ms() - s->pass_ms < OLD_MS ? PATIENCE_MS : 0, write_page, s);
}

static void begin_pass(void *arg)
{
	struct summary *s = arg;
	s->pass_ms = clock_ms();
	pages_next(s);
}

static void answer_when_ready(struct summary *s)
{
	s->pages.on_page = on_page;
	loop_timer_in(&s->pause, rates_ready_in_ms(clock_ms()), begin_pass, s);
}

static void on_priming_page(struct pages *pages, json *sightings)
{
	struct summary *s = (struct summary *)pages;
	take_page(s, sightings);
	drop_page(s);
	if (pages->after) {
		pages_next(s);
		return;
	}
	gauge_node();
	rates_end_pass(s->pass_ms, clock_ms());
	answer_when_ready(s);
}

void usage_serve_summary(struct visit *v)
{
	struct summary *s = xcalloc(1, sizeof(*s));
	s->pages = (struct pages){ .visit = v, .on_page = on_priming_page, .release = summary_free };
	s->is_brief = text_equal(visit_parameter(v, "only_cpu_and_memory"), "true");
	visit_on_gone(v, summary_free, s);
	if (rates_ready_in_ms(clock_ms()) < 0)
		begin_pass(s);
	else
		answer_when_ready(s);
}
