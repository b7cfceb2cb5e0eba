#include "kube/yamlfile.h"

#include <libgen.h>
#include <yaml.h>

#include "base/text.h"
#include "kube/yamlfile_scalar.h"
#include "kube/yamlfile_text.h"

#define NO_BREAK_SPACE "\xc2\xa0"

struct reader {
	struct yamlfile *file;
	const char *text;
	yaml_parser_t parser;
	yaml_event_t event; /* the current one */
	json *anchors;
	size_t values, bytes;
	struct err *e;
};

#define fail_at(r, line, ...) YAMLFILE_FAIL((r)->file, (int)(line), (r)->e, ERR_ALONE, __VA_ARGS__)
#define fail(r, ...) fail_at(r, current_line(r), __VA_ARGS__)

/* Lines are kept beside the tree, because json-c refuses to copy a value that carries user data. */
static struct address {
	char text[24];
} address_of(json *value)
{
	struct address address;
	snprintf(address.text, sizeof(address.text), "%p", (void *)value);
	return address;
}

static void set_line(struct reader *r, json *value, int line)
{
	if (value) /* NOLINTNEXTLINE(performance-no-int-to-ptr) */
		map_put(&r->file->lines, address_of(value).text, (void *)(intptr_t)line);
}

int yamlfile_line(const struct yamlfile *file, json *value)
{
	int line = (int)(intptr_t)map_get(&file->lines, address_of(value).text);
	return line ? line : 1;
}

static int current_line(const struct reader *r)
{
	return (int)r->event.start_mark.line + 1;
}

static int line_of_offset(const char *text, size_t offset)
{
	int line = 1;
	for (size_t i = 0; i < offset && text[i]; i++)
		line += text[i] == '\n';
	return line;
}

static const char *start_of_line(const char *text, size_t line)
{
	for (; line > 1 && *text; text++)
		line -= *text == '\n';
	return text;
}

/* Common slips that libyaml's own words do not reveal. */
static const char *slip_in(const char *line)
{
	const char *content = line + strspn(line, " \t");
	if (text_starts(content, "```"))
		return "is a Markdown fence; remove it";
	if (text_starts(content, "//") || text_starts(content, "/*"))
		return "has a comment that does not start with #";
	if (memmem(line, strcspn(line, "\n"), NO_BREAK_SPACE, 2))
		return "holds a no-break space";
	return NULL;
}

/* A stray line passes for the start of a value, so the error shows only on the next. */
static void add_hint(struct buf *out, const struct reader *r, size_t line)
{
	const char *text = start_of_line(r->text, line), *slip = slip_in(text);
	if (!slip && !r->parser.flow_level && text[strspn(text, " ")] == '\t')
		slip = "is indented with a tab, and YAML takes only spaces";
	if (!slip && line > 1)
		slip = slip_in(start_of_line(r->text, --line));
	if (slip)
		buf_printf(out, "; line %zu %s", line, slip);
}

static int syntax_error(struct reader *r)
{
	const yaml_parser_t *p = &r->parser;
	const char *problem = p->problem ? p->problem : "out of memory";
	if (p->error == YAML_READER_ERROR)
		return fail_at(r, line_of_offset(r->text, p->problem_offset),
			       "%s; save the file as UTF-8 text", problem);
	/* A key without its colon is noticed only at the next token. */
	bool lacks_colon = text_equal(p->context, "while scanning a simple key");
	size_t line = (lacks_colon ? p->context_mark.line : p->problem_mark.line) + 1;
	auto_buf struct buf more = { 0 };
	if (p->context && p->context_mark.line + 1 != line)
		buf_printf(&more, " %s that starts on line %zu", p->context, p->context_mark.line + 1);
	add_hint(&more, r, line);
	return fail_at(r, line, "invalid YAML: %s%s", problem, buf_str(&more));
}

static int advance(struct reader *r)
{
	yaml_event_delete(&r->event);
	return yaml_parser_parse(&r->parser, &r->event) ? 0 : syntax_error(r);
}

/* Count one more value against the limits. */
static int charge(struct reader *r, int depth, size_t bytes)
{
	if (depth > YAMLFILE_DEPTH_MAX)
		return fail(r, "nested deeper than the limit of %d levels", YAMLFILE_DEPTH_MAX);
	if (++r->values > YAMLFILE_VALUES_MAX)
		return fail(r, "more than the limit of %d keys and values, with aliases expanded",
			    YAMLFILE_VALUES_MAX);
	r->bytes += bytes;
	if (r->bytes > YAMLFILE_SIZE_MAX)
		return fail(r, "more than the limit of %d bytes, with aliases expanded", YAMLFILE_SIZE_MAX);
	return 0;
}

