#include "podworker/provider/oci/cni.h"

#include <arpa/inet.h>
#include <linux/magic.h>
#include <string.h>
#include <sys/file.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "base/child.h"
#include "base/crash.h"
#include "base/log.h"
#include "base/text.h"
#include "kube/cni_config.h"
#include "podvisor/clock.h"
#include "podvisor/operator.h"
#include "podworker/provider/oci/cni_wishes.h"
#include "podworker/provider/oci/crowd.h"
#include "podworker/provider/oci/leases.h"
#include "proto/settings.h"

#define ATTACHMENT_VERSION 1
#define INTERFACE "eth0"
#define BUSY "cni.busy"
#define RELEASED "cni.released"
#define STRAY_PATIENCE_MS SECONDS(30)

static char *attachment_path(void)
{
	return xasprintf("%s/cni.json", op_state_dir());
}

static char *run_path(const char *name)
{
	return xasprintf("%s/%s", op_run_dir(), name);
}

/*
 * A plugin runs on if its job and the worker are killed together, and could lease an address
 * after our DEL. The wait has a limit because the lock may have passed to a daemon.
 */
static void await_stray_plugin(void)
{
	auto_free char *path = run_path(BUSY);
	auto_close int fd = open(path, O_RDONLY | O_CLOEXEC);
	int64_t deadline_ms = clock_ms() + STRAY_PATIENCE_MS;
	while (fd >= 0 && flock(fd, LOCK_EX | LOCK_NB) < 0 && clock_ms() < deadline_ms)
		usleep(10000);
	unlink(path);
}

/* As child_run(). A full run directory must not keep an address from being released, so the lock is optional.
 */
static int run_locked(struct child_plan plan, const char *input, struct buf *out, struct buf *complaints,
		      struct err *e)
{
	auto_free char *path = run_path(BUSY);
	auto_close int fd = open(path, O_RDONLY | O_CREAT | O_CLOEXEC, 0600);
	if (fd >= 0 && flock(fd, LOCK_EX | LOCK_NB) == 0)
		plan.extra = fd;
	int code = child_run(&plan, input, out, complaints, e);
	unlink(path);
	return code;
}

static int new_attachment(json *pod, json *node, json *warnings, json **out, struct err *e)
{
	auto_json json *network = NULL;
	auto_json json *wishes = json_new_object();
	int r = cni_config_load(settings.cni_conf_dir, settings.cni_bin_dirs, &network, e);
	r = r < 0 ? r : cni_wishes_of(pod, node, wishes, e);
	if (r < 0)
		return r;
	const char *namespace = json_str(pod, "metadata.namespace"), *name = json_str(pod, "metadata.name");
	*out = json_new_object();
	json_put_int(*out, "version", ATTACHMENT_VERSION);
	json_share(*out, "network", network);
	json_each_key(wishes, wish)
		if (cni_config_declares(network, wish.key))
			json_share(*out, wish.key, wish.value);
	if (json_key(wishes, "portMappings") && !json_key(*out, "portMappings"))
		provider_warn(warnings, "UnsupportedField",
			      "hostPort is not mapped: no CNI plugin has the portMappings capability");
	json_put_format(
		*out, "args",
		"IgnoreUnknown=1;K8S_POD_NAMESPACE=%s;K8S_POD_NAME=%s;K8S_POD_INFRA_CONTAINER_ID=%s;K8S_POD_UID=%s",
		text_is_name(namespace) ? namespace : "", text_is_name(name) ? name : "", op_uid(), op_uid());
	return 0;
}

static json *plugin_input(json *attachment, json *plugin)
{
	json *input = json_copy(plugin);
	json_share(input, "name", json_at(attachment, "network.name"));
	json_share(input, "cniVersion", json_at(attachment, "network.cniVersion"));
	json_share(input, "prevResult", json_key(attachment, "result"));
	json_each_key(json_key(plugin, "capabilities"), capability) {
		json *wish = json_key(attachment, capability.key);
		if (wish && json_flag(capability.value, "", false))
			json_share(json_put_object(input, "runtimeConfig"), capability.key, wish);
	}
	return input;
}

