#include "supervisor/store/store.h"

void store_start(struct controller *controller)
{
	(void)controller;
}

void store_on_message(struct worker *w, const struct msg *m)
{
	(void)w;
	(void)m;
}

void store_on_exit(struct worker *w, bool whole)
{
	(void)w;
	(void)whole;
}

void store_forget(struct worker *w)
{
	(void)w;
}
