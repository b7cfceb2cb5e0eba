#include "gateway/route.h"

const struct route node_routes[] = {
	{ 0 },
};
