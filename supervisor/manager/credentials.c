#include "supervisor/manager/credentials.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "kube/names.h"

#define ENTRY "in-cluster"

/* The body of the only entry of a list such as "users". */
static json *put_entry(json *config, const char *list, const char *kind)
{
	json *entry = json_push(json_put_array(config, list), json_new_object());
	json_put_str(entry, "name", ENTRY);
	return json_put_object(entry, kind);
}

json *credentials_in_cluster(const char *account_dir)
{
	const char *host = getenv("KUBERNETES_SERVICE_HOST"), *port = getenv("KUBERNETES_SERVICE_PORT");
	auto_free char *token = xasprintf("%s/token", account_dir);
	if (!host || !*host || !port || !*port || !file_exists(AT_FDCWD, token))
		return NULL;
	json *config = json_new_object();
	json_put_str(config, "apiVersion", "v1");
	json_put_str(config, "kind", "Config");
	json_put_str(config, "current-context", ENTRY);
	json *context = put_entry(config, "contexts", "context");
	json_put_str(context, "cluster", ENTRY);
	json_put_str(context, "user", ENTRY);
	json *cluster = put_entry(config, "clusters", "cluster");
	json_put_format(cluster, "server", strchr(host, ':') ? "https://[%s]:%s" : "https://%s:%s", host,
			port);
	json_put_format(cluster, "certificate-authority", "%s/ca.crt", account_dir);
	json_put_str(put_entry(config, "users", "user"), "tokenFile", token);
	return config;
}

char *credentials_namespace(const char *account_dir)
{
	auto_free char *path = xasprintf("%s/namespace", account_dir), *line = file_first_line(path);
	auto_free char *name = text_trimmed(line ? line : "");
	return xstrdup(names_is_dns_label(name) ? name : "default");
}

/* As for kubectl, files that do not exist are passed over. */
static int choose_listed(const char *list, char **path, struct err *e)
{
	auto_free char *copy = xstrdup(list), *chosen = NULL;
	for (char *rest = copy, *item; (item = strtok_r(rest, ":", &rest));) {
		auto_free char *file = file_absolute(NULL, item);
		if (!file_exists(AT_FDCWD, file) || text_equal(file, chosen))
			continue;
		if (chosen)
			return err_msg(e, -EINVAL,
				       "KUBECONFIG names several files, which podvisor does not merge; "
				       "choose one with --kubeconfig");
		chosen = TAKE(file);
	}
	if (!chosen)
		return err_msg(e, -ENOENT, "KUBECONFIG names no file that can be found: %.600s", list);
	*path = TAKE(chosen);
	return 0;
}

int credentials_of_user(char **path, struct err *e)
{
	const char *list = getenv("KUBECONFIG"), *home = getenv("HOME");
	if (list && *list)
		return choose_listed(list, path, e);
	auto_free char *file = home && *home ? file_absolute(home, ".kube/config") : NULL;
	if (!file || !file_exists(AT_FDCWD, file))
		return err_msg(e, -ENOENT,
			       "no credentials: there is no --kubeconfig, no service account's token, "
			       "no KUBECONFIG and no ~/.kube/config");
	*path = TAKE(file);
	return 0;
}
