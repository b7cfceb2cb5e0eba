/*
 * A reference is accepted only if the grammar allows it, its parts cannot alter
 * a URL, and its full name is a spelling of the same reference.
 */
#include <regex.h>

#include "nodeworker/image/reference.h"
#include "tests/fuzz/fuzz.h"

#define LABEL "[a-zA-Z0-9]([a-zA-Z0-9-]*[a-zA-Z0-9])?"
#define REGISTRY "(" LABEL "(\\." LABEL ")*|\\[[0-9a-fA-F:]+])(:[0-9]+)?"
#define PART "[a-z0-9]+(([._]|__|-+)[a-z0-9]+)*"
#define REPOSITORY PART "(/" PART ")*"
#define TAG "[a-zA-Z0-9_][a-zA-Z0-9_.-]*"
#define DIGEST "sha(256|512):[0-9a-f]+"

static regex_t written, full;

int LLVMFuzzerInitialize(int *argc, char ***argv)
{
	(void)argc, (void)argv;
	require(!regcomp(&written, "^(" REGISTRY "/)?" REPOSITORY "(:" TAG ")?(@" DIGEST ")?$",
			 REG_EXTENDED | REG_NOSUB));
	require(!regcomp(&full, "^" REGISTRY "/" REPOSITORY "(:" TAG "|@" DIGEST ")$",
			 REG_EXTENDED | REG_NOSUB));
	return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	auto_free char *text = fuzz_text(data, size);
	struct reference ref, again;
	struct err e = { "" };
	if (reference_parse(text, &ref, &e) < 0) {
		require(*e.text);
		return 0;
	}
	auto_free char *name = reference_text(&ref);
	require(!regexec(&written, text, 0, NULL, 0));
	require(!regexec(&full, name, 0, NULL, 0));
	require(!*ref.tag == digest_is_valid(ref.digest.text));
	require(strlen(ref.registry) + 1 + strlen(ref.repository) <= REFERENCE_NAME_MAX);

	require(reference_parse(name, &again, &e) == 0);
	require(text_equal(again.registry, ref.registry) && text_equal(again.repository, ref.repository));
	require(text_equal(again.tag, ref.tag) && text_equal(again.digest.text, ref.digest.text));
	return 0;
}
