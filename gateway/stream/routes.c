#include "gateway/route.h"

const struct route stream_routes[] = {
	{ 0 },
};
