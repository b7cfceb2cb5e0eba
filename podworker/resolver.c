#include "podworker/resolver.h"

#include <string.h>

#include "base/text.h"

#define SERVERS_MAX 3
#define SEARCHES_MAX 32
#define BLANKS " \t\r"

/* Each is an object used as an ordered set; an option's value is its whole text. */
struct resolver {
	json *servers, *searches, *options;
};

static void add_word(json *set, const char *word)
{
	if (word && *word && !text_equal(word, "."))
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

static void print_set(struct buf *out, json *set, size_t most, const char *opening, const char *separator)
{
	size_t count = 0;
	json_each_key(set, entry)
		if (count < most)
			buf_printf(out, "%s%s", count++ ? separator : opening,
				   json_str_or(entry.value, "", ""));
	buf_puts(out, count ? "\n" : "");
}

void resolver_compose(json *pod, const char *inherited, json *cluster_dns, const char *cluster_domain,
		      struct buf *out)
{
	const char *policy = json_str_or(pod, "spec.dnsPolicy", "ClusterFirst");
	struct resolver r = { json_new_object(), json_new_object(), json_new_object() };
	auto_free char *text = xstrdup(text_equal(policy, "None") ? "" : inherited);
	for (char *rest = text, *line; (line = strsep(&rest, "\n"));)
		parse_line(&r, line);
	bool cluster_first =
		text_equal(policy, "ClusterFirstWithHostNet") ||
		(text_equal(policy, "ClusterFirst") && !json_flag(pod, "spec.hostNetwork", false));
	if (cluster_first && json_count(cluster_dns))
		put_cluster_first(&r, pod, cluster_dns, cluster_domain);
	put_config(&r, json_at(pod, "spec.dnsConfig"));

	print_set(out, r.searches, SEARCHES_MAX, "search ", " ");
	print_set(out, r.servers, SERVERS_MAX, "nameserver ", "\nnameserver ");
	print_set(out, r.options, SIZE_MAX, "options ", " ");
	json_release(&r.servers);
	json_release(&r.searches);
	json_release(&r.options);
}
