#include "supervisor/config/values.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/un.h>

#include "base/log.h"
#include "base/text.h"

#define LONGEST_SOCKET "/supervisor.sock"

static int parse_text(const struct value_input *in, json **out, struct err *e)
{
	auto_buf struct buf printable = { 0 };
	text_printable(&printable, in->text);
	if (!text_equal(buf_str(&printable), in->text))
		return err_msg(e, -EINVAL, "\"%.200s\" holds control characters or is not UTF-8",
			       buf_str(&printable));
	*out = json_new_str(in->text);
	return 0;
}

static int parse_bool(const struct value_input *in, json **out, struct err *e)
{
	static const char *const words[][2] = { { "false", "true" }, { "False", "True" }, { "FALSE", "TRUE" },
						{ "f", "t" },        { "F", "T" },        { "0", "1" } };
	for (size_t i = 0; i < COUNT(words); i++) {
		if (text_equal(in->text, words[i][0]) || text_equal(in->text, words[i][1])) {
			*out = json_object_new_boolean(text_equal(in->text, words[i][1]));
			return 0;
		}
	}
	return err_msg(e, -EINVAL, "\"%.200s\" is neither true nor false", in->text);
}

/* As in Go, 0x starts a hexadecimal number and 0 an octal one. */
static int parse_number(const struct value_input *in, json **out, struct err *e)
{
	char *end;
	int64_t number = strtoll(in->text, &end, 0);
	if (end == in->text || *end || number < in->min || number > in->max)
		return err_msg(e, -EINVAL, "\"%.200s\" is not a whole number from %" PRId64 " to %" PRId64,
			       in->text, in->min, in->max);
	*out = json_object_new_int64(number);
	return 0;
}

static int parse_verbosity(const struct value_input *in, json **out, struct err *e)
{
	auto_json json *number = NULL;
	int r = parse_number(in, &number, e);
	if (r == 0)
		*out = json_object_new_int64(json_int(number, "", 0) >= VALUE_DEBUG_VERBOSITY ? LEVEL_DEBUG
											      : LEVEL_INFO);
	return r;
}

/* Yields the word's place among the choices. */
static int parse_choice(const char *text, const char *const *choices, const char *shape, json **out,
			struct err *e)
{
	for (int i = 0; choices[i]; i++) {
		if (text_equal(text, choices[i])) {
			*out = json_object_new_int(i);
			return 0;
		}
	}
	return err_msg(e, -EINVAL, "\"%s\" is not one of %s", text, shape);
}

static int parse_log_level(const struct value_input *in, json **out, struct err *e)
{
	return parse_choice(in->text, log_level_names, value_log_level.shape, out, e);
}

static int parse_log_format(const struct value_input *in, json **out, struct err *e)
{
	return parse_choice(in->text, log_format_names, value_log_format.shape, out, e);
}

/* Add the nanoseconds of one "1.5h" to *total. Returns the text after it, or NULL. */
static const char *add_duration_part(const char *text, double *total)
{
	static const struct {
		const char *name;
		double ns;
	} units[] = { { "ns", 1 },   { "us", 1e3 }, { "\u00b5s", 1e3 }, { "\u03bcs", 1e3 },
		      { "ms", 1e6 }, { "s", 1e9 },  { "m", 60e9 },      { "h", 3600e9 } };
	auto_free char *digits = xstrndup(text, strspn(text, "0123456789."));
	char *end;
	double number = strtod(digits, &end);
	text += strlen(digits);
	for (size_t i = 0; end != digits && !*end && i < COUNT(units); i++) {
		if (text_starts(text, units[i].name)) {
			*total += number * units[i].ns;
			return text + strlen(units[i].name);
		}
	}
	return NULL;
}

