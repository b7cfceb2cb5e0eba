/*
 * amounts.h - what a pod as a whole requests or is limited to
 *
 * CPU is in thousandths, the rest in units. No amount is negative, and sums stop at INT64_MAX.
 */
#pragma once

#include "base/json.h"

/*
 * The most that its containers need at one time, or else what spec.resources says; plus its
 * overhead. A limit is 0, for none, unless the pod or every container has one.
 */
int64_t amounts_request(json *pod, const char *resource);
int64_t amounts_limit(json *pod, const char *resource);

/* The same of those containers that have one. */
int64_t amounts_stated_limit(json *pod, const char *resource);

/* amounts_request() of every resource that the pod names, as a new object. */
json *amounts_requests(json *pod);

/* One of a list of quantities, such as a Node's allocatable; 0 if it is absent or malformed. */
int64_t amounts_in(json *list, const char *resource);

int64_t amounts_sum(int64_t a, int64_t b);

/* Whether a resource is named in a domain other than Kubernetes' own. */
bool amounts_is_extended(const char *resource);