/* Like the read_ functions, this leaves even a partial result in *out, for the caller to free. */
static int copy_value(struct reader *r, json *value, int depth, json **out)
{
	bool object = json_object_is_type(value, json_type_object);
	bool array = json_object_is_type(value, json_type_array);
	*out = object ? json_new_object() : array ? json_new_array() : json_copy(value);
	set_line(r, *out, yamlfile_line(r->file, value));
	int result = charge(r, depth, (size_t)json_object_get_string_len(value));
	for (size_t i = 0; result == 0 && array && i < json_count(value); i++) {
		json *item = NULL;
		result = copy_value(r, json_item(value, i), depth + 1, &item);
		json_push(*out, item);
	}
	for (struct json_entry entry = json_entries(value); result == 0 && json_next_entry(&entry);) {
		json *member = NULL;
		result = charge(r, depth, strlen(entry.key));
		result = result ? result : copy_value(r, entry.value, depth + 1, &member);
		json_put(*out, entry.key, member);
	}
	return result;
}

static int read_alias(struct reader *r, int depth, json **out)
{
	json *anchored = NULL;
	if (!json_object_object_get_ex(r->anchors, (const char *)r->event.data.alias.anchor, &anchored))
		return fail(r, "an alias without an anchor before it; quote a value that starts with *");
	return copy_value(r, anchored, depth, out);
}

static bool tag_asks_for_type(const char *tag)
{
	return text_equal(tag, YAML_INT_TAG) || text_equal(tag, YAML_FLOAT_TAG) ||
	       text_equal(tag, YAML_BOOL_TAG) || text_equal(tag, YAML_NULL_TAG);
}

static int read_scalar(struct reader *r, int depth, bool is_key, json **out)
{
	const char *text = (const char *)r->event.data.scalar.value;
	const char *tag = (const char *)r->event.data.scalar.tag;
	bool plain = r->event.data.scalar.style == YAML_PLAIN_SCALAR_STYLE;
	bool typed = tag ? tag_asks_for_type(tag) : plain;
	if (tag && !typed && !text_equal(tag, "!") && !text_equal(tag, YAML_STR_TAG))
		return fail(r, "an unsupported YAML tag; quote a value that starts with !");
	if (strlen(text) < r->event.data.scalar.length)
		return fail(r, "a string holds a NUL character");
	if (plain && (text_starts(text, NO_BREAK_SPACE) || (is_key && strstr(text, NO_BREAK_SPACE))))
		return fail(r, "a no-break space stands where YAML takes only an ordinary one");
	*out = typed && !is_key ? yamlfile_scalar(text) : json_new_str(text);
	return charge(r, depth, strlen(text));
}

static int read_value(struct reader *r, int depth, bool is_key, json **out);

static int read_sequence(struct reader *r, int depth, json **out)
{
	*out = json_new_array();
	int result = charge(r, depth, 0);
	while (result == 0 && (result = advance(r)) == 0 && r->event.type != YAML_SEQUENCE_END_EVENT) {
		json *item = NULL;
		result = read_value(r, depth + 1, false, &item);
		json_push(*out, item);
	}
	return result;
}

/* The object's own keys win, then those of the earlier source. */
static int merge(struct reader *r, json *object, json *source, int line)
{
	if (!json_object_is_type(source, json_type_object))
		return fail_at(r, line, "\"<<\" takes a mapping or a list of mappings");
	json_each_key(source, entry)
		if (!json_object_object_get_ex(object, entry.key, NULL))
			json_put(object, entry.key, json_object_get(entry.value));
	return 0;
}

static int add_member(struct reader *r, json *object, const char *key, json *value, int line)
{
	json *earlier = NULL;
	if (!json_object_object_get_ex(object, key, &earlier))
		set_line(r, json_put(object, key, json_object_get(value)), line);
	else if (!json_object_equal(earlier, value))
		return fail_at(r, line, "\"%.64s\" is set twice, to different values; remove this or line %d",
			       key, yamlfile_line(r->file, earlier ? earlier : object));
	return 0;
}

static int read_member(struct reader *r, int depth, json *object, json *merged)
{
	int line = current_line(r);
	bool plain = r->event.type == YAML_SCALAR_EVENT && r->event.data.scalar.plain_implicit;
	auto_json json *key = NULL;
	auto_json json *value = NULL;
	int result = read_value(r, depth, true, &key);
	if (result == 0 && !json_str(key, ""))
		return fail_at(r, line, "a key must be a string; is this a {{ template }} left unfilled?");
	result = result ? result : advance(r);
	result = result ? result : read_value(r, depth + 1, false, &value);
	if (result < 0)
		return result;
	if (!plain || !json_str_is(key, "", "<<"))
		return add_member(r, object, json_str(key, ""), value, line);
	if (!json_object_is_type(value, json_type_array))
		return merge(r, merged, value, line);
	for (size_t i = 0; result == 0 && i < json_count(value); i++)
		result = merge(r, merged, json_item(value, i), line);
	return result;
}

static int read_mapping(struct reader *r, int depth, json **out)
{
	auto_json json *merged = json_new_object();
	*out = json_new_object();
	set_line(r, *out, current_line(r));
	int result = charge(r, depth, 0);
	while (result == 0 && (result = advance(r)) == 0 && r->event.type != YAML_MAPPING_END_EVENT)
		result = read_member(r, depth, *out, merged);
	return result ? result : merge(r, *out, merged, 0);
}

