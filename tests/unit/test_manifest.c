#include "nodeworker/puller/manifest.h"

#include <string.h>

#include "tests/unit/scratch.h"

#define DIGEST "'sha256:0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef'"
#define CONFIG                                                                                               \
	"'config':{'mediaType':'application/vnd.oci.image.config.v1+json','size':2,'digest':" DIGEST "}"
#define TAR "'mediaType':'application/vnd.oci.image.layer.v1.tar"
#define LAYER "{" TAR "+zstd','size':9,'digest':" DIGEST "}"
#define WITH_LAYERS(list) "{'schemaVersion':2," CONFIG ",'layers':" list "}"

/* With ' for ". */
static json *parse(const char *text)
{
	auto_buf struct buf copy = { 0 };
	buf_puts(&copy, text);
	for (char *quote; (quote = strchr(copy.data, '\''));)
		*quote = '"';
	struct err e;
	json *document = manifest_parse_document(&copy, &e);
	assert_succeeds(document ? 0 : -1, e);
	return document;
}

static void expect_order(struct platform platform, const char *expected)
{
	static const char *const offered[][3] = {
		{ "unknown", "unknown", "" }, { "windows", "amd64", "" }, { "linux", "amd64", "v3" },
		{ "linux", "amd64", "" },     { "linux", "arm", "v5" },   { "linux", "arm", "v7" },
		{ "linux", "arm", "v6" },     { "linux", "arm64", "v8" },
	};
	auto_json json *index = parse("{'manifests':[{'size':9,'mediaType':'" OCI_INDEX
				      "'},{'size':9,'mediaType':'text/plain'},null]}");
	for (size_t i = 0; i < COUNT(offered); i++) {
		auto_free char *entry =
			xasprintf("{'size':%zu,'mediaType':'" DOCKER_MANIFEST
				  "','platform':{'os':'%s','architecture':'%s','variant':'%s'}}",
				  i, offered[i][0], offered[i][1], offered[i][2]);
		json_push(json_key(index, "manifests"), parse(entry));
	}
	assert_true(manifest_is_index(index));
	auto_json json *candidates = manifest_candidates(index, &platform);
	auto_buf struct buf order = { 0 };
	json_each(candidates, entry)
		buf_puts(&order, json_text(json_key(entry, "size")));
	assert_string_equal(buf_str(&order), expected);
}

TEST(the_newest_variant_that_runs_comes_first_and_no_platform_last)
{
	expect_order((struct platform){ "amd64", 1 }, "39");
	expect_order((struct platform){ "arm", 7 }, "5649");
	expect_order((struct platform){ "arm", 6 }, "649");
	expect_order((struct platform){ "arm64", 8 }, "79");
	expect_order((struct platform){ "s390x", 0 }, "9");
}

static void expect_refusal(const char *text, const char *config_text, const char *cause)
{
	auto_json json *document = parse(text);
	auto_json json *config = parse(config_text);
	auto_manifest struct manifest manifest = { 0 };
	struct err e;
	assert_true(manifest_read(document, &manifest, &e) < 0 ||
		    manifest_add_config(&manifest, config, &e) < 0);
	assert_contains(e.text, cause);
}

TEST(a_bad_manifest_is_refused_with_its_fault)
{
	expect_refusal("{'schemaVersion':3}", "{}", "schemaVersion is 3");
	expect_refusal("{'schemaVersion':2,'mediaType':'text/html'}", "{}",
		       "unsupported media type \"text/html\"");
	expect_refusal("{'schemaVersion':2,'config':{'mediaType':'chart'}}", "{}", "not a container image");
	expect_refusal(WITH_LAYERS("{}"), "{}", "layers is not a list");
	expect_refusal(WITH_LAYERS("[" LAYER ",{" TAR "+gzip+encrypted'}]"), "{}",
		       "layer 2: unsupported media");
	expect_refusal(WITH_LAYERS("[{" TAR "','size':1,'digest':'sha256:../x'}]"), "{}", "not a sha256");
	expect_refusal(WITH_LAYERS("[{" TAR "','size':-1,'digest':" DIGEST "}]"), "{}",
		       "missing or negative");
	expect_refusal(WITH_LAYERS("[{" TAR "','size':68719476737,'digest':" DIGEST "}]"), "{}",
		       "the limit of");
}

TEST(a_config_must_fit_its_manifest)
{
	expect_refusal(WITH_LAYERS("null"), "{'os':'windows'}", "for windows");
	expect_refusal(WITH_LAYERS("[" LAYER "]"), "{'rootfs':{'diff_ids':null}}", "0 diff_ids for 1 layers");
	expect_refusal(WITH_LAYERS("[" LAYER "]"), "{'rootfs':{'diff_ids':['..']}}", "diff_id 1 is not");
}

TEST(layers_and_json_values_are_limited)
{
	auto_buf struct buf text = { 0 };
	buf_puts(&text, "{'schemaVersion':2," CONFIG ",'layers':[" LAYER);
	for (int i = 0; i < LAYERS_MAX; i++)
		buf_puts(&text, "," LAYER);
	buf_puts(&text, "]}");
	expect_refusal(text.data, "{}", "limit of 499 layers");

	while (text.len < DOCUMENT_MAX / 4)
		buf_puts(&text, "{},");
	struct err e;
	assert_null(manifest_parse_document(&text, &e));
	assert_contains(e.text, "JSON values");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_newest_variant_that_runs_comes_first_and_no_platform_last),
		cmocka_unit_test(a_bad_manifest_is_refused_with_its_fault),
		cmocka_unit_test(a_config_must_fit_its_manifest),
		cmocka_unit_test(layers_and_json_values_are_limited),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
