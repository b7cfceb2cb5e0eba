#include "podworker/provider/node_up.h"

#include <string.h>

#include "base/text.h"
#include "kube/names.h"
#include "kube/quantity.h"
#include "podworker/provider/load.h"
#include "podworker/provider/state.h"
#include "proto/providers.h"
#include "proto/settings.h"

#define ENTRIES_MAX 64

static int check_label(const char *key, const char *value, struct err *e)
{
	if (!value)
		return err_msg(e, -EINVAL, "the value of its label \"%.200s\" is not a string", key);
	int r = names_check_label(key, value, e);
	if (r == 0 && !names_node_may_set(key))
		return err_msg(e, -EINVAL, "a node may not give itself the label %s", key);
	return r;
}

static int check_resource(const char *name, const char *amount, struct err *e)
{
	int64_t thousandths;
	if (!strchr(name, '/') || strstr(name, "kubernetes.io/") || names_check_label(name, "", e) < 0)
		return err_msg(e, -EINVAL, "\"%.200s\" is no extended resource, such as example.com/slots",
			       name);
	if (!amount || quantity_parse_milli(amount, &thousandths, e) < 0 || thousandths < 0 ||
	    thousandths % 1000)
		return err_msg(e, -EINVAL, "its capacity of %s is not a whole number in a string", name);
	return 0;
}

int node_up_check(const struct provider_node *node, struct err *e)
{
	int r = 0;
	if (json_count(node->labels) > ENTRIES_MAX || json_count(node->capacity) > ENTRIES_MAX)
		return err_msg(e, -E2BIG, "it gives more than %d labels or resources", ENTRIES_MAX);
	json_each_key(node->labels, label)
		r = r < 0 ? r : check_label(label.key, json_str(label.value, ""), e);
	json_each_key(node->capacity, resource)
		r = r < 0 ? r : check_resource(resource.key, json_str(resource.value, ""), e);
	return r;
}

static int run_node_up(json *input, json *output, struct err *e)
{
	struct provider provider;
	struct provider_node node = { .name = settings.node_name,
				      .labels = json_put_object(output, "labels"),
				      .capacity = json_put_object(output, "capacity") };
	state_do_without_pod();
	int r = load_provider(json_str_or(input, "entry", ""), &provider, e);
	if (r < 0)
		return r;
	if (text_equal(provider.base, PROVIDERS_DEFAULT) && !*settings.oci_runtime)
		return err_msg(e, -ENOENT,
			       "its base needs an OCI runtime: install crun or runc, and restart");
	json_put_str(output, "base", provider.base);
	r = provider.node_up ? provider.node_up(&node, e) : 0;
	return r < 0 ? r : node_up_check(&node, e);
}

const struct job_def job_node_up = {
	.name = PROVIDERS_JOB, .run = run_node_up, .limit_s = 60, .unlocked = true
};
