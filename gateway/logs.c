#include "gateway/route.h"

const struct route log_routes[] = {
	{ 0 },
};