/* Without ports, portmap only repeats the result before it, and takes milliseconds to start. */
static bool is_idle(json *attachment, json *plugin)
{
	return json_str_is(plugin, "type", "portmap") && json_key(attachment, "result") &&
	       !json_count(json_key(attachment, "portMappings")) && !json_key(plugin, "runtimeConfig");
}

/* *result is what the plugin printed, if that is JSON. */
static int run_plugin(json *attachment, json *plugin, const char *command, const char *netns, json **result,
		      struct err *e)
{
	const char *type = json_str_or(plugin, "type", "");
	auto_free char *path = text_is_name(type) ? child_find(type, settings.cni_bin_dirs) : NULL;
	if (!path)
		return err_msg(e, -ENOENT, "CNI plugin \"%s\" is not in %s", type, settings.cni_bin_dirs);
	if (is_idle(attachment, plugin)) {
		json_replace(result, json_object_get(json_key(attachment, "result")));
		return 0;
	}
	auto_free char *command_var = xasprintf("CNI_COMMAND=%s", command);
	auto_free char *id_var = xasprintf("CNI_CONTAINERID=%s", op_uid());
	auto_free char *netns_var = xasprintf("CNI_NETNS=%s", netns);
	auto_free char *path_var = xasprintf("CNI_PATH=%s", settings.cni_bin_dirs);
	auto_free char *args_var = xasprintf("CNI_ARGS=%s", json_str_or(attachment, "args", ""));
	static const char interface_var[] = "CNI_IFNAME=" INTERFACE, search_var[] = "PATH=" CHILD_SYSTEM_PATH;
	const char *envp[] = { command_var, id_var,        netns_var,  path_var,
			       args_var,    interface_var, search_var, NULL };

	auto_json json *input = plugin_input(attachment, plugin);
	if (text_equal(command, "ADD"))
		crowd_calm_network(input);
	auto_buf struct buf out = { 0 };
	auto_buf struct buf complaints = { 0 };
	struct child_plan plan = { .path = path, .argv = (const char *[]){ path, NULL }, .envp = envp };
	CRASH_STEP(text_equal(command, "ADD") ? "cni-add" : "cni-del", type);
	int code = run_locked(plan, json_text(input), &out, &complaints, e);
	if (code < 0)
		return code;
	json_replace(result, json_parse(out.data, out.len, e));
	if (code == 0)
		return 0;
	const char *details = json_str_or(*result, "details", NULL);
	return err_msg(e, -EIO, "CNI plugin \"%s\" failed (%s, status %d): %s%s%s", type, command, code,
		       json_str_or(*result, "msg", buf_str(&complaints)), details ? "; " : "",
		       details ? details : "");
}

static void push_address(json *ips, const char *cidr)
{
	auto_free char *address = xstrndup(cidr, strcspn(cidr, "/"));
	bool is_v6 = strchr(address, ':');
	struct in6_addr binary;
	json_each(ips, known)
		if ((strchr(json_str(known, ""), ':') != NULL) == is_v6)
			return;
	if (inet_pton(is_v6 ? AF_INET6 : AF_INET, address, &binary) == 1)
		json_push_str(ips, address);
}

static int take_addresses(json *result, json *ips, struct err *e)
{
	json_each(json_key(result, "ips"), ip) {
		/* The list has the host's side too. As with containerd, the name alone tells ours. */
		json *interface =
			json_item(json_key(result, "interfaces"), (size_t)json_int(ip, "interface", -1));
		if (!interface || json_str_is(interface, "name", INTERFACE))
			push_address(ips, json_str_or(ip, "address", ""));
	}
	/* Results before version 0.3. */
	push_address(ips, json_str_or(result, "ip4.ip", ""));
	push_address(ips, json_str_or(result, "ip6.ip", ""));
	return json_count(ips) ? 0 : err_msg(e, -ENOENT, "the CNI plugins gave the pod no address");
}

