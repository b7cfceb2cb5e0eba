#include "proto/role.h"

int main(int argc, char **argv)
{
	static const struct role_hooks hooks = { 0 };
	(void)argc;
	role_start(argv, "gateway", ROLE_GATEWAY, "gateway", &hooks);
	return loop_run();
}
