#include "operator/admission.h"

#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "kube/json_patch.h"
#include "proto/review.h"

static bool is_object(json *value)
{
	return json_object_is_type(value, json_type_object);
}

static int check(json *review, struct err *e)
{
	json *request = json_key(review, "request");
	const char *operation = json_str(request, "operation");
	if (!json_str_is(review, "apiVersion", REVIEW_API_VERSION) ||
	    !json_str_is(review, "kind", REVIEW_KIND))
		return err_msg(e, -EINVAL, "it is not an " REVIEW_KIND " of " REVIEW_API_VERSION);
	if (!json_str_or(request, "uid", NULL))
		return err_msg(e, -EINVAL, "it has no request.uid");
	if (!text_is_one_of(operation, (const char *const[]){ "CREATE", "UPDATE", "DELETE", NULL }))
		return err_msg(e, -EINVAL, "request.operation is not CREATE, UPDATE or DELETE");
	if (!text_equal(operation, "DELETE") && !is_object(json_key(request, "object")))
		return err_msg(e, -EINVAL, "it has no request.object");
	if (!text_equal(operation, "CREATE") && !is_object(json_key(request, "oldObject")))
		return err_msg(e, -EINVAL, "it has no request.oldObject");
	return 0;
}

/* What the hook is spared. It may deny an object that is stored already, which must still be able to go. */

static bool is_deleting(json *object)
{
	return json_str(object, "metadata.deletionTimestamp");
}

static bool is_within(json *a, json *b, const char *const *apart_from)
{
	json_each_key(a, entry) {
		json *other = NULL;
		if (!text_is_one_of(entry.key, apart_from) &&
		    !(json_object_object_get_ex(b, entry.key, &other) &&
		      json_object_equal(entry.value, other)))
			return false;
	}
	return true;
}

static bool agree(json *a, json *b, const char *const *apart_from)
{
	return is_within(a, b, apart_from) && is_within(b, a, apart_from);
}

static json *finalizers_of_others(json *object, const char *ours)
{
	json *others = json_new_array();
	json_each(json_at(object, "metadata.finalizers"), finalizer)
		if (!json_str_is(finalizer, "", ours))
			json_push(others, json_object_get(finalizer));
	return others;
}

static bool differ_at(json *a, json *b, const char *path)
{
	return !json_object_equal(json_at(a, path), json_at(b, path));
}

/* Whether only the status and our finalizer change; or, during a deletion, anybody's finalizer. */
static bool is_housekeeping(json *old, json *object, const char *finalizer)
{
	static const char *const top[] = { "metadata", "status", NULL };
	static const char *const metadata[] = { "finalizers", "generation", "managedFields",
						"resourceVersion", NULL };
	auto_json json *before = finalizers_of_others(old, finalizer);
	auto_json json *after = finalizers_of_others(object, finalizer);
	return (differ_at(old, object, "metadata.finalizers") || differ_at(old, object, "status")) &&
	       (is_deleting(old) || json_object_equal(before, after)) && agree(old, object, top) &&
	       agree(json_key(old, "metadata"), json_key(object, "metadata"), metadata);
}

static bool is_spared(const struct op_def *def, const struct op_review *review)
{
	if (!review->object)
		return !def->webhook->judges_deletes || is_deleting(review->old_object);
	return review->old_object && is_housekeeping(review->old_object, review->object, def->finalizer);
}

/* The answer. */

static void put_denial(json *response, int r, const char *message)
{
	bool is_invalid = r == -EINVAL || r == -ERANGE;
	json *status = json_put_object(response, "status");
	json_put_str(status, "status", "Failure");
	json_put_int(status, "code", is_invalid ? 422 : 403);
	json_put_str(status, "reason", is_invalid ? "Invalid" : "Forbidden");
	json_put_str(status, "message", *message ? message : "the hook gave no reason");
}

static void put_patch(json *response, json *from, json *to)
{
	auto_json json *patch = json_patch_between(from, to);
	if (!json_count(patch))
		return;
	auto_buf struct buf encoded = { 0 };
	const char *text = json_text(patch);
	text_base64_encode(&encoded, text, strlen(text));
	json_put_str(response, "patchType", "JSONPatch");
	json_put_str(response, "patch", encoded.data);
}

static void put_warnings(json *response, json *warnings)
{
	json_each(warnings, warning) {
		/* The API server drops one that has a control character. */
		auto_buf struct buf line = { 0 };
		text_printable(&line, json_str_or(warning, "", json_text(warning)));
		json_push_str(json_put_array(response, "warnings"), buf_str(&line));
	}
}

static void judge(const struct op_def *def, json *request, bool may_change, json *response)
{
	const char *operation = json_str(request, "operation");
	struct op_review review = {
		.operation = operation,
		.object =
			text_equal(operation, "DELETE") ? NULL : json_object_get(json_key(request, "object")),
		.old_object = text_equal(operation, "CREATE") ? NULL : json_key(request, "oldObject"),
		.request = request,
		.warnings = json_new_array(),
		.may_change = may_change && !text_equal(operation, "DELETE"),
	};
	auto_json json *original = review.may_change ? json_copy(review.object) : NULL;
	struct err e = { "" };
	int r = is_spared(def, &review) ? 0 : def->webhook->admit(&review, &e);
	if (r == 0 && original && !is_object(review.object))
		r = err_msg(&e, -EPERM, "the hook has left no object");
	json_put_bool(response, "allowed", r == 0);
	if (r != 0)
		put_denial(response, r, e.text);
	else if (original)
		put_patch(response, original, review.object);
	put_warnings(response, review.warnings);
	json_release(&review.object);
	json_release(&review.warnings);
}

json *admission_answer(const struct op_def *def, json *review, bool may_change, struct err *e)
{
	if (check(review, e) < 0)
		return NULL;
	json *answer = json_new_object();
	json_put_str(answer, "apiVersion", REVIEW_API_VERSION);
	json_put_str(answer, "kind", REVIEW_KIND);
	json *response = json_put_object(answer, "response");
	json_put_str(response, "uid", json_str(review, "request.uid"));
	judge(def, json_key(review, "request"), may_change, response);
	return answer;
}

static json *read_review(struct err *e)
{
	auto_buf struct buf text = { 0 };
	int r = file_read_fd(STDIN_FILENO, REVIEW_MAX, &text);
	if (r == 0)
		return json_patch_parse(text.data, text.len, e);
	err_set(e, r, "read it");
	return NULL;
}

int admission_main(const struct op_def *def, bool may_change)
{
	if (!def->webhook || !def->webhook->admit)
		log_fatal("%s has no admission hook", def->name);
	auto_close int out = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
	if (out < 0 || dup2(STDERR_FILENO, STDOUT_FILENO) < 0)
		log_fatal("set standard output aside: %s", strerror(errno));
	struct err e;
	auto_json json *review = read_review(&e);
	auto_json json *answer = review ? admission_answer(def, review, may_change, &e) : NULL;
	const char *text = answer ? json_text(answer) : e.text;
	int r = file_write_all(out, text, strlen(text));
	if (r < 0)
		log_error("write an answer of %zu bytes: %s", strlen(text), strerror(-r));
	return r < 0 ? 1 : answer ? 0 : REVIEW_MALFORMED;
}
