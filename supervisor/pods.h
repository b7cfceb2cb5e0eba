/*
 * pods.h - all that the supervisor knows of pods
 */
#pragma once

#include "supervisor/workers.h"

/* Needs the settings. The result lasts. */
struct controller *pods_controller(void);
