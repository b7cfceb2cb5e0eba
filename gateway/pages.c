#include "gateway/pages.h"

#include "gateway/ask.h"

static void on_answer(struct visit *v, json *page, void *arg)
{
	struct pages *pages = arg;
	visit_on_gone(v, pages->release, pages);
	str_set(&pages->after, json_str(page, "next"));
	pages->on_page(pages, json_key(page, "sightings"));
}

void pages_next(void *arg)
{
	struct pages *pages = arg;
	json *command = ask_command("sight-all");
	json_put_str(command, "after", pages->after);
	ask(pages->visit, command, on_answer, pages->release, pages);
}

void pages_write(struct pages *pages, const struct buf *text)
{
	if (text->len)
		visit_write(pages->visit, text->data, text->len);
	if (!pages->after) {
		visit_end(pages->visit);
		pages->release(pages);
	} else if (visit_has_room(pages->visit)) {
		pages_next(pages);
	}
}
