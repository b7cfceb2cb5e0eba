/*
 * yamlfile.h - a YAML or JSON file that a person wrote, as JSON with line numbers
 *
 * Plain scalars are typed as Kubernetes types them, by YAML 1.1: "yes" is true
 * and 010 is 8. Keys are always strings. Aliases and merge keys are expanded
 * into copies. A key may come twice only with the same value. How the file was
 * saved makes no difference (yamlfile_text.h).
 *
 * Errors read "FILE:LINE: cause" and quote no value, as it may be a secret.
 */
#pragma once

#include "base/json.h"
#include "base/map.h"

#define YAMLFILE_SIZE_MAX (4 << 20) /* of the file, and of its text once aliases are expanded */
#define YAMLFILE_VALUES_MAX 100000  /* likewise counted with aliases expanded */
#define YAMLFILE_DEPTH_MAX 100

/* Start with a zeroed struct, and free it whether or not loading succeeded. */
struct yamlfile {
	char *path;
	json *documents; /* an array, without the empty ones */
	struct map lines;
};

#define auto_yamlfile __attribute__((cleanup(yamlfile_free)))

int yamlfile_load(struct yamlfile *file, const char *path, struct err *e);
/* The same from memory; path serves for messages. */
int yamlfile_parse(struct yamlfile *file, const char *path, const char *data, size_t len, struct err *e);
void yamlfile_free(struct yamlfile *file);

/* The only document, or among several the only one of this kind. It is an object, and borrowed. */
int yamlfile_document(const struct yamlfile *file, const char *kind, json **out, struct err *e);

/* Where a value of this file stands: at its key, if it has one. 1 for NULL. */
int yamlfile_line(const struct yamlfile *file, json *value);

/* Fail with -EINVAL and "FILE:LINE: <what>", or "FILE:LINE: <what>: <the text so far>". */
#define yamlfile_error(file, value, e, ...)                                                                  \
	YAMLFILE_FAIL(file, yamlfile_line(file, value), e, ERR_ALONE, __VA_ARGS__)
#define yamlfile_wrap(file, value, e, ...)                                                                   \
	YAMLFILE_FAIL(file, yamlfile_line(file, value), e, ERR_WITH_CAUSE, __VA_ARGS__)
#define YAMLFILE_FAIL(file, line, e, form, ...)                                                              \
	(err_write(e, -EINVAL, form, __VA_ARGS__), err_wrap(e, -EINVAL, "%s:%d", (file)->path, line))

/* Fail unless value is NULL or has this type. `name` is what the message calls it. */
int yamlfile_expect(const struct yamlfile *file, json *value, enum json_type type, const char *name,
		    struct err *e);

/* A path that the file names, counted from the file's directory; for the caller to free. */
char *yamlfile_path(const struct yamlfile *file, const char *path);
