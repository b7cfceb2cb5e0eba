/*
 * node.h - what a podworker asks of the nodeworker; every answer wakes the step
 */
#pragma once

#include "base/json.h"

/* The body of NODE_INFO, borrowed; NULL until it has come. */
json *node_info(void);

/* Claim room for the pod, once. Returns the VERDICT, borrowed; NULL until it has come. */
json *node_claim(json *pod);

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
