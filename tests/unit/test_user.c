/* Who a container runs as, and with which capabilities. */
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "podworker/provider/oci/capabilities.h"
#include "podworker/provider/oci/user.h"
#include "podworker/security.h"
#include "tests/unit/literal.h"
#include "tests/unit/scratch.h"

/* "uid gid [groups] home", or the error. */
static char *resolve(const char *image_user, const char *context)
{
	auto_json json *pod = literal("{'spec':{'securityContext':{%s}}}", context);
	auto_json json *user = json_new_object();
	auto_close int root = open("root", O_PATH | O_CLOEXEC);
	auto_free char *home = NULL;
	struct err e;
	if (security_check_non_root(pod, NULL, image_user, &e) < 0 ||
	    user_resolve(pod, NULL, image_user, root, user, &home, &e) < 0)
		return xstrdup(e.text);
	return xasprintf("%lld %lld %s %s", (long long)json_int(user, "uid", -1),
			 (long long)json_int(user, "gid", -1), json_text(json_key(user, "additionalGids")),
			 home);
}

TEST(the_context_wins_over_the_image)
{
	static const char *const cases[][3] = {
		{ NULL, "", "0 0 [0] /root" },
		{ "app", "", "5 6 [6,7] /home/app" },
		{ "5", "", "5 6 [6,7] /home/app" },
		{ "app:extra", "", "5 7 [7] /home/app" },
		{ "99", "", "99 0 [0] /" },
		{ "99:98", "'runAsUser':5", "5 6 [6,7] /home/app" },
		{ "app", "'runAsGroup':1,'supplementalGroups':[2,1]", "5 1 [1,2,7] /home/app" },
		{ "app", "'supplementalGroupsPolicy':'Strict'", "5 6 [6] /home/app" },
		{ "app", "'fsGroup':3,'supplementalGroups':[2,3]", "5 6 [6,3,2,7] /home/app" },
		{ "nobody", "", "no user \"nobody\"" },
		{ "app:none", "", "no group \"none\"" },
		{ "4294967296", "'runAsNonRoot':true", "no user \"4294967296\"" },
		{ "4294967297", "'runAsNonRoot':true", "\"4294967297\" is root" },
		{ "5:0", "'runAsNonRoot':true", "5 0 [0,7]" },
		{ "app", "'runAsNonRoot':true", "non-numeric user (app)" },
		{ "00", "'runAsNonRoot':true", "will run as root" },
		{ NULL, "'runAsNonRoot':true", "will run as root" },
		{ "5", "'runAsNonRoot':true,'runAsUser':0", "breaks non-root policy" },
	};
	scratch_write(
		"root/etc/passwd",
		"# c\n\nbroken\nroot:x:0:0::/root:/bin/sh\r\n5:x:0:0::/:\n4294967297:x:0:0::/:\napp:x:5:6::/home/app");
	scratch_write("root/etc/group", "root:x:0:\nextra:x:7:other,app\r\n");
	for (size_t i = 0; i < COUNT(cases); i++) {
		auto_free char *result = resolve(cases[i][0], cases[i][1]);
		assert_contains(result, cases[i][2]);
	}
}

TEST(the_images_files_cannot_lead_outside_or_block)
{
	scratch_write("passwd", "app:x:5:6::/:\n");
	scratch_write("root/etc/other", "x");
	assert_int_equal(symlink("../../passwd", "root/etc/passwd"), 0);
	assert_int_equal(mkfifo("root/etc/group", 0600), 0);
	auto_free char *user = resolve("app", ""), *group = resolve("1:staff", "");
	assert_contains(user, "no user");
	assert_contains(group, "no group");
}

TEST(any_passwd_file_leaves_a_numeric_user_as_it_is)
{
	property_rounds(300) {
		auto_free char *text = property_text("::::\n\r#a017-", 60);
		scratch_write("root/etc/passwd", "%s", text);
		scratch_write("root/etc/group", "%s", text);
		auto_free char *result = resolve("7:1", "");
		assert_memory_equal(result, "7 1 [1", 6);
	}
}

TEST(capabilities_are_added_and_dropped_in_order)
{
	auto_json json *wanted = literal(
		"{'securityContext':{'capabilities':{'drop':['ALL','KILL'],'add':['chown','CAP_KILL','NET_RAW']}}}");
	auto_json json *misspelt = literal("{'securityContext':{'capabilities':{'drop':['NETRAW']}}}");
	auto_json json *names = NULL;
	struct err e;
	assert_succeeds(capabilities_resolve(wanted, &names, &e), e);
	assert_json(names, "['CAP_CHOWN','CAP_NET_RAW']");
	assert_int_equal(capabilities_resolve(misspelt, &names, &e), -EINVAL);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(the_context_wins_over_the_image),
		scratch_test(the_images_files_cannot_lead_outside_or_block),
		scratch_test(any_passwd_file_leaves_a_numeric_user_as_it_is),
		scratch_test(capabilities_are_added_and_dropped_in_order),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
