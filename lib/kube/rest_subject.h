/*
 * rest_subject.h - what a request is about, as the API server's authorizer reads its path
 */
#pragma once

#include <stdbool.h>

/* Parts that the path lacks are empty, and long ones are cut. All stay escaped. */
struct rest_subject {
	char group[256], namespace[64], resource[64], subresource[64];
	bool names_one, watches;
};

/* A path that is not a resource's, such as one of discovery, gives an empty `resource`. */
struct rest_subject rest_subject_of(const char *path);

/*
 * The right that a request needs, such as `"patch" on "pods/status" in namespace "a"`, for the
 * caller to free. The arguments are as in struct rest_request.
 */
char *rest_subject_right(const char *method, const char *path, const char *content_type);
