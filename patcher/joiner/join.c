#include "patcher/joiner/join.h"

#include <unistd.h>

#include "kube/api_path.h"
#include "patcher/joiner/call.h"
#include "patcher/joiner/certify.h"
#include "patcher/joiner/deposit.h"
#include "patcher/joiner/discovery.h"
#include "podvisor/clock.h"
#include "proto/identity.h"
#include "proto/settings.h"

#define KUBELET_CONFIG "/api/v1/namespaces/kube-system/configmaps/kubelet-config"

/* Two machines of one name would run each other's pods. Not every cluster lets a token look. */
static int check_name(struct err *e)
{
	auto_free char *path = api_path("/api/v1", NULL, "nodes", settings.node_name);
	auto_json json *node = call(path, NULL, e);
	if (json_str_is(json_find(json_at(node, "status.conditions"), "type", "Ready"), "status", "True"))
		return err_msg(e, -EEXIST,
			       "the cluster has a Ready node named %s: delete that Node, or give --node-name",
			       settings.node_name);
	return node || call_answer.code ? 0 : -EIO;
}

static int write_config(const char *path, const char *authority_path, struct err *e)
{
	auto_json json *published = call(KUBELET_CONFIG, NULL, e);
	auto_json json *quoted = json_new_str(authority_path);
	auto_buf struct buf text = { 0 };
	if (!published && call_answer.code != 401 && call_answer.code != 403 && call_answer.code != 404)
		return err_wrap(e, -EIO, "read the cluster's kubelet-config");
	buf_puts(&text, json_str_or(published, "data.kubelet", ""));
	if (text.len)
		return deposit_file(path, &text, 0644, e);
	if (file_exists(AT_FDCWD, path))
		return 0;
	call_say(false, "the cluster gives no kubelet-config, so put clusterDNS and clusterDomain in %s",
		 path);
	buf_printf(&text,
		   "apiVersion: kubelet.config.k8s.io/v1beta1\nkind: KubeletConfiguration\n"
		   "rotateCertificates: true\nauthentication:\n  x509:\n    clientCAFile: %s\n",
		   json_text(quoted));
	return deposit_file(path, &text, 0644, e);
}

static int write_files(json *order, const struct kubeconfig *cluster, struct err *e)
{
	auto_free char *authority_path = file_absolute(settings.kubeconfig, "../pki/ca.crt");
	auto_buf struct buf flags = { 0 };
	buf_printf(&flags, "KUBELET_KUBEADM_ARGS=\"--hostname-override=%s\"\n", settings.node_name);
	/* It would be from another cluster's authority. */
	auto_free char *serving = settings_cert_path(IDENTITY_CURRENT(IDENTITY_SERVER));
	unlink(serving);
	int r = deposit_file(authority_path, &cluster->ca, 0644, e);
	r = r < 0 ? r : write_config(json_str_or(order, "config", ""), authority_path, e);
	return r < 0 ? r : deposit_file(json_str_or(order, "flags", ""), &flags, 0644, e);
}

int join_run(json *order, json *result, struct err *e)
{
	int64_t until_ms = clock_ms() + json_int(order, "timeoutMs", 0);
	struct kubeconfig cluster = { 0 };
	int r = discovery_run(json_str_or(order, "server", ""), json_str_or(order, "token", ""),
			      json_key(order, "hashes"), &cluster, e);
	r = r < 0 ? r : call_as(&cluster, e);
	r = r < 0 ? r : check_name(e);
	r = r < 0 ? r : write_files(order, &cluster, e);
	r = r < 0 ? r : certify(&(struct certify){ &cluster, .is_first = true, .until_ms = until_ms }, e);
	json_put_str(result, "server", cluster.server);
	kubeconfig_free(&cluster);
	return r;
}
