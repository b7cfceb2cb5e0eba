#include "tests/unit/property.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/log.h"
#include "base/text.h"

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/common_interface_defs.h>
#endif

#define DEFAULT_SEED 1

static struct {
	const char *test; /* NULL outside a loop */
	pid_t pid;
	int64_t seed, round, rounds;
	uint64_t state;
} run;

static int64_t number_from(const char *variable, int64_t least, int64_t fallback)
{
	const char *text = getenv(variable);
	int64_t number = fallback;
	if (text && *text && (text_to_int(text, &number) < 0 || number < least))
		log_fatal("%s must be a whole number from %" PRId64, variable, least);
	return number;
}

static void report_unfinished(void)
{
	if (run.test && run.pid == getpid())
		fprintf(stderr, "%s stopped in round %" PRId64 " with PODVISOR_SEED=%" PRId64 "\n", run.test,
			run.round, run.seed);
	run.test = NULL;
}

void property_begin(const char *test, unsigned rounds)
{
	if (!run.pid) {
		atexit(report_unfinished);
#ifdef __SANITIZE_ADDRESS__
		__sanitizer_set_death_callback(report_unfinished);
#endif
	}
	report_unfinished();
	run.test = test;
	run.pid = getpid();
	run.seed = number_from("PODVISOR_SEED", 0, DEFAULT_SEED);
	run.rounds = number_from("PODVISOR_ROUNDS", 1, rounds);
	run.round = 0;
	run.state = (uint64_t)run.seed;
}

bool property_next(void)
{
	if (run.round++ == run.rounds)
		run.test = NULL;
	return run.test;
}

/* The SplitMix64 generator. */
uint64_t property_bits(void)
{
	uint64_t bits = run.state += 0x9e3779b97f4a7c15;
	bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
	bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
	return bits ^ bits >> 31;
}

int64_t property_range(int64_t low, int64_t high)
{
	uint64_t span = (uint64_t)high - (uint64_t)low + 1, bits = property_bits();
	return (int64_t)((uint64_t)low + (span ? bits % span : bits));
}

size_t property_below(size_t bound)
{
	return (size_t)property_range(0, (int64_t)bound - 1);
}

bool property_chance(unsigned percent)
{
	return property_below(100) < percent;
}

void property_bytes(void *out, size_t len)
{
	for (size_t i = 0; i < len; i++)
		((unsigned char *)out)[i] = (unsigned char)property_bits();
}

char *property_text(const char *alphabet, size_t max_len)
{
	size_t len = property_below(max_len + 1), letters = strlen(alphabet);
	char *text = xcalloc(len + 1, 1);
	for (size_t i = 0; i < len; i++)
		text[i] = alphabet[property_below(letters)];
	return text;
}
