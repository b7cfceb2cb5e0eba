#include "nodeworker/image/reference.h"

#include <stdio.h>
#include <string.h>

#include "base/text.h"

#define DIGITS "0123456789"
#define LOWER "abcdefghijklmnopqrstuvwxyz"
#define UPPER "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define HUB "docker.io"

/* The end of the host name or bracketed IPv6 address that text starts with, or NULL. */
static const char *skip_host(const char *text)
{
	if (*text == '[') {
		size_t len = strspn(text + 1, DIGITS "abcdefABCDEF:");
		return len && text[len + 1] == ']' ? text + len + 2 : NULL;
	}
	for (;; text++) {
		size_t len = strspn(text, DIGITS LOWER UPPER "-");
		if (!len || text[0] == '-' || text[len - 1] == '-')
			return NULL;
		text += len;
		if (*text != '.')
			return text;
	}
}

static bool is_registry(const char *text)
{
	const char *rest = skip_host(text);
	return rest && (!*rest || (*rest == ':' && text_consists_of(rest + 1, DIGITS)));
}

/* Runs of letters and digits, joined by one of "/", ".", "_" and "__", or by any number of "-". */
static bool is_repository(const char *text)
{
	for (;;) {
		size_t len = strspn(text, DIGITS LOWER);
		if (!len)
			return false;
		text += len;
		if (!*text)
			return true;
		if (text_starts(text, "__"))
			text += 2;
		else
			text += strchr("/._", *text) ? 1 : strspn(text, "-");
	}
}

static bool is_tag(const char *text)
{
	return text_consists_of(text, DIGITS LOWER UPPER "_.-") && *text != '.' && *text != '-' &&
	       strlen(text) <= REFERENCE_TAG_MAX;
}

/* End the string at `separator` and return what followed; NULL if that is NULL. */
static char *cut(char *separator)
{
	if (!separator)
		return NULL;
	*separator = '\0';
	return separator + 1;
}

static bool starts_with_registry(const char *name)
{
	const char *slash = strchr(name, '/'), *mark = strpbrk(name, ".:" UPPER);
	return slash && ((mark && mark < slash) || text_starts(name, "localhost/"));
}

static int parse_name(char *name, struct reference *ref, struct err *e)
{
	const char *registry = HUB, *path = name;
	if (starts_with_registry(name)) {
		path = cut(strchr(name, '/'));
		registry = text_equal(name, "index." HUB) ? HUB : name;
	}
	if (strpbrk(path, UPPER))
		return err_msg(e, -EINVAL, "repository name (%s) must be lowercase", path);
	if (!is_registry(registry))
		return err_msg(e, -EINVAL, "\"%s\" is not a host with an optional port", registry);
	if (!is_repository(path))
		return err_msg(e, -EINVAL, "\"%s\" is not a repository name", path);

	const char *prefix = text_equal(registry, HUB) && !strchr(path, '/') ? "library/" : "";
	if (strlen(registry) + 1 + strlen(prefix) + strlen(path) > REFERENCE_NAME_MAX)
		return err_msg(e, -EINVAL, "repository name must not be more than %d characters",
			       REFERENCE_NAME_MAX);
	snprintf(ref->registry, sizeof(ref->registry), "%s", registry);
	snprintf(ref->repository, sizeof(ref->repository), "%s%s", prefix, path);
	return 0;
}

static int parse(char *text, struct reference *ref, struct err *e)
{
	if (strlen(text) == 64 && text_consists_of(text, DIGITS "abcdef"))
		return err_msg(e, -EINVAL, "64 hexadecimal digits are an image's id, not its name");
	const char *digest = cut(strchr(text, '@'));
	char *last_slash = strrchr(text, '/');
	const char *tag = cut(strchr(last_slash ? last_slash : text, ':'));
	if (digest && !digest_parse(digest, &ref->digest))
		return err_msg(e, -EINVAL, "\"%s\" is not a sha256 or sha512 digest", digest);
	if (tag && !is_tag(tag))
		return err_msg(e, -EINVAL, "\"%s\" is not a tag", tag);
	if (!digest)
		snprintf(ref->tag, sizeof(ref->tag), "%s", tag ? tag : "latest");
	return parse_name(text, ref, e);
}

int reference_parse(const char *text, struct reference *out, struct err *e)
{
	auto_free char *copy = xstrdup(text);
	struct reference ref = { 0 };
	int r = parse(copy, &ref, e);
	if (r < 0)
		return err_wrap(e, r, "invalid reference format");
	*out = ref;
	return 0;
}

const char *reference_version(const struct reference *ref)
{
	return *ref->tag ? ref->tag : ref->digest.text;
}

char *reference_text(const struct reference *ref)
{
	if (!*ref->tag)
		return reference_pinned(ref, ref->digest.text);
	return xasprintf("%s/%s:%s", ref->registry, ref->repository, ref->tag);
}

char *reference_pinned(const struct reference *ref, const char *digest)
{
	return xasprintf("%s/%s@%s", ref->registry, ref->repository, digest);
}
