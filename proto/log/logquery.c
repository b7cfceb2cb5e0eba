#include "proto/log/logquery.h"

#include <limits.h>
#include <string.h>
#include <strings.h>

#include "base/text.h"
#include "proto/log/logrecord.h"
#include "proto/settings.h"
#include "proto/sighting.h"

const char *const logquery_names[] = {
	"follow",       "previous",  "timestamps", "tailLines", "limitBytes",
	"sinceSeconds", "sinceTime", "stream",     NULL,
};

/* As the API reads a flag. */
static int set_flag(bool *flag, const char *value)
{
	*flag = !text_equal(value, "0") && strcasecmp(value, "false") != 0;
	return 0;
}

static int parse_number(const char *name, const char *value, int64_t least, int64_t *out, struct err *e)
{
	if (text_to_int(value, out) < 0)
		return err_msg(e, -EINVAL, "%s must be a whole number of 64 bits", name);
	if (*out < least)
		return err_msg(e, -ERANGE, "%s must be greater than %s0", name, least ? "" : "or equal to ");
	return 0;
}

static int set_since(struct logquery *q, int64_t wall_ns, struct err *e)
{
	if (q->has_since)
		return err_msg(e, -ERANGE, "at most one of `sinceTime` or `sinceSeconds` may be specified");
	q->has_since = true;
	q->since_ns = wall_ns;
	return 0;
}

int logquery_set(struct logquery *q, const char *name, const char *value, struct err *e)
{
	int64_t number;
	if (!value)
		return 0;
	if (text_equal(name, "follow"))
		return set_flag(&q->follow, value);
	if (text_equal(name, "previous"))
		return set_flag(&q->previous, value);
	if (text_equal(name, "timestamps"))
		return set_flag(&q->timestamps, value);
	if (text_equal(name, "limitBytes"))
		return parse_number(name, value, 1, &q->limit_bytes, e);
	if (text_equal(name, "tailLines")) {
		q->has_tail = true;
		return parse_number(name, value, 0, &q->tail_lines, e);
	}
	if (text_equal(name, "sinceSeconds")) {
		int r = parse_number(name, value, 1, &number, e);
		if (r < 0)
			return r;
		bool is_for_ever = number > INT64_MAX / NS_PER_SECOND;
		return set_since(q, is_for_ever ? INT64_MIN : clock_wall_ns() - number * NS_PER_SECOND, e);
	}
	if (text_equal(name, "sinceTime")) {
		if (*value && !logrecord_parse_time(value, strlen(value), &number))
			return err_msg(e, -EINVAL,
				       "sinceTime must be an RFC 3339 time, like 2006-01-02T15:04:05Z");
		return *value ? set_since(q, number, e) : 0;
	}
	if (!text_equal(name, "stream"))
		return err_msg(e, -EINVAL, "a log has no option %s", name);
	if (*value && !text_equal(value, "All"))
		return err_msg(e, -EINVAL,
			       "stream must be All: standard output and error are served together");
	return 0;
}

static const char *why_waiting(const char *reason)
{
	if (text_equal(reason, "ErrImagePull"))
		return "image can't be pulled";
	return text_equal(reason, "ImagePullBackOff") ? "trying and failing to pull image" : reason;
}

static const char *id_at(const struct sighted *c, const char *path)
{
	return sighting_instance_id(json_str(c->status, path));
}

static int pick_instance(const struct sighted *c, bool previous, const char **id, struct err *e)
{
	const char *last = id_at(c, "lastState.terminated.containerID"), *state = "is terminated", *why = "";
	*id = NULL;
	if (!c->status) {
		state = "is not available";
	} else if (previous) {
		*id = last;
		state = "not found";
	} else if (json_at(c->status, "state.running")) {
		*id = id_at(c, "containerID");
		state = "is not available";
	} else if (json_at(c->status, "state.terminated") || json_at(c->status, "lastState.terminated")) {
		*id = id_at(c, "state.terminated.containerID");
		*id = *id ? *id : last;
	} else if (json_at(c->status, "state.waiting")) {
		state = "is waiting to start: ";
		why = why_waiting(json_str_or(c->status, "state.waiting.reason", ""));
	} else {
		state = "is waiting to start - no logs yet";
	}
	if (*id)
		return 0;
	return err_msg(e, -EINVAL, "%scontainer \"%s\" in pod \"%s\" %s%s",
		       previous && c->status ? "previous terminated " : "", c->name, c->pod_name, state, why);
}

char *logquery_pod_dir(json *pod, const char *uid)
{
	const char *namespace = json_str(pod, "metadata.namespace"), *name = json_str(pod, "metadata.name");
	if (!text_is_name(namespace) || !text_is_name(name))
		return NULL;
	int room = NAME_MAX - 2 - (int)strlen(namespace) - (int)strlen(uid);
	return xasprintf("%s/%s_%.*s_%s", settings.pod_logs_dir, namespace, room, name, uid);
}

char *logquery_path(const char *pod_dir, const char *container, int64_t attempt)
{
	return xasprintf("%s/%s/%lld.log", pod_dir, container, (long long)attempt);
}

int logquery_locate(const struct logquery *q, json *sighting, const char *container, const char *run_dir,
		    struct logquery_source *out, struct err *e)
{
	*out = (struct logquery_source){ .max_files = settings.log_max_files };
	struct sighted c;
	const char *id;
	int r = sighting_find(sighting, container, &c, e);
	if (r < 0 || (r = pick_instance(&c, q->previous, &id, e)) < 0)
		return r;

	auto_free char *usual =
		settings.pod_logs_dir ? logquery_pod_dir(json_key(sighting, "pod"), c.uid) : NULL;
	const char *dir = json_str_or(sighting, "detail.logDirectory", usual);
	if (!dir)
		return err_msg(e, -EINVAL, "container \"%s\" in pod \"%s\" is not available", c.name,
			       c.pod_name);
	/* A status counts, and names, the newest instance that was started. */
	int64_t attempt = json_int(c.status, "restartCount", 0);
	bool is_older = attempt > 0 && !text_equal(id, id_at(&c, "containerID"));
	out->path = logquery_path(dir, c.name, attempt - is_older);
	out->instance_dir = sighting_instance_dir(run_dir, &c, id);
	return 0;
}

void logquery_source_free(struct logquery_source *source)
{
	free_and_clear(&source->path);
	free_and_clear(&source->instance_dir);
}
