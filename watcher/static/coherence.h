/*
 * coherence.h - the API server's rules that concern more than one field of a pod
 */
#pragma once

#include "kube/yamlfile.h"

/* `pod` is a value of `file` that has passed conform.h and has its defaults. */
int coherence_check(const struct yamlfile *file, json *pod, struct err *e);
