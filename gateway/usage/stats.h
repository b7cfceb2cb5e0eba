/*
 * stats.h - the parts of kubelet's Summary (k8s.io/kubelet/pkg/apis/stats/v1alpha1), as new objects
 *
 * A figure that cannot be had is left out. With a NULL survey there are only cpu and memory.
 */
#pragma once

#include "base/survey.h"
#include "gateway/usage/gauge.h"

/* The node's interfaces, as a new NetworkStats or NULL. Pods on the host's network share it. */
json *stats_host_network(void);

/* Add the directories that the next will look up. */
void stats_survey_node(struct survey *survey);
json *stats_node(const struct survey *survey, json *host_network);

void stats_survey_pod(struct survey *survey, const struct gauged_pod *pod);
json *stats_pod(const struct gauged_pod *pod, const struct survey *survey, json *host_network);
