#include "kube/rest_subject.h"

#include <stdio.h>
#include <string.h>

#include "base/text.h"

#define PARTS_MAX 8 /* apis, group, version, namespaces, namespace, resource, name, subresource */

static bool asks_to_watch(const char *path)
{
	for (const char *at = strchr(path, '?'); at; at = strchr(at + 1, '&'))
		if (text_starts(at + 1, "watch=true") || text_starts(at + 1, "watch=1"))
			return true;
	return false;
}

struct rest_subject rest_subject_of(const char *path)
{
	struct rest_subject subject = { .watches = asks_to_watch(path) };
	auto_free char *bare = xstrndup(path, strcspn(path, "?"));
	const char *parts[PARTS_MAX];
	char *rest = NULL;
	for (size_t i = 0; i < PARTS_MAX; i++) {
		const char *part = strtok_r(i ? NULL : bare, "/", &rest);
		parts[i] = part ? part : "";
	}
	bool has_group = text_equal(parts[0], "apis");
	if (!has_group && !text_equal(parts[0], "api"))
		return subject;
	const char **own = parts + 2 + has_group;
	/* What follows a Namespace's name is a resource within it, or one of its own two subresources. */
	if (text_equal(own[0], "namespaces") && *own[2] && !text_equal(own[2], "status") &&
	    !text_equal(own[2], "finalize")) {
		snprintf(subject.namespace, sizeof(subject.namespace), "%s", own[1]);
		own += 2;
	}
	snprintf(subject.group, sizeof(subject.group), "%s", has_group ? parts[1] : "");
	snprintf(subject.resource, sizeof(subject.resource), "%s", own[0]);
	snprintf(subject.subresource, sizeof(subject.subresource), "%s", own[2]);
	subject.names_one = *own[1];
	return subject;
}

static const char *verb_of(const char *method, const struct rest_subject *subject)
{
	if (text_equal(method, "get") && !subject->names_one)
		return subject->watches ? "watch" : "list";
	if (text_equal(method, "delete") && !subject->names_one)
		return "deletecollection";
	if (text_equal(method, "post"))
		return "create";
	return text_equal(method, "put") ? "update" : method;
}

char *rest_subject_right(const char *method, const char *path, const char *content_type)
{
	auto_free char *word = text_lower(method ? method : "GET");
	struct rest_subject subject = rest_subject_of(path);
	if (!*subject.resource) {
		auto_free char *bare = xstrndup(path, strcspn(path, "?"));
		return xasprintf("\"%.32s\" on the path \"%.256s\"", word, bare);
	}
	struct buf right = { 0 };
	buf_printf(&right, "\"%.32s\"", verb_of(word, &subject));
	/* To apply what does not exist yet takes both. */
	if (text_starts(content_type, "application/apply-patch") && !*subject.subresource)
		buf_puts(&right, " and \"create\"");
	buf_printf(&right, " on \"%s%s%s\"", subject.resource, *subject.subresource ? "/" : "",
		   subject.subresource);
	if (*subject.group)
		buf_printf(&right, " in API group \"%s\"", subject.group);
	if (*subject.namespace)
		buf_printf(&right, " in namespace \"%s\"", subject.namespace);
	else
		buf_puts(&right, " at the cluster scope");
	return buf_take(&right);
}
