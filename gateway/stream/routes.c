#include "gateway/route.h"
#include "gateway/stream/forward.h"
#include "gateway/stream/remote.h"

/* /ROUTE/NAMESPACE/POD[/UID], and then `after` more segments. */
static const char *pod_uid(const struct visit *v, size_t after)
{
	return visit_segment_count(v) > 3 + after ? visit_segment(v, 3) : NULL;
}

static void serve_exec(struct visit *v)
{
	ask_for_pod(v, pod_uid(v, 1), remote_exec);
}

static void serve_attach(struct visit *v)
{
	ask_for_pod(v, pod_uid(v, 1), remote_attach);
}

static void serve_port_forward(struct visit *v)
{
	ask_for_pod(v, pod_uid(v, 0), forward_serve);
}

const struct route stream_routes[] = {
	{ "/exec", 3, 4, .takes_post = true, .is_debugging = true, .acts = true, .serve = serve_exec },
	{ "/attach", 3, 4, .takes_post = true, .is_debugging = true, .acts = true, .serve = serve_attach },
	{ "/portForward", 2, 3, .takes_post = true, .is_debugging = true, .acts = true,
	  .serve = serve_port_forward },
	{ 0 },
};