static int parse_duration(const struct value_input *in, json **out, struct err *e)
{
	double ns = 0;
	const char *rest = in->text + (*in->text == '+' || *in->text == '-');
	if (text_equal(rest, "0"))
		rest = "0s";
	do
		rest = add_duration_part(rest, &ns);
	while (rest && *rest);
	if (!rest)
		return err_msg(e, -EINVAL, "\"%.200s\" is not a duration such as 45s, 1m30s or 500ms",
			       in->text);
	double ms = (*in->text == '-' ? -ns : ns) / 1e6 + 0.5;
	if (ms < (double)in->min || ms >= (double)in->max + 1)
		return err_msg(e, -EINVAL, "\"%.200s\" is not between %.10gs and %.10gs", in->text,
			       (double)in->min / 1000, (double)in->max / 1000);
	*out = json_object_new_int64((int64_t)ms);
	return 0;
}

static int parse_path(const struct value_input *in, json **out, struct err *e)
{
	auto_free char *path = *in->text ? file_absolute(in->base, in->text) : xstrdup("");
	return parse_text(&(struct value_input){ .text = path }, out, e);
}

static int parse_directory(const struct value_input *in, json **out, struct err *e)
{
	return *in->text ? parse_path(in, out, e) : err_msg(e, -EINVAL, "the path is empty");
}

static int parse_socket_directory(const struct value_input *in, json **out, struct err *e)
{
	const size_t max = sizeof((struct sockaddr_un){ 0 }.sun_path) - sizeof(LONGEST_SOCKET);
	auto_free char *path = file_absolute(in->base, in->text);
	if (strlen(path) > max)
		return err_msg(e, -EINVAL, "%.300s is too long to hold sockets: %zu bytes at most", path,
			       max);
	return parse_directory(in, out, e);
}

/* Commas separate too, as they did in kubelet's flag of this name. */
static int parse_directories(const struct value_input *in, json **out, struct err *e)
{
	auto_free char *copy = xstrdup(in->text);
	auto_buf struct buf joined = { 0 };
	for (char *rest = copy, *part; (part = strtok_r(rest, ":,", &rest));) {
		auto_free char *path = file_absolute(in->base, part);
		buf_printf(&joined, "%s%s", joined.len ? ":" : "", path);
	}
	if (!joined.len)
		return err_msg(e, -EINVAL, "no directory is given");
	return parse_text(&(struct value_input){ .text = joined.data }, out, e);
}

static int parse_program(const struct value_input *in, json **out, struct err *e)
{
	return strchr(in->text, '/') ? parse_path(in, out, e) : parse_text(in, out, e);
}

static int parse_cgroup(const struct value_input *in, json **out, struct err *e)
{
	return parse_path(&(struct value_input){ .text = *in->text ? in->text : "/", .base = "/" }, out, e);
}

const struct value_type value_text = { "TEXT", json_type_string, .parse = parse_text };
const struct value_type value_bool = { NULL, json_type_boolean, .parse = parse_bool };
const struct value_type value_number = { "N", json_type_int, .parse = parse_number };
const struct value_type value_verbosity = { "N", json_type_int, .parse = parse_verbosity };
const struct value_type value_log_level = { "error|warn|info|debug", json_type_string,
					    .parse = parse_log_level };
const struct value_type value_log_format = { "text|json", json_type_string, .parse = parse_log_format };
const struct value_type value_duration = { "DURATION", json_type_string, .parse = parse_duration };
const struct value_type value_path = { "FILE", json_type_string, .parse = parse_path };
const struct value_type value_file_or_directory = { "PATH", json_type_string, .parse = parse_path };
const struct value_type value_directory = { "DIR", json_type_string, .parse = parse_directory };
const struct value_type value_socket_directory = { "DIR", json_type_string, .parse = parse_socket_directory };
const struct value_type value_directories = { "DIR:...", json_type_string, .parse = parse_directories };
const struct value_type value_program = { "PROGRAM", json_type_string, .parse = parse_program };
const struct value_type value_cgroup = { "CGROUP", json_type_string, .parse = parse_cgroup };
