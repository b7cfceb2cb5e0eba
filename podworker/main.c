/*
 * podvisor-podworker - one pod's state machine, on the operator runtime
 */
#include "podworker/states.h"

int main(int argc, char **argv)
{
	(void)argc;
	return op_main(argv, &pod_operator);
}
