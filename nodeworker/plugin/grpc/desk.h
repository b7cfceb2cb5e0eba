/*
 * desk.h - a gRPC server for one method, whose answer is known at once and is empty
 *
 * It has 32 callers at a time at most, and hangs up on each after 30 s.
 */
#pragma once

#include "base/loop.h"
#include "nodeworker/plugin/grpc/codec.h"

/* Zero it, and set the first three. It lasts for ever. */
struct desk {
	const ProtobufCServiceDescriptor *service; /* with one method */
	const char *method;                        /* its name on the wire */
	int (*serve)(json *request, struct err *e);

	struct loop_io io;
	unsigned callers;
};

/* Replaces what has that name, and the socket that it listened on before. */
int desk_open(struct desk *desk, const char *dir, const char *name, struct err *e);
