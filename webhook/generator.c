#include "webhook/generator.h"

#include <getopt.h>
#include <stdio.h>
#include <string.h>

#include "base/child.h"
#include "base/file.h"
#include "base/text.h"
#include "kube/names.h"
#include "kube/pem.h"
#include "proto/charter.h"
#include "webhook/manifests.h"

#define TRUSTED_MAX (256 << 10)

enum { MANIFESTS, URL, SELECTOR, NAMESPACE, TRUST, HELP, VERSION, FLAG_COUNT };

static const char help[] =
	"Usage: podvisor-webhook --manifests=FILE [FLAG...] | kubectl apply -f -\n\n"
	"Prints what connects the API server to a manager's admission hooks: Secrets\n"
	"with new certificates, Services, and the webhook configurations.\n\n"
	"  --manifests=FILE\n      The manager's file.\n"
	"  --url=https://HOST[:PORT]\n      Where a manager outside the cluster is reached. No Service is made.\n"
	"  --selector=KEY=VALUE,...\n      The labels of the manager's pods. Default: app.kubernetes.io/name=NAME\n"
	"  --namespace=NAME\n      The manager's namespace, if its file names none.\n"
	"  --trust=FILE\n      Authorities that the API server is to trust as well, in PEM.\n"
	"  -h, --help\n      Print this text.\n"
	"  --version\n      Print the version.\n";

static int read_flags(int argc, char **argv, const char *given[static FLAG_COUNT], struct err *e)
{
	static const struct option flags[FLAG_COUNT + 1] = {
		[MANIFESTS] = { "manifests", required_argument, NULL, MANIFESTS },
		[URL] = { "url", required_argument, NULL, URL },
		[SELECTOR] = { "selector", required_argument, NULL, SELECTOR },
		[NAMESPACE] = { "namespace", required_argument, NULL, NAMESPACE },
		[TRUST] = { "trust", required_argument, NULL, TRUST },
		[HELP] = { "help", no_argument, NULL, HELP },
		[VERSION] = { "version", no_argument, NULL, VERSION },
	};
	for (int flag, at = 1; (flag = getopt_long(argc, argv, "+:h", flags, NULL)) >= 0; at = optind) {
		if (flag == '?' || flag == ':')
			return err_msg(e, -EINVAL, "%.*s %s", (int)strcspn(argv[at], "="), argv[at],
				       flag == ':' ? "needs a value" : "is no flag");
		given[flag == 'h' ? HELP : flag] = optarg ? optarg : "";
	}
	if (given[HELP] || given[VERSION])
		return 0;
	if (optind < argc || !given[MANIFESTS] || !*given[MANIFESTS])
		return err_msg(e, -EINVAL, "give the manager's file as --manifests=FILE");
	if (given[NAMESPACE] && !names_is_dns_label(given[NAMESPACE]))
		return err_msg(e, -EINVAL, "--namespace is not the name of a namespace");
	return 0;
}

static int read_manager(const char *path, const char *namespace, json **out, struct err *e)
{
	auto_free char *program = child_sibling("podvisor");
	const struct child_plan plan = { .path = program,
					 .argv = (const char *[]){ "podvisor", CHARTER_PRINT_FLAG, path,
								   namespace, NULL } };
	auto_buf struct buf said = { 0 }, complaint = { 0 };
	int code = child_run(&plan, NULL, &said, &complaint, e);
	if (code > 0) {
		auto_free char *text = complaint.len ? text_trimmed(complaint.data) : child_describe(code);
		return err_msg(e, -EINVAL, "%s", text);
	}
	if (code < 0 || !(*out = json_parse(said.data, said.len, e)))
		return -EINVAL;
	if (namespace && !json_str_is(*out, "namespace", namespace))
		return err_msg(e, -EINVAL, "--namespace is %s, but %s has %s", namespace, path,
			       json_str(*out, "namespace"));
	return 0;
}

static int read_trusted(const char *path, struct buf *out, struct err *e)
{
	auto_buf struct buf text = { 0 };
	int r = file_read(AT_FDCWD, path, TRUSTED_MAX, &text, e);
	return r == 0 && pem_certificates(&text, out, e) < 0 ? err_wrap(e, -EINVAL, "%s", path) : r;
}

static int print(const char *text, const char *end, struct err *e)
{
	return printf("%s%s", text, end) < 0 || fflush(stdout) != 0 ? err_set(e, -errno, "write the output")
								    : 0;
}

static int generate(const char *given[static FLAG_COUNT], struct err *e)
{
	auto_json json *manager = NULL, *list = NULL;
	auto_buf struct buf trusted = { 0 };
	int r = read_manager(given[MANIFESTS], given[NAMESPACE], &manager, e);
	r = r < 0 || !given[TRUST] ? r : read_trusted(given[TRUST], &trusted, e);
	const struct manifests_wishes wishes = { given[URL], given[SELECTOR], trusted.data };
	r = r < 0 ? r : manifests_make(manager, &wishes, &list, e);
	int style = JSON_C_TO_STRING_PRETTY | JSON_C_TO_STRING_SPACED | JSON_C_TO_STRING_NOSLASHESCAPE;
	return r < 0 ? r : print(json_object_to_json_string_ext(list, style), "\n", e);
}

int generator_main(int argc, char **argv)
{
	const char *given[FLAG_COUNT] = { 0 };
	struct err e;
	bool is_misused = read_flags(argc, argv, given, &e) < 0;
	int r = is_misused       ? -EINVAL
		: given[HELP]    ? print(help, "", &e)
		: given[VERSION] ? print("podvisor-webhook " PODVISOR_VERSION, "\n", &e)
				 : generate(given, &e);
	if (r == 0)
		return 0;
	auto_buf struct buf line = { 0 };
	text_printable(&line, e.text);
	fprintf(stderr, "podvisor-webhook: %s%s\n", buf_str(&line),
		is_misused ? "; see podvisor-webhook --help" : "");
	return is_misused ? 2 : 1;
}
