#include "podworker/resolver.h"

#include <string.h>

#include "base/text.h"
#include "podvisor/provider.h"

#define SERVERS_MAX 3
#define SEARCHES_MAX 32
#define SEARCH_LINE_MAX 2048
#define DOMAIN_MAX 253
#define BLANKS " \t\r"

/* Each is an object used as an ordered set; an option's value is its whole text. */
struct resolver {
	json *servers, *searches, *options;
};

static void add_word(json *set, const char *word)
{
	/* No server has checked the words of a static pod. */
	if (word && *word && !strpbrk(word, BLANKS "\n"))
		json_put_str(set, word, word);
}

static void add_option(json *options, const char *text)
{
	auto_free char *name = xstrndup(text, strcspn(text, ":"));
	json_put_str(options, name, text);
}

static void parse_line(struct resolver *r, char *line)
{
	char *rest = NULL;
	line[strcspn(line, "#;")] = '\0';
	const char *keyword = strtok_r(line, BLANKS, &rest);
	if (text_equal(keyword, "search")) /* the last one counts */
		json_replace(&r->searches, json_new_object());
	for (char *word; keyword && (word = strtok_r(NULL, BLANKS, &rest));) {
		if (text_equal(keyword, "nameserver")) {
			add_word(r->servers, word);
		} else if (text_equal(keyword, "search")) {
			word[strlen(word) - text_ends(word, ".")] = '\0';
			add_word(r->searches, word);
		} else if (text_equal(keyword, "options")) {
			add_option(r->options, word);
		}
	}
}

static void put_cluster_first(struct resolver *r, json *pod, json *cluster_dns, const char *domain)
{
	auto_json json *inherited = r->searches;
	r->searches = json_new_object();
	json_replace(&r->servers, json_new_object());
	json_replace(&r->options, json_new_object());
	json_each(cluster_dns, server)
		add_word(r->servers, json_str(server, ""));
	if (*domain) {
		auto_free char *own =
			xasprintf("%s.svc.%s", json_str_or(pod, "metadata.namespace", ""), domain);
		add_word(r->searches, own);
		add_word(r->searches, own + strlen(own) - strlen(domain) - strlen("svc."));
		add_word(r->searches, domain);
	}
	json_each_key(inherited, search)
		add_word(r->searches, search.key);
	add_option(r->options, "ndots:5");
}

static void put_config(struct resolver *r, json *config)
{
	json_each(json_key(config, "nameservers"), server)
		add_word(r->servers, json_str(server, ""));
	json_each(json_key(config, "searches"), search)
		add_word(r->searches, json_str(search, ""));
	json_each(json_key(config, "options"), option) {
		const char *value = json_str_or(option, "value", NULL);
		auto_free char *text = xasprintf("%s%s%s", json_str_or(option, "name", ""), value ? ":" : "",
						 value ? value : "");
		text[strcspn(text, BLANKS "\n")] =
			'\0'; /* the server does not check these, and one is one word */
		add_option(r->options, text);
	}
}

/* The first of a set's words that fit, between spaces. */
static char *join(json *set, size_t most_words, size_t most_bytes, bool *all_fit)
{
	struct buf line = { 0 };
	size_t count = 0;
	json_each_key(set, entry) {
		const char *word = json_str_or(entry.value, "", "");
		if (count == most_words || line.len + !!count + strlen(word) > most_bytes)
			break;
		buf_printf(&line, "%s%s", count++ ? " " : "", word);
	}
	*all_fit &= count == json_count(set);
	return buf_take(&line);
}

static void print_searches(struct buf *out, json *searches, json *warnings)
{
	bool all_fit = true;
	json_each_key(searches, search) {
		if (strlen(search.key) - text_ends(search.key, ".") > DOMAIN_MAX) {
			all_fit = false;
			json_object_object_del(searches, search.key);
		}
	}
	auto_free char *line = join(searches, SEARCHES_MAX, SEARCH_LINE_MAX, &all_fit);
	if (*line)
		buf_printf(out, "search %s\n", line);
	if (!all_fit)
		provider_warn(warnings, "DNSConfigForming",
			      "Too many or too long search domains; only these apply: %s", line);
}

static void print_servers(struct buf *out, json *servers, json *warnings)
{
	bool all_fit = true;
	auto_free char *line = join(servers, SERVERS_MAX, SIZE_MAX, &all_fit);
	if (!all_fit)
		provider_warn(warnings, "DNSConfigForming", "Too many nameservers; only these apply: %s",
			      line);
	for (char *rest = *line ? line : NULL, *server; (server = strsep(&rest, " "));)
		buf_printf(out, "nameserver %s\n", server);
}

static void put_policy(struct resolver *r, json *pod, const struct resolver_node *node, json *warnings)
{
	const char *policy = json_str_or(pod, "spec.dnsPolicy", "ClusterFirst");
	if (text_equal(policy, "None"))
		return;
	auto_free char *text = xstrdup(node->inherited ? node->inherited : "");
	for (char *rest = text, *line; (line = strsep(&rest, "\n"));)
		parse_line(r, line);
	bool cluster_first =
		text_equal(policy, "ClusterFirstWithHostNet") ||
		(text_equal(policy, "ClusterFirst") && !json_flag(pod, "spec.hostNetwork", false));
	if (cluster_first && json_count(node->cluster_dns)) {
		put_cluster_first(r, pod, node->cluster_dns, node->cluster_domain);
		return;
	}
	if (cluster_first && !node->is_standalone)
		provider_warn(
			warnings, "MissingClusterDNS",
			"The node has no clusterDNS, so the pod gets the DNS policy \"Default\" instead of \"%s\"",
			policy);
	if (!node->inherited) { /* what a resolver does without a file */
		add_word(r->servers, node->is_ipv6 ? "::1" : "127.0.0.1");
		add_word(r->searches, ".");
	}
}

void resolver_compose(json *pod, const struct resolver_node *node, struct buf *out, json *warnings)
{
	struct resolver r = { json_new_object(), json_new_object(), json_new_object() };
	put_policy(&r, pod, node, warnings);
	put_config(&r, json_at(pod, "spec.dnsConfig"));

	print_searches(out, r.searches, warnings);
	print_servers(out, r.servers, warnings);
	auto_free char *options = join(r.options, SIZE_MAX, SIZE_MAX, &(bool){ true });
	if (*options)
		buf_printf(out, "options %s\n", options);
	json_release(&r.servers);
	json_release(&r.searches);
	json_release(&r.options);
}
