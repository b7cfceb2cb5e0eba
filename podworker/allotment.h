/*
 * allotment.h - resizing in place: what a container asks for, what it has been allotted, and what is in force
 *
 * The spec's resources are a wish until the nodeworker has room for them. So each manifest gets the
 * allotted resources in their place, and nothing else in the worker or its jobs ever sees a wish.
 * What is in force is in an instance's facts.
 */
#pragma once

#include "podworker/pod.h"

/* For each manifest, before anything reads it. */
void allotment_on_manifest(struct pod *pod);

/* The pod has been judged by this manifest, which may be an earlier one. */
void allotment_admit(struct pod *pod, json *claimed);

/* From a step of a pod that is not ending. */
void allotment_step(struct pod *pod);

/* Its sandbox is going. If it is ending, it asks for nothing more. Returns as job_abandon(). */
bool allotment_abandon(struct pod *pod);

void allotment_free(struct pod *pod);