int cni_add(const struct provider_sandbox *order, const char *netns, struct err *e)
{
	auto_free char *path = attachment_path();
	auto_json json *attachment = NULL;
	auto_free char *released = run_path(RELEASED);
	int r = new_attachment(order->pod, order->node, order->warnings, &attachment, e);
	r = r < 0 ? r : file_remove_tree(AT_FDCWD, released, e);
	r = r < 0 ? r : file_make_dirs(AT_FDCWD, op_state_dir(), 0700, e);
	r = r < 0 ? r : json_save(AT_FDCWD, path, attachment, FILE_ATOMIC, e);
	json_each(json_at(attachment, "network.plugins"), plugin) {
		auto_json json *result = NULL;
		r = r < 0 ? r : run_plugin(attachment, plugin, "ADD", netns, &result, e);
		if (r < 0)
			return r;
		json_share(attachment, "result", result);
	}
	r = r < 0 ? r : json_save(AT_FDCWD, path, attachment, FILE_ATOMIC, e);
	return r < 0 ? r : take_addresses(json_key(attachment, "result"), order->ips, e);
}

static bool is_namespace(const char *path)
{
	struct statfs fs;
	return path && statfs(path, &fs) == 0 && fs.f_type == NSFS_MAGIC;
}

/* *out stays NULL if there is nothing to undo. */
static int load_attachment(const char *path, bool guess_if_absent, json **out, struct err *e)
{
	auto_json json *saved = NULL;
	int r = json_load(AT_FDCWD, path, &saved, e);
	if (r == -ENOENT) {
		if (guess_if_absent) /* a node without a network has leased nothing */
			new_attachment(NULL, NULL, NULL, out, e);
		return 0;
	}
	if (r < 0 && r != -EINVAL)
		return r;
	int64_t version = json_int(saved, "version", 0);
	if (version > ATTACHMENT_VERSION)
		return err_msg(e, -EPROTO, "%s is not of version %d", path, ATTACHMENT_VERSION);
	if (version == ATTACHMENT_VERSION) {
		*out = TAKE(saved);
		return 0;
	}
	log_warn("%s is damaged; releasing the address by the node's present CNI configuration", path);
	return new_attachment(NULL, NULL, NULL, out, e);
}

static int undo_plugin(json *attachment, json *plugin, const char *netns, struct err *e)
{
	const char *network = json_str(attachment, "network.name");
	json *added = json_key(attachment, "result");
	auto_json json *result = NULL;
	bool was_intact = leases_are_intact(network, plugin, added);
	if (was_intact && crowd_spares_ipam(plugin)) {
		auto_json json *bare = json_copy(plugin);
		json_object_object_del(bare, "ipam");
		int r = run_plugin(attachment, bare, "DEL", netns, &result, e);
		return r < 0 ? r : leases_release(network, plugin, added, op_uid(), e);
	}
	int r = run_plugin(attachment, plugin, "DEL", netns, &result, e);
	if (!was_intact)
		leases_remove_empty(network, plugin);
	return r;
}

int cni_delete(const char *netns, bool to_be_sure, struct err *e)
{
	auto_free char *path = attachment_path();
	auto_free char *released = run_path(RELEASED);
	auto_json json *attachment = NULL;
	await_stray_plugin();
	int r = load_attachment(path, to_be_sure && !file_exists(AT_FDCWD, released), &attachment, e);
	if (!attachment)
		return r;

	json *plugins = json_at(attachment, "network.plugins");
	/* One that fails must not keep the ones before it from releasing what they hold. */
	for (size_t i = json_count(plugins); i--;) {
		struct err later;
		int own = undo_plugin(attachment, json_item(plugins, i), is_namespace(netns) ? netns : "",
				      r ? &later : e);
		r = r ? r : own;
	}
	/* A configuration too broken to add is often too broken to delete, and must not hold the pod for
	 * ever. */
	if (r < 0 && json_key(attachment, "result"))
		return r;
	file_write(AT_FDCWD, released, NULL, 0, 0600, FILE_IN_PLACE, e); /* it only saves a second DEL */
	return file_remove_tree(AT_FDCWD, path, e);
}
