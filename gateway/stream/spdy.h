/*
 * spdy.h - SPDY/3.1 as Kubernetes speaks it: the client opens every stream, and there is no flow control
 */
#pragma once

#include "base/buf.h"
#include "gateway/stream/codec.h"

/* The most that a control frame may hold, and that its header block may inflate to. */
#define SPDY_MAX_CONTROL (16 * 1024)

struct codec *spdy_new(codec_send_fn *send, void *arg);

/* Append the dictionary with which header blocks are compressed. */
void spdy_dictionary(struct buf *out);
