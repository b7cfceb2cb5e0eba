/*
 * rpc.h - a gRPC call to a plugin's socket, on a connection of its own
 */
#pragma once

#include "nodeworker/plugin/grpc/codec.h"

/* A call that has taken this long is worth telling of. */
#define RPC_SLOW_MS 5000

struct rpc_order {
	const char *socket;
	const ProtobufCServiceDescriptor *service;
	const char *method; /* it must last */
	json *request;      /* stays the caller's; may be NULL */
	int64_t timeout_ms; /* 0: the replies are a stream, which always ends with an error */
	/* From the loop, with one of the two. The call is idle by then, unless a stream goes on. */
	void (*on_reply)(void *arg, json *reply, const char *error);
	void *arg;
};

/* A zeroed struct is idle. */
struct rpc {
	struct rpc_run *run;
	const char *method;
	int64_t began_ms;
};

/* Takes the place of a call under way. */
void rpc_start(struct rpc *call, const struct rpc_order *order);
void rpc_cancel(struct rpc *call);

static inline bool rpc_is_idle(const struct rpc *call)
{
	return !call->run;
}
