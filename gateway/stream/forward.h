/*
 * forward.h - /portForward: TCP connections into a pod, each on a data stream and an error stream
 */
#pragma once

#include "gateway/ask.h"

ask_fn forward_serve;
