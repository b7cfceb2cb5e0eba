#include "podworker/netfiles.h"

#include <limits.h>
#include <string.h>
#include <sys/utsname.h>

#include "base/text.h"
#include "podworker/paths.h"
#include "podworker/resolver.h"
#include "proto/settings.h"

#define HOST_FILE_MAX (16 << 20)

static char *short_name(json *pod)
{
	char *name = xstrndup(json_str_or(pod, "spec.hostname", json_str_or(pod, "metadata.name", "")), 63);
	for (size_t len = strlen(name); len && strchr("-.", name[len - 1]); len--)
		name[len - 1] = '\0';
	return name;
}

/* NULL without a subdomain. */
static char *full_name(json *pod)
{
	const char *subdomain = json_str_or(pod, "spec.subdomain", NULL);
	auto_free char *name = short_name(pod);
	if (!subdomain)
		return NULL;
	return xasprintf("%s.%s.%s.svc%s%s", name, subdomain, json_str_or(pod, "metadata.namespace", ""),
			 *settings.cluster_domain ? "." : "", settings.cluster_domain);
}

int netfiles_hostname(json *pod, char **out, struct err *e)
{
	struct utsname host;
	auto_free char *name = NULL;
	if (json_flag(pod, "spec.hostNetwork", false) && uname(&host) == 0)
		name = xstrdup(host.nodename);
	else if (json_flag(pod, "spec.setHostnameAsFQDN", false))
		name = full_name(pod);
	if (name && strlen(name) > HOST_NAME_MAX)
		return err_msg(e, -EINVAL, "FQDN %s is too long for a host name (%d bytes at most)", name,
			       HOST_NAME_MAX);
	*out = name ? TAKE(name) : short_name(pod);
	return 0;
}

static void add_own_hosts(struct buf *hosts, json *pod, json *ips)
{
	auto_free char *name = short_name(pod);
	auto_free char *full = full_name(pod);
	buf_puts(hosts, "# Kubernetes-managed hosts file.\n"
			"127.0.0.1\tlocalhost\n"
			"::1\tlocalhost ip6-localhost ip6-loopback\n"
			"fe00::0\tip6-localnet\n"
			"fe00::0\tip6-mcastprefix\n"
			"fe00::1\tip6-allnodes\n"
			"fe00::2\tip6-allrouters\n");
	json_each(ips, ip)
		buf_printf(hosts, "%s\t%s%s%s\n", json_str_or(ip, "", ""), full ? full : "", full ? "\t" : "",
			   name);
}

static int make_hosts(struct buf *hosts, json *pod, json *ips, struct err *e)
{
	if (json_flag(pod, "spec.hostNetwork", false)) {
		buf_puts(hosts, "# Kubernetes-managed hosts file (host network).\n");
		int r = file_read(AT_FDCWD, "/etc/hosts", HOST_FILE_MAX, hosts, e);
		if (r < 0 && r != -ENOENT)
			return r;
	} else {
		add_own_hosts(hosts, pod, ips);
	}
	json *aliases = json_at(pod, "spec.hostAliases");
	if (json_count(aliases))
		buf_puts(hosts, "\n# Entries added by HostAliases.\n");
	json_each(aliases, alias) {
		buf_puts(hosts, json_str_or(alias, "ip", ""));
		json_each(json_key(alias, "hostnames"), name)
			buf_printf(hosts, "\t%s", json_str_or(name, "", ""));
		buf_puts(hosts, "\n");
	}
	return 0;
}

static char *file_path(const char *name)
{
	auto_free char *dir = path_pod_dir();
	return xasprintf("%s/etc-%s", dir, name);
}

static int write_file(const char *name, const struct buf *content, struct err *e)
{
	auto_free char *path = file_path(name);
	return file_write(AT_FDCWD, path, content->data, content->len, 0644, FILE_IN_PLACE, e);
}

static bool is_ipv6(json *address)
{
	return strchr(json_str_or(address, "", ""), ':');
}

static void settle_addresses(json *pod, json *host_ips, json *ips)
{
	if (json_flag(pod, "spec.hostNetwork", false)) {
		json_each(host_ips, ip)
			json_push(ips, json_object_get(ip));
	} else if (json_count(ips) > 1 && is_ipv6(json_item(ips, 0)) != is_ipv6(json_item(host_ips, 0))) {
		json_push(ips, json_object_get(json_item(ips, 0)));
		json_object_array_del_idx(ips, 0, 1);
	}
}

static int make_resolver(struct buf *out, const struct provider_sandbox *order, json *host_ips, struct err *e)
{
	auto_buf struct buf inherited = { 0 };
	int r = *settings.resolv_conf
			? file_read(AT_FDCWD, settings.resolv_conf, HOST_FILE_MAX, &inherited, e)
			: 0;
	if (r < 0 && r != -ENOENT)
		return r;
	struct resolver_node node = { .inherited = *settings.resolv_conf ? buf_str(&inherited) : NULL,
				      .cluster_dns = settings.cluster_dns,
				      .cluster_domain = settings.cluster_domain,
				      .is_ipv6 = is_ipv6(json_item(host_ips, 0)),
				      .is_standalone = settings_standalone() };
	resolver_compose(order->pod, &node, out, order->warnings);
	return 0;
}

int netfiles_write(const struct provider_sandbox *order, json *host_ips, struct err *e)
{
	auto_free char *dir = path_pod_dir();
	auto_buf struct buf name = { 0 };
	auto_buf struct buf hosts = { 0 };
	auto_buf struct buf resolver = { 0 };
	settle_addresses(order->pod, host_ips, order->ips);
	buf_printf(&name, "%s\n", order->hostname);
	int r = make_resolver(&resolver, order, host_ips, e);
	r = r < 0 ? r : make_hosts(&hosts, order->pod, order->ips, e);
	r = r < 0 ? r : file_make_dirs(AT_FDCWD, dir, 0750, e);
	r = r < 0 ? r : write_file("hostname", &name, e);
	r = r < 0 ? r : write_file("hosts", &hosts, e);
	return r < 0 ? r : write_file("resolv.conf", &resolver, e);
}

void netfiles_add_mounts(json *container, json *mounts)
{
	static const char *const names[] = { "hostname", "hosts", "resolv.conf" };
	bool read_only = json_flag(container, "securityContext.readOnlyRootFilesystem", false);
	for (size_t i = 0; i < COUNT(names); i++) {
		auto_free char *source = file_path(names[i]);
		auto_free char *target = xasprintf("/etc/%s", names[i]);
		provider_add_mount(mounts, source, target, read_only && !text_equal(names[i], "hosts"));
	}
}