static char *copy_anchor(const yaml_event_t *event)
{
	const yaml_char_t *name = NULL;
	if (event->type == YAML_SCALAR_EVENT)
		name = event->data.scalar.anchor;
	else if (event->type == YAML_SEQUENCE_START_EVENT)
		name = event->data.sequence_start.anchor;
	else if (event->type == YAML_MAPPING_START_EVENT)
		name = event->data.mapping_start.anchor;
	return name ? xstrdup((const char *)name) : NULL;
}

/* From the value's first event to its last. */
static int read_value(struct reader *r, int depth, bool is_key, json **out)
{
	auto_free char *anchor = copy_anchor(&r->event);
	int line = current_line(r), result;
	if (r->event.type == YAML_ALIAS_EVENT)
		result = read_alias(r, depth, out);
	else if (r->event.type == YAML_SCALAR_EVENT)
		result = read_scalar(r, depth, is_key, out);
	else if (r->event.type == YAML_SEQUENCE_START_EVENT)
		result = read_sequence(r, depth, out);
	else
		result = read_mapping(r, depth, out);
	set_line(r, *out, line);
	if (anchor)
		json_put(r->anchors, anchor, json_object_get(*out));
	return result;
}

static int read_documents(struct reader *r)
{
	int result;
	while ((result = advance(r)) == 0 && r->event.type != YAML_STREAM_END_EVENT) {
		if (r->event.type != YAML_DOCUMENT_START_EVENT)
			continue;
		auto_json json *document = NULL;
		json_replace(&r->anchors, json_new_object());
		if ((result = advance(r)) < 0 || (result = read_value(r, 1, false, &document)) < 0)
			break;
		if (document)
			json_push(r->file->documents, TAKE(document));
	}
	return result;
}

int yamlfile_parse(struct yamlfile *file, const char *path, const char *data, size_t len, struct err *e)
{
	*file = (struct yamlfile){ .path = xstrdup(path), .documents = json_new_array() };
	auto_buf struct buf text = { 0 };
	int result = yamlfile_text(&text, data, len, e);
	if (result < 0)
		return err_wrap(e, result, "%s:%d", path, line_of_offset(buf_str(&text), text.len));

	struct reader r = { .file = file, .text = buf_str(&text), .e = e };
	if (!yaml_parser_initialize(&r.parser))
		abort();
	yaml_parser_set_encoding(&r.parser, YAML_UTF8_ENCODING);
	yaml_parser_set_input_string(&r.parser, (const unsigned char *)r.text, text.len);
	result = read_documents(&r);
	yaml_event_delete(&r.event);
	yaml_parser_delete(&r.parser);
	json_release(&r.anchors);
	return result;
}

int yamlfile_load(struct yamlfile *file, const char *path, struct err *e)
{
	auto_buf struct buf data = { 0 };
	int r = file_read(AT_FDCWD, path, YAMLFILE_SIZE_MAX, &data, e);
	return r < 0 ? r : yamlfile_parse(file, path, buf_str(&data), data.len, e);
}

void yamlfile_free(struct yamlfile *file)
{
	free_and_clear(&file->path);
	json_release(&file->documents);
	map_clear(&file->lines, NULL);
}

int yamlfile_document(const struct yamlfile *file, const char *kind, json **out, struct err *e)
{
	size_t count = json_count(file->documents);
	json *found = NULL;
	json_each(file->documents, document) {
		if (count > 1 && !json_str_is(document, "kind", kind))
			continue;
		if (found && !json_object_equal(found, document))
			return yamlfile_error(file, document, e,
					      "a second %s, after the one on line %d; keep one", kind,
					      yamlfile_line(file, found));
		found = found ? found : document;
	}
	if (!count)
		return yamlfile_error(file, NULL, e, "the file is empty");
	if (!found)
		return yamlfile_error(file, NULL, e, "none of the %zu documents has \"kind: %s\"", count,
				      kind);
	if (!json_object_is_type(found, json_type_object))
		return yamlfile_error(file, found, e, "expected lines of the form \"key: value\"");
	*out = found;
	return 0;
}

int yamlfile_expect(const struct yamlfile *file, json *value, enum json_type type, const char *name,
		    struct err *e)
{
	static const char *const names[] = {
		[json_type_boolean] = "true or false", [json_type_double] = "a decimal number",
		[json_type_int] = "a whole number",    [json_type_object] = "a mapping",
		[json_type_array] = "a list",          [json_type_string] = "a string",
	};
	enum json_type found = json_object_get_type(value);
	if (!value || found == type)
		return 0;
	bool wants_quotes = type == json_type_string && found != json_type_object && found != json_type_array;
	return yamlfile_error(file, value, e, "%s must be %s, not %s%s", name, names[type], names[found],
			      wants_quotes ? "; put it in quotes" : "");
}

char *yamlfile_path(const struct yamlfile *file, const char *path)
{
	auto_free char *own = xstrdup(file->path);
	return file_absolute(dirname(own), path);
}
