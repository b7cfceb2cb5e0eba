/*
 * footprint.h - the ephemeral storage that a pod takes: its logs, its containers' writes, its emptyDirs
 */
#pragma once

#include "base/json.h"
#include "base/survey.h"

/* Each is a new array of directories. `pod_dir` holds its volumes. */
json *footprint_of_pod(json *pod, const char *pod_dir);
json *footprint_of_instance(json *pod, const char *container, const char *id);
json *footprint_of_volume(json *volume, const char *pod_dir); /* empty unless it is an emptyDir on disk */

void footprint_survey(struct survey *survey, json *dirs);

/* The sum of what has been measured; only `used` and `inodes_used` are set. */
struct disk_usage footprint_sum(const struct survey *survey, json *dirs);
