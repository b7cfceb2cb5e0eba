/*
 * controller.h - a kind of object that has workers: a node's pods, or what one of a manager's controllers
 * manages
 */
#pragma once

#include "base/json.h"

/* Zero it, set what applies of the first three groups, and hand it to workers_manage(). It lasts for ever. */
struct controller {
	const char *role;  /* of its workers: "podworker", or the controller's name */
	const char *home;  /* where its objects have their directories; see lib/operator/home.h */
	const char *query; /* see feed.h; NULL without an API server */

	/* A node's pods. */
	const char *local_query;
	bool (*is_local)(const char *uid);
	bool (*is_mirror)(json *metadata);        /* it only stands for a local object, and gets no worker */
	bool (*was_turned_away)(const char *uid); /* by its record; a local object then gets another try */

	/* A manager's controller. */
	const char *name, *program;
	json *charter; /* as saved; see proto/charter.h */
	int64_t max_workers;

	struct roster *roster;
	struct seats *seats;
	struct store_part *store;
	char *option;
};
