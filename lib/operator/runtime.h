/*
 * runtime.h - a worker process: joins the machine to the supervisor, the patcher and the disk
 */
#pragma once

#include "podvisor/operator.h"

/* Once the settings, the link and the home are known. Returns the exit status. */
int runtime_main(const struct op_def *def, bool salvaging);
