#include "nodeworker/image/access.h"

#include <string.h>

#include "nodeworker/puller/hash.h"
#include "nodeworker/puller/intake.h"
#include "tests/unit/literal.h"
#include "tests/unit/scratch.h"

#define ANYBODY (-1)

static struct store store;
static struct digest digest;

static int enter(void **state)
{
	struct err e;
	digest = hash_of("sha256:", "", 0);
	return scratch_enter(state) || store_open(&store, ".", &e);
}

static int leave(void **state)
{
	store_close(&store);
	return scratch_leave(state);
}

static struct reference reference_to(const char *name)
{
	struct reference ref;
	struct err e;
	assert_succeeds(reference_parse(name, &ref, &e), e);
	return ref;
}

static json *credential_of(int user)
{
	return literal("{'username':'user','password':'hush %d'}", user);
}

static void pull_as(const char *name, int user)
{
	struct reference ref = reference_to(name);
	auto_json json *credential = credential_of(user);
	struct intake in = { .draft = { .store = &store, .dirfd = -1 },
			     .origin = &(struct origin){ .restricted = user != ANYBODY },
			     .credential = credential };
	struct err e;
	assert_succeeds(intake_name(&in, &ref, digest.text, false, &e), e);
	draft_discard(&in.draft);
}

static bool allows(const char *name, int user)
{
	struct reference ref = reference_to(name);
	auto_json json *credentials = json_new_array();
	if (user != ANYBODY)
		json_push(credentials, credential_of(user));
	return access_allows(&store, &ref, digest.text, credentials);
}

static char *path_of(const char *name)
{
	struct reference ref = reference_to(name);
	return access_path(&store, &ref, digest.text);
}

TEST(a_repository_admits_those_who_pulled_until_one_needed_no_credentials)
{
	property_rounds(8) {
		auto_free char *name = xasprintf("r.test/%llx", (unsigned long long)property_bits());
		bool open = false, pulled[3] = { false };
		for (int step = 0; step < 4; step++) {
			int user = (int)property_range(ANYBODY, COUNT(pulled) - 1);
			auto_free char *tagged = xasprintf("%s:%d", name, step);
			pull_as(tagged, user);
			*(user == ANYBODY ? &open : &pulled[user]) = true;
			assert_int_equal(allows(name, ANYBODY), open);
			for (int other = 0; other < (int)COUNT(pulled); other++)
				assert_int_equal(allows(name, other), open || pulled[other]);
		}
	}
}

TEST(hashes_are_salted_and_the_oldest_goes)
{
	pull_as("r.test/a", 0);
	pull_as("r.test/b", 0);
	auto_free char *path = path_of("r.test/a");
	auto_free char *text = file_first_line(path);
	auto_free char *other_path = path_of("r.test/b");
	auto_json json *other = NULL;
	struct err e;
	assert_succeeds(json_load(AT_FDCWD, other_path, &other, &e), e);
	assert_lacks(text, json_str(json_item(json_key(other, "hashes"), 0), ""));
	assert_lacks(text, "hush");

	for (int user = 1; user <= ACCESS_HASHES_MAX; user++) {
		assert_true(allows("r.test/a", 0));
		auto_json json *credential = credential_of(user);
		auto_json json *longer = access_extended(path, credential);
		assert_succeeds(json_save(AT_FDCWD, path, longer, FILE_IN_PLACE, &e), e);
	}
	assert_false(allows("r.test/a", 0));
	assert_true(allows("r.test/a", 1));
}

TEST(a_damaged_file_admits_nobody_until_the_registry_has)
{
	static const char *const damages[] = { "", "{\"version\":1,\"sa", "{}",
					       "{\"version\":2,\"salt\":\"\"}" };
	auto_free char *path = path_of("r.test/a");
	pull_as("r.test/a", 0);
	for (size_t i = 0; i < COUNT(damages); i++) {
		scratch_write(path, "%s", damages[i]);
		assert_false(allows("r.test/a", 0));
		pull_as("r.test/a", 0);
		assert_true(allows("r.test/a", 0));
		assert_false(allows("r.test/a", ANYBODY));
	}
	struct err e;
	assert_succeeds(access_forget(&store, digest.text, &e), e);
	assert_false(file_exists(AT_FDCWD, path));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup_teardown(
			a_repository_admits_those_who_pulled_until_one_needed_no_credentials, enter, leave),
		cmocka_unit_test_setup_teardown(hashes_are_salted_and_the_oldest_goes, enter, leave),
		cmocka_unit_test_setup_teardown(a_damaged_file_admits_nobody_until_the_registry_has, enter,
						leave),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
