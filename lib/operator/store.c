#include "podvisor/store.h"

#include "kube/selector.h"
#include "operator/declared.h"
#include "operator/reading.h"

static int find_kind(const char *name, json **kind, struct err *e)
{
	json *charter;
	int r = reading_charter(&charter, e);
	return r < 0 ? r : declared_kind(charter, name, false, kind, e);
}

int op_get(const char *kind, const char *namespace, const char *name, json **object, struct err *e)
{
	json *declared;
	int r = find_kind(kind, &declared, e);
	if (r == 0)
		r = declared_place(declared, op_manifest(), &namespace, name, e);
	return r < 0 ? r : reading_get(declared, namespace, name, object, e);
}

int op_list(const char *kind, const char *namespace, const char *label_selector, json **objects,
	    struct err *e)
{
	json *declared;
	auto_free char *selector = NULL;
	int r = find_kind(kind, &declared, e);
	if (r == 0)
		r = declared_scope(declared, &namespace, e);
	if (r == 0)
		r = selector_normalize(label_selector, &selector, e);
	if (r < 0)
		return r;
	auto_json json *question = json_new_object();
	json_put_str(question, "namespace", namespace);
	json_put_str(question, "selector", selector);
	return reading_ask(declared, question, objects, e);
}

int op_children(const char *kind, json **objects, struct err *e)
{
	json *declared;
	int r = find_kind(kind, &declared, e);
	if (r < 0)
		return r;
	auto_json json *question = json_new_object();
	/* A reference from another namespace is void. */
	json_put_str(question, "namespace", json_str(op_manifest(), "metadata.namespace"));
	json_put_bool(question, "children", true);
	return reading_ask(declared, question, objects, e);
}
