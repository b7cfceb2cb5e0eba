/*
 * outcome.h - podvisorctl's exit codes
 *
 * Scripts depend on the numbers. --help prints the table, and a test holds the
 * manual pages to that.
 */
#pragma once

/* clang-format off */
#define OUTCOMES(X) \
	X(DONE,        0, "Success.") \
	X(FAILED,      1, "The command failed.") \
	X(USAGE,       2, "The command line is wrong, or several pods have that name.") \
	X(UNREACHABLE, 3, "No supervisor can be reached, or it did not answer in time.") \
	X(NOT_FOUND,   4, "There is no such pod, container, role or image.") \
	X(FORBIDDEN,   5, "This user is not permitted.") \
	X(UNHEALTHY,   6, "The status shows a problem.")

enum outcome {
#define X(name, code, meaning) OUTCOME_##name = (code),
	OUTCOMES(X)
#undef X
};
/* clang-format on */
