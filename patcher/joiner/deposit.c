#include "patcher/joiner/deposit.h"

#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "base/text.h"
#include "kube/pem.h"
#include "patcher/joiner/petition.h"
#include "podvisor/clock.h"
#include "proto/identity.h"
#include "proto/settings.h"

static char *path_of(const char *holder, const char *suffix)
{
	auto_free char *name = xasprintf("%s%s", holder, suffix);
	return settings_cert_path(name);
}

int deposit_file(const char *path, const struct buf *content, mode_t mode, struct err *e)
{
	auto_free char *dir = file_absolute(path, "..");
	int r = file_make_dirs(AT_FDCWD, dir, 0755, e);
	return r < 0 ? r : file_write(AT_FDCWD, path, buf_str(content), content->len, mode, FILE_DURABLE, e);
}

int deposit_pending_key(const char *holder, struct buf *key, struct err *e)
{
	auto_free char *path = path_of(holder, ".key.tmp");
	auto_buf struct buf text = { 0 };
	if (file_read(AT_FDCWD, path, PEM_FILE_MAX, &text, e) == 0 && pem_private_key(&text, key, e) == 0)
		return 0;
	int r = petition_make_key(key, e);
	return r < 0 ? r : deposit_file(path, key, 0600, e);
}

void deposit_drop_key(const char *holder)
{
	auto_free char *path = path_of(holder, ".key.tmp");
	unlink(path);
}

static int point(const char *link, const char *target, struct err *e)
{
	auto_free char *fresh = xasprintf("%s.tmp", link), *parent = file_absolute(link, "..");
	unlink(fresh);
	if (symlink(target, fresh) < 0 || rename(fresh, link) < 0)
		return err_set(e, -errno, "link %s", link);
	auto_close int dir = open(parent, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	return dir < 0 || fsync(dir) < 0 ? err_set(e, -errno, "sync %s", parent) : 0;
}

static void remove_older(const char *holder, const char *current, const char *previous)
{
	auto_free char *parent = file_absolute(current, ".."), *prefix = xasprintf("%s-2", holder);
	auto_dir DIR *dir = opendir(parent);
	for (const char *name; dir && (name = file_next_name(dir));)
		if (text_starts(name, prefix) && text_ends(name, ".pem") && !text_ends(current, name) &&
		    !text_ends(previous, name))
			unlinkat(dirfd(dir), name, 0);
}

int deposit_pair(const char *holder, const struct buf *certificates, const struct buf *key, struct err *e)
{
	char suffix[40], previous[PATH_MAX] = "";
	strftime(suffix, sizeof(suffix), "-%Y-%m-%d-%H-%M-%S.pem",
		 gmtime_r(&(time_t){ clock_wall_s() }, &(struct tm){ 0 }));
	auto_free char *path = path_of(holder, suffix), *link = path_of(holder, IDENTITY_CURRENT(""));
	auto_buf struct buf both = { 0 };
	buf_printf(&both, "%s%s", buf_str(certificates), buf_str(key));
	bool had_one = readlink(link, previous, sizeof(previous) - 1) > 0;
	int r = deposit_file(path, &both, 0600, e);
	r = r < 0 ? r : point(link, path, e);
	if (r == 0 && had_one)
		remove_older(holder, path, previous);
	return r;
}

/* A JSON string is a YAML one, if its slashes are left alone. */
static void put_setting(struct buf *out, const char *key, const char *text)
{
	auto_json json *quoted = text && *text ? json_new_str(text) : NULL;
	if (quoted)
		buf_printf(out, "    %s: %s\n", key,
			   json_object_to_json_string_ext(quoted, JSON_C_TO_STRING_NOSLASHESCAPE));
}

int deposit_kubeconfig(const struct kubeconfig *cluster, struct err *e)
{
	auto_free char *pair = settings_cert_path(IDENTITY_CURRENT(IDENTITY_CLIENT));
	auto_buf struct buf text = { 0 }, authority = { 0 };
	text_base64_encode(&authority, cluster->ca.data, cluster->ca.len);
	buf_puts(&text, "apiVersion: v1\nkind: Config\ncurrent-context: node\n"
			"contexts:\n- name: node\n  context:\n    cluster: cluster\n    user: node\n"
			"clusters:\n- name: cluster\n  cluster:\n");
	put_setting(&text, "server", cluster->server);
	put_setting(&text, "certificate-authority-data", buf_str(&authority));
	put_setting(&text, "tls-server-name", cluster->tls_server_name);
	put_setting(&text, "proxy-url", cluster->proxy_url);
	buf_puts(&text, cluster->insecure ? "    insecure-skip-tls-verify: true\n" : "");
	buf_puts(&text, "users:\n- name: node\n  user:\n");
	put_setting(&text, "client-certificate", pair);
	put_setting(&text, "client-key", pair);
	return deposit_file(settings.kubeconfig, &text, 0600, e);
}
