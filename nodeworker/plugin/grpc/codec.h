/*
 * codec.h - gRPC's messages as JSON, by protobuf-c and the .proto files beside this one
 *
 * A map is an object. What is absent or of another type is encoded as zero, and a message that is absent
 * is left out. Nothing here does I/O.
 */
#pragma once

#include <protobuf-c/protobuf-c.h>

#include "base/json.h"

#define CODEC_MESSAGE_MAX (4 << 20)

extern const ProtobufCServiceDescriptor csi__v1__node__descriptor;
extern const ProtobufCServiceDescriptor pluginregistration__registration__descriptor;
extern const ProtobufCServiceDescriptor v1beta1__registration__descriptor;
extern const ProtobufCServiceDescriptor v1beta1__device_plugin__descriptor;

/* Append one message, with the five bytes that frame it. */
void codec_encode(const ProtobufCMessageDescriptor *type, json *value, struct buf *out);

/* Take the first message off `in`, as a new object. -EAGAIN if it is not whole yet. */
int codec_decode(const ProtobufCMessageDescriptor *type, struct buf *in, json **out, struct err *e);
