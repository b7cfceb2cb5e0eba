/*
 * review.h - how podvisor-webhook has an operator judge one request
 *
 *	PROGRAM --run-dir=DIR --controller=NAME --mode=mutate|validate --admit
 *
 * Standard input is an AdmissionReview as it came. The program writes the one that answers it to standard
 * output, and exits with 0. If the input is no such review, it writes why, and exits with REVIEW_MALFORMED.
 */
#pragma once

#define REVIEW_API_VERSION "admission.k8s.io/v1"
#define REVIEW_KIND "AdmissionReview"

/* Of a request and of an answer. An UPDATE has two objects, and the API server takes 3 MiB for one. */
#define REVIEW_MAX (7 << 20)

#define REVIEW_MALFORMED 65
