/*
 * node.h - what a podworker asks of the nodeworker; every answer wakes the step
 */
#pragma once

#include "base/json.h"

/* The body of NODE_INFO, borrowed; NULL until it has come. */
json *node_info(void);

/* Claim room for the pod, once. Returns the VERDICT with the claim's "pod", as a new value, once it has come.
 */
json *node_claim(json *pod);

/* An EVICT that has come, as a new value; else NULL. */
json *node_take_eviction(void);

/* See proto/inquiry.h. A zeroed struct asks nothing. */
struct question {
	char id[12];
	json *body;   /* while it stands */
	json *answer; /* the last */
};

/* The body is taken over. This takes the place of what it has asked before. */
void node_ask(struct question *question, const char *about, json *body);
void node_withdraw(struct question *question);

/* A zeroed struct wants nothing. */
struct image_want {
	char id[12];
	json *request; /* until it is answered */
	bool pulling;  /* set when the nodeworker says that it asks the registry */
	json *answer;  /* the final IMAGE */
};

/* The request, an IMAGE_WANT, is taken over. */
void node_want_image(struct image_want *want, json *request);

/* Cancel the request, drop the answer. */
void node_forget_image(struct image_want *want);

/* Whether the nodeworker is connected. A worker with a question is woken when that ends. */
bool node_is_up(void);
