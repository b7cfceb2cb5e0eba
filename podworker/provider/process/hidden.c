#include "podworker/provider/process/hidden.h"

#include "base/text.h"
#include "kube/yamlfile.h"
#include "proto/settings.h"

static void push_path(json *paths, const char *path)
{
	if (text_starts(path, "/") && path[1])
		json_push_str(paths, path);
}

/* Of every user, not only the node's. A certificate's file may hold the key too. */
static void push_files_of(const struct yamlfile *file, json *user, json *paths)
{
	static const char *const keys[] = { "client-key", "client-certificate", "tokenFile" };
	for (size_t i = 0; i < COUNT(keys); i++) {
		const char *given = json_str_or(user, keys[i], NULL);
		auto_free char *path = given ? yamlfile_path(file, given) : NULL;
		if (path)
			push_path(paths, path);
	}
}

static int push_credentials(json *paths, struct err *e)
{
	auto_yamlfile struct yamlfile file = { 0 };
	int r = yamlfile_load(&file, settings.kubeconfig, e);
	if (r < 0)
		return err_wrap(e, r, "find the node's credentials, to hide them");
	push_path(paths, settings.kubeconfig);
	json_each(file.documents, document)
		json_each(json_key(document, "users"), entry)
			push_files_of(&file, json_key(entry, "user"), paths);
	return 0;
}

/* Directories come first: a file that is hidden with one needs nothing more. */
int hidden_list(json *paths, struct err *e)
{
	const char *const own[] = {
		settings.root_dir,           settings.state_dir,          settings.run_dir,
		settings.pod_logs_dir,       settings.container_logs_dir, settings.cert_dir,
		settings.registry_certs_dir, settings.static_pod_path,    settings.tls_key_file
	};
	for (size_t i = 0; i < COUNT(own); i++)
		push_path(paths, own[i]);
	return settings_standalone() ? 0 : push_credentials(paths, e);
}
