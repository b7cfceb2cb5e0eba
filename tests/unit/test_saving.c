/* Each kind of file that people write gives the same result, however it was saved. */
#include <string.h>

#include "base/text.h"
#include "kube/kubeconfig.h"
#include "kube/yamlfile.h"
#include "proto/settings.h"
#include "supervisor/config/config.h"
#include "tests/unit/scratch.h"
#include "watcher/static/podfile.h"

#define FILE_NAME "saved"

static struct err e;

enum {
	AS_JSON = 1 << 0,
	CRLF = 1 << 1,
	MARK = 1 << 2,
	COMMENTS = 1 << 3,
	DASHES = 1 << 4,
	EMPTY_LINES = 1 << 5,
	NO_LAST_NEWLINE = 1 << 6,
	WAYS = 1 << 7,
};

static char *as_json(const char *yaml)
{
	auto_yamlfile struct yamlfile file = { 0 };
	assert_succeeds(yamlfile_parse(&file, "sample", yaml, strlen(yaml), &e), e);
	return xasprintf("%s\n", json_object_to_json_string_ext(json_item(file.documents, 0),
								JSON_C_TO_STRING_PRETTY |
									JSON_C_TO_STRING_PRETTY_TAB));
}

/* A line that starts with six spaces is within a block of text, where a comment would be content. */
static void save(const char *yaml, int way)
{
	const char *end = way & CRLF ? "\r\n" : "\n";
	auto_free char *text = way & AS_JSON ? as_json(yaml) : xstrdup(yaml);
	auto_buf struct buf out = { 0 };
	buf_puts(&out, way & MARK ? "\xef\xbb\xbf" : "");
	if (way & COMMENTS)
		buf_printf(&out, "# kind: Other%s", end);
	if (way & DASHES)
		buf_printf(&out, "---%s", end);
	for (char *rest = text, *line; (line = strtok_r(rest, "\n", &rest));) {
		bool is_text = text_starts(line, "      ");
		if (way & EMPTY_LINES && !is_text)
			buf_printf(&out, "%s  %s", end, end);
		buf_printf(&out, "%s%s%s", line, way & COMMENTS && !is_text ? " # it's: [so]" : "", end);
	}
	scratch_write(FILE_NAME, "%.*s", (int)(out.len - (way & NO_LAST_NEWLINE ? strlen(end) : 0)),
		      out.data);
}

static void expect_always(const char *yaml, char *(*read)(void), const char *part)
{
	save(yaml, 0);
	auto_free char *plain = read();
	assert_contains(plain, part);
	for (int way = 1; way < WAYS; way++) {
		save(yaml, way);
		auto_free char *result = read();
		assert_string_equal(result, plain);
	}
}

static char *read_kubeconfig(void)
{
	struct kubeconfig config = { 0 };
	assert_succeeds(kubeconfig_load(FILE_NAME, &config, &e), e);
	char *result = xasprintf("%s|%s|%d|%s", config.server, config.tls_server_name, config.insecure,
				 config.token);
	kubeconfig_free(&config);
	return result;
}

TEST(a_kubeconfig)
{
	expect_always(
		"apiVersion: v1\nkind: Config\ncurrent-context: c\n"
		"contexts:\n- name: c\n  context: {cluster: k, user: u}\n"
		"clusters:\n- name: k\n  cluster:\n    server: https://api:6443\n    tls-server-name: other\n    insecure-skip-tls-verify: true\n"
		"users:\n- name: u\n  user:\n    token: a#b\n",
		read_kubeconfig, "https://api:6443|other|1|a#b");
}

static char *read_configuration(void)
{
	char *argv[] = { "podvisor", "--hostname-override=a", "--config=" FILE_NAME, NULL };
	assert_succeeds(config_load(3, argv, &e), e);
	return xasprintf("%s|%d|%d|%s", json_text(settings.cluster_dns), (int)settings.max_pods,
			 (int)settings.restart_cap_ms, settings.static_pod_path);
}

TEST(a_configuration)
{
	expect_always(
		"apiVersion: kubelet.config.k8s.io/v1beta1\nkind: KubeletConfiguration\n"
		"clusterDNS:\n- 10.96.0.10\nmaxPods: 7\ncrashLoopBackOff:\n  maxContainerRestartPeriod: 2s\nstaticPodPath: /etc/pods\n",
		read_configuration, "[\"10.96.0.10\"]|7|2000|/etc/pods");
}

static char *read_pod(void)
{
	auto_buf struct buf data = { 0 };
	auto_json json *pods = NULL, *notes = json_new_array();
	assert_succeeds(file_read(AT_FDCWD, FILE_NAME, 1 << 20, &data, &e), e);
	assert_succeeds(podfile_parse(FILE_NAME, &data, "a", &pods, notes, &e), e);
	return xasprintf("%s%s", json_text(pods), json_text(notes));
}

TEST(a_static_pod_with_its_uid)
{
	expect_always("apiVersion: v1\nkind: Pod\nmetadata:\n  name: web\nspec:\n  containers:\n  - name: c\n"
		      "    args:\n    - |\n      echo caf\xc3\xa9 # one\n      exit\n"
		      "    resources: {limits: {cpu: 0.1}}\n    image: r.example/a:1\n",
		      read_pod, "[\"echo caf\xc3\xa9 # one\\nexit\\n\"]");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(a_kubeconfig),
		scratch_test(a_configuration),
		scratch_test(a_static_pod_with_its_uid),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
