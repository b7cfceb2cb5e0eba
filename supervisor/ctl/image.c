#include "supervisor/ctl/image.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/loop.h"
#include "base/text.h"
#include "proto/image_control.h"
#include "supervisor/ctl/brief.h"
#include "supervisor/ctl/client.h"
#include "supervisor/ctl/grid.h"
#include "supervisor/ctl/meter.h"
#include "supervisor/ctl/output.h"

#define AUTH_FILE_MAX (1 << 20)
#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define SHORT_DIGITS 12

static struct {
	const char *run_dir;
	char key[CLIENT_KEY_LEN + 1];
	int archive;
	struct loop_io offer;
} self;

static int open_input(const char *path)
{
	int fd = text_equal(path, "-") ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 3)
				       : open(path, O_RDONLY | O_NOCTTY | O_CLOEXEC);
	if (fd < 0)
		output_fail(OUTCOME_FAILED, "open %s: %s", path, strerror(errno));
	if (isatty(fd))
		output_fail(OUTCOME_USAGE, "%s is a terminal; name a file, or use a pipe", path);
	return fd;
}

/* No error may quote the content. */
static json *read_auth_file(const char *path)
{
	auto_close int fd = open_input(path);
	auto_buf struct buf text = { 0 };
	int r = file_read_fd(fd, AUTH_FILE_MAX, &text);
	if (r < 0)
		output_fail(OUTCOME_FAILED, "read %s: %s", path, strerror(-r));
	if (text_starts(buf_str(&text), BYTE_ORDER_MARK))
		buf_consume(&text, strlen(BYTE_ORDER_MARK));
	struct err e;
	json *config = json_parse(buf_str(&text), text.len, &e);
	if (!json_count(json_key(config, "auths")))
		output_fail(OUTCOME_FAILED, "%s is no Docker config.json with credentials under \"auths\"",
			    path);
	if (json_key(config, "credsStore") || json_key(config, "credHelpers"))
		output_note("%s names a credential helper, which is not run", path);
	return config;
}

static void on_archive_wanted(void *unused)
{
	(void)unused;
	struct err e;
	if (image_offer_give(self.offer.fd, self.archive, &e) < 0)
		output_fail(OUTCOME_FAILED, "%s", e.text);
	loop_io_close(&self.offer);
	close_if_open(&self.archive);
}

static void withdraw_offer(void)
{
	image_offer_withdraw(self.run_dir, self.key);
}

static void offer_archive(const char *run_dir)
{
	struct err e;
	self.run_dir = run_dir;
	int offer = image_offer_open(run_dir, self.key, &e);
	if (offer < 0)
		output_fail(offer == -EACCES ? OUTCOME_FORBIDDEN : OUTCOME_FAILED, "%s", e.text);
	atexit(withdraw_offer);
	loop_io_start(&self.offer, offer, EPOLLIN, on_archive_wanted, NULL);
}

json *image_ask(const struct invocation *call)
{
	const char *name = strchr(call->verb->name, ' ') + 1;
	bool is_import = text_equal(name, "import");
	auto_json json *command = json_new_object();
	json_put_str(command, "command", name);
	json_put_str(command, "name", call->name);
	if (call->verb->operand_key)
		json_put_str(command, call->verb->operand_key, call->operand);
	if (call->auth_file)
		json_put(command, "dockerConfig", read_auth_file(call->auth_file));
	if (is_import)
		self.archive = open_input(call->operand);

	text_random_hex(self.key, CLIENT_KEY_LEN);
	client_open(call);
	if (is_import)
		offer_archive(call->run_dir);
	return client_ask_as(self.key, command, meter_show);
}

static void add_row(struct grid *grid, json *image, const char *name, size_t name_len)
{
	const char *digest = strchr(json_str_or(image, "digest", ""), ':');
	json *pods = json_key(image, "pods");
	grid_row(grid);
	grid_cell(grid, "%.*s", (int)name_len, name);
	grid_cell(grid, "%.*s", SHORT_DIGITS, digest ? digest + 1 : "-");
	grid_cell(grid, "%s", brief_size(json_int(image, "sizeBytes", -1)).text);
	grid_cell(grid, "%s", json_flag(image, "imported", false) ? "yes" : "no");
	grid_cell(grid, "%s",
		  brief_duration(json_count(pods) ? -1 : json_int(image, "unusedSeconds", -1)).text);
	if (json_count(pods) > 1)
		grid_cell(grid, "%s and %zu more", json_str_or(json_item(pods, 0), "", ""),
			  json_count(pods) - 1);
	else
		grid_value(grid, json_item(pods, 0), "");
}

void image_render_list(struct buf *out, json *images)
{
	struct grid grid = { 0 };
	grid_row(&grid, "IMAGE", "DIGEST", "SIZE", "IMPORTED", "UNUSED", "PODS");
	json_each(images, image) {
		const char *first = json_str_or(json_item(json_key(image, "names"), 0), "", "-@");
		if (strchr(first, '@'))
			add_row(&grid, image, first, strcspn(first, "@"));
		json_each(json_key(image, "names"), item) {
			const char *name = json_str_or(item, "", "@");
			if (!strchr(name, '@'))
				add_row(&grid, image, name, strlen(name));
		}
	}
	grid_finish(&grid, "", out);
}

static PRINTF(2, 3) void add_line(struct buf *out, const char *format, ...)
{
	va_list args;
	va_start(args, format);
	auto_free char *line = xvasprintf(format, args);
	va_end(args);
	text_printable(out, line);
	buf_puts(out, "\n");
}

static void add_image(struct buf *out, const char *verb, json *image)
{
	add_line(out, "%s %s: %s, %s", verb, json_str_or(image, "name", "-"),
		 json_str_or(image, "digest", "-"), brief_size(json_int(image, "sizeBytes", -1)).text);
}

void image_render_pull(struct buf *out, json *image)
{
	add_image(out, "Pulled", image);
}

void image_render_import(struct buf *out, json *images)
{
	json_each(images, image) {
		if (json_str(image, "name"))
			add_image(out, "Imported", image);
		else
			add_line(out, "Left out %s, which has no name",
				 json_str_or(image, "digest", "an entry"));
	}
}

void image_render_removal(struct buf *out, json *result)
{
	json_each(json_key(result, "names"), name)
		add_line(out, "Removed the name %s", json_str_or(name, "", "-"));
	if (json_flag(result, "removed", false))
		add_line(out, "Removed %s, which freed %s", json_str_or(result, "digest", "-"),
			 brief_size(json_int(result, "freedBytes", -1)).text);
}
