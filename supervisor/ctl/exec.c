#include "supervisor/ctl/exec.h"

#include <signal.h>
#include <unistd.h>

#include "proto/console.h"
#include "supervisor/ctl/outlet.h"
#include "supervisor/ctl/output.h"
#include "supervisor/ctl/subject.h"
#include "supervisor/ctl/terminal.h"

#define PIECE_MAX (64 << 10)
/* What a shell reports of a command that wrote to a closed pipe. How ours ends, we do not learn. */
#define CODE_READER_GONE (128 + SIGPIPE)

/* From the command. */
struct stream {
	struct loop_io io;
	struct outlet outlet;
};

static struct {
	struct console *console;
	bool wants_raw, is_ready;
	struct stream out, err;

	/* To the command. It waits for standard input while it is empty, and else for the command. */
	struct {
		struct loop_io io;
		int sink;
		bool can_poll; /* standard input; a file or /dev/null cannot be, and is always ready */
		char data[PIECE_MAX];
		size_t len, done;
	} in;
} self;

static void stop(int code)
{
	loop_io_stop(&self.in.io);
	loop_io_stop(&self.out.io);
	loop_io_stop(&self.err.io);
	console_close(TAKE(self.console));
	terminal_restore();
	loop_quit(code);
}

/* Returns how much it has passed on. A closed standard error only loses its own. */
static size_t pass_on(struct stream *stream)
{
	char data[PIECE_MAX];
	ssize_t len = TEMP_FAILURE_RETRY(read(stream->io.fd, data, sizeof(data)));
	if (len == 0 || (len < 0 && errno != EAGAIN))
		loop_io_stop(&stream->io);
	if (len <= 0)
		return 0;
	if (!outlet_write(&stream->outlet, data, (size_t)len) && stream == &self.out)
		stop(CODE_READER_GONE);
	return (size_t)len;
}

static void on_output(void *stream)
{
	pass_on(stream);
}

static void drain(struct stream *stream)
{
	for (size_t total = 0, len = 1; len && stream->io.fn && total < CONSOLE_REST_MAX; total += len)
		len = pass_on(stream);
	outlet_finish(&stream->outlet);
}

static bool can_poll(int fd)
{
	auto_close int trial = epoll_create1(EPOLL_CLOEXEC);
	return epoll_ctl(trial, EPOLL_CTL_ADD, fd, &(struct epoll_event){ 0 }) == 0;
}

static void on_input(void *unused);

static void await_input(void)
{
	bool is_for_us = self.in.done == self.in.len && self.in.can_poll;
	int fd = is_for_us ? STDIN_FILENO : self.in.sink;
	if (!self.in.io.fn || self.in.io.fd != fd)
		loop_io_start(&self.in.io, fd, is_for_us ? EPOLLIN : EPOLLOUT, on_input, NULL);
}

/* Returns false at the end of the input, or of the command's interest in it. */
static bool move_input(void)
{
	if (self.in.done == self.in.len) {
		ssize_t len = TEMP_FAILURE_RETRY(read(STDIN_FILENO, self.in.data, sizeof(self.in.data)));
		/* It is no success if the command gets only a part. EIO is a terminal's hang-up.
		 */
		if (len < 0 && errno != EAGAIN && !(errno == EIO && self.in.can_poll))
			output_fail(OUTCOME_FAILED, "read the input: %m");
		if (len <= 0)
			return len < 0 && errno == EAGAIN;
		self.in.len = (size_t)len;
		self.in.done = 0;
	}
	ssize_t len = TEMP_FAILURE_RETRY(
		write(self.in.sink, self.in.data + self.in.done, self.in.len - self.in.done));
	self.in.done += len > 0 ? (size_t)len : 0;
	/* A terminal that has hung up takes nothing more, yet is reported for ever. */
	return len >= 0 ||
	       (errno == EAGAIN && !(self.in.io.fd == self.in.sink && self.in.io.ready & EPOLLHUP));
}

static void on_input(void *unused)
{
	(void)unused;
	if (move_input()) {
		await_input();
		return;
	}
	loop_io_stop(&self.in.io);
	console_close_input(self.console);
}

/* Also after a stop, during which the terminal was the shell's. */
static void adapt_to_terminal(void *unused)
{
	(void)unused;
	struct winsize size;
	if (!self.console)
		return;
	if (self.wants_raw && self.is_ready)
		terminal_make_raw();
	if (terminal_size(&size))
		console_resize(self.console, size.ws_col, size.ws_row);
}

static void on_ready(void *unused, int in, int out, int err)
{
	self.is_ready = true;
	adapt_to_terminal(unused);
	if (out >= 0)
		loop_io_start(&self.out.io, out, EPOLLIN, on_output, &self.out);
	if (err >= 0)
		loop_io_start(&self.err.io, err, EPOLLIN, on_output, &self.err);
	self.in.sink = in;
	if (in >= 0)
		await_input();
}

static void on_end(void *unused, int code, const char *error)
{
	(void)unused;
	drain(&self.out);
	drain(&self.err);
	if (code < 0)
		output_note("%s", error);
	if (self.console)
		stop(code < 0 ? OUTCOME_FAILED : code);
}

enum outcome ctl_exec_run(const struct invocation *call)
{
	static const struct console_handlers handlers = { on_ready, on_end };
	loop_on_signal(SIGWINCH, adapt_to_terminal, NULL);
	loop_on_signal(SIGCONT, adapt_to_terminal, NULL);
	struct sighted c;
	auto_json json *sighting = subject_find(call, &c);

	/* A terminal would echo and edit what is not typed. */
	bool tty = call->with_tty && (!call->with_stdin || isatty(STDIN_FILENO));
	if (call->with_tty && !tty)
		output_note("the command gets no terminal, because standard input is none");
	self.wants_raw = tty && call->with_stdin;
	self.in.can_poll = can_poll(STDIN_FILENO);
	self.out.outlet = tty ? (struct outlet){ .fd = STDOUT_FILENO } : outlet_to(STDOUT_FILENO);
	self.err.outlet = outlet_to(STDERR_FILENO);

	auto_json json *command = json_new_array();
	for (const char *const *word = call->command; *word; word++)
		json_push_str(command, *word);
	struct console_wish wish = { command, .in = call->with_stdin, .out = true, .err = !tty, .tty = tty };
	struct err e;
	if (!(self.console = console_open(sighting, &c, &wish, &handlers, NULL, &e))) {
		output_note("%s", e.text);
		return OUTCOME_FAILED;
	}
	adapt_to_terminal(NULL);
	return (enum outcome)loop_run();
}
