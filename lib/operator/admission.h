/*
 * admission.h - the operator's side of a webhook: one review, in a process of its own (proto/review.h)
 */
#pragma once

#include "podvisor/operator.h"

/* Returns the exit status. Whatever else is printed on standard output goes to standard error. */
int admission_main(const struct op_def *def, bool may_change);

/* The answer to a review, which the hook may change; or NULL if it is malformed. e quotes none of it. */
json *admission_answer(const struct op_def *def, json *review, bool may_change, struct err *e);
