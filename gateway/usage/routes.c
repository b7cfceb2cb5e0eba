#include "gateway/route.h"

const struct route usage_routes[] = {
	{ 0 },
};
