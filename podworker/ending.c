#include "podworker/ending.h"

#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "podvisor/clock.h"
#include "podworker/choice.h"
#include "podworker/logs.h"
#include "podworker/paths.h"

#define MESSAGE_MAX 4096
#define POD_MESSAGES_MAX 12288
#define LOG_RECORDS_MAX 80
#define LOG_BYTES_MAX 2048

/* The end of what the container wrote to its terminationMessagePath. */
static void read_message(const struct container *c, struct buf *out)
{
	auto_free char *path = path_termination_message(c->id);
	auto_close int fd = open(path, O_RDONLY | O_NOFOLLOW | O_CLOEXEC);
	struct stat st;
	if (fd < 0 || fstat(fd, &st) < 0)
		return;
	char text[MESSAGE_MAX];
	ssize_t len = pread(fd, text, MESSAGE_MAX, st.st_size > MESSAGE_MAX ? st.st_size - MESSAGE_MAX : 0);
	buf_add(out, text, len > 0 ? (size_t)len : 0);
}

static void keep_last(struct buf *text, size_t most)
{
	buf_consume(text, text->len > most ? text->len - most : 0);
}

static void put_last_words(json *terminated, const struct life *life, const struct container *c, json *pod)
{
	auto_buf struct buf words = { 0 };
	read_message(c, &words);
	if (!words.len && json_int(terminated, "exitCode", 0) &&
	    json_str_is(life_spec(life, c, pod), "terminationMessagePolicy", "FallbackToLogsOnError")) {
		logs_tail(pod, c->name, c->starts - 1, LOG_RECORDS_MAX, &words);
		keep_last(&words, LOG_BYTES_MAX);
	}
	keep_last(&words, POD_MESSAGES_MAX / life_total(life));
	if (words.len)
		json_put(terminated, "message", json_new_bytes(words.data, words.len));
}

static void put_start_error(json *terminated, const struct container *c, const struct keeper_state *state)
{
	auto_free char *dir = path_instance_dir(c->id);
	auto_free char *path = xasprintf("%s/error", dir);
	auto_free char *why = file_first_line(path);
	if (!why && choice_provider()->start_error)
		why = choice_provider()->start_error(c->id);
	if (!why)
		why = xasprintf("the runtime ended with status %lld", (long long)state->code);
	json_put_int(terminated, "exitCode", 128);
	json_put_str(terminated, "reason", "StartError");
	json_put_format(terminated, "message", "%.*s", MESSAGE_MAX, why);
}

static bool was_oom_killed(json *pod, const struct container *c)
{
	return choice_provider()->was_oom_killed &&
	       choice_provider()->was_oom_killed(choice_as_seen(pod), c->id);
}

json *ending_describe(const struct life *life, const struct container *c, json *pod,
		      const struct keeper_state *state)
{
	json *terminated;
	if (state->stage == KEEPER_EXITED) {
		terminated = json_new_object();
		json_put_int(terminated, "exitCode", state->code);
		json_put_str(terminated, "reason",
			     was_oom_killed(pod, c) ? "OOMKilled"
			     : state->code          ? "Error"
						    : "Completed");
		put_last_words(terminated, life, c, pod);
	} else if (state->stage == KEEPER_START_FAILED) {
		terminated = json_new_object();
		put_start_error(terminated, c, state);
	} else {
		terminated = life_unknown_end(c, "The container's exit code was lost with its keeper");
	}
	int64_t finished_s = state->finished_s ? state->finished_s : clock_wall_s();
	json_put_time(terminated, "startedAt", c->started_s ? c->started_s : finished_s);
	json_put_time(terminated, "finishedAt", finished_s);
	json_share(terminated, "containerID", json_key(c->facts, "containerID"));
	return terminated;
}
