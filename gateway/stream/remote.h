/*
 * remote.h - /exec and /attach: a console's streams, and how it ended, for a caller
 */
#pragma once

#include "gateway/ask.h"

/* The visit's last segment names the container. */
ask_fn remote_exec, remote_attach;
