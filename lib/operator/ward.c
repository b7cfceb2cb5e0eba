#include "operator/ward.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "base/text.h"
#include "podvisor/clock.h"

/* No object has this version. An apply that names it creates what is absent, and conflicts with anything. */
#define VERSION_OF_NOTHING "1"

#define RETRY_FIRST_MS 250
#define RETRY_CAP_MS SECONDS(30)
#define STORE_PATIENCE_MS SECONDS(1)
#define QUIET_SETBACKS 3 /* so many conflicts, or waits for the store, are no more than a race */

/* A child that never stays as it is, say for a fight with another writer, gets one change in this time. */
#define QUICK_CHANGE_MS SECONDS(1)
#define QUICK_CHANGES_MAX 10

static const char *version_of(json *object)
{
	return json_str_or(object, "metadata.resourceVersion", "");
}

static bool is_older(json *a, json *b)
{
	size_t a_len = strlen(version_of(a)), b_len = strlen(version_of(b));
	return a_len != b_len ? a_len < b_len : strcmp(version_of(a), version_of(b)) < 0;
}

static bool names_owner(const struct ward *w, json *object)
{
	return json_find(json_at(object, "metadata.ownerReferences"), "uid", json_str(w->owner, "uid"));
}

static bool is_same_group(const char *a, const char *b)
{
	size_t len = strcspn(a, "/");
	return strncmp(a, b, len + 1) == 0;
}

/* Another's object that will soon be gone: it is being deleted, or its owner had our name before us. */
static bool is_leaving(const struct ward *w, json *object)
{
	json_each(json_at(object, "metadata.ownerReferences"), owner)
		if (json_str_is(owner, "name", json_str(w->owner, "name")) &&
		    json_str_is(owner, "kind", json_str(w->owner, "kind")) &&
		    is_same_group(json_str_or(owner, "apiVersion", ""), json_str(w->owner, "apiVersion")))
			return true;
	return json_str(object, "metadata.deletionTimestamp");
}

static bool includes(json *a, json *b, const char *const *but)
{
	json_each_key(b, entry)
		if (!text_is_one_of(entry.key, but) &&
		    !json_object_equal(entry.value, json_key(a, entry.key)))
			return false;
	return true;
}

static bool agree(json *a, json *b, const char *const *but)
{
	return includes(a, b, but) && includes(b, a, but);
}

static bool is_as_applied(const struct ward *w, json *object)
{
	static const char *const outer[] = { "status", "metadata", NULL };
	static const char *const inner[] = { "resourceVersion", "generation", "managedFields", NULL };
	if (!w->applied || !object)
		return false;
	return text_equal(version_of(object), version_of(w->applied)) ||
	       (agree(object, w->applied, outer + !!json_key(w->child, "status")) &&
		agree(json_key(object, "metadata"), json_key(w->applied, "metadata"), inner));
}

static int check_child(json *child, struct err *e)
{
	auto_free char *as_sent = xasprintf("[%s]", json_text(child));
	size_t len = strlen(as_sent);
	json *references = json_at(child, "metadata.ownerReferences");
	if (len > WARD_CHILD_MAX)
		return err_msg(e, -E2BIG, "it takes more than %d MiB", WARD_CHILD_MAX >> 20);
	if (references && !json_object_is_type(references, json_type_array))
		return err_msg(e, -EINVAL, "its ownerReferences are not a list");
	auto_json json *parsed = json_parse(as_sent, len, e);
	return parsed ? 0 : -EINVAL;
}

int ward_wish(struct ward *w, enum ward_wish wish, json *child, struct err *e)
{
	if (wish == w->wish && json_object_equal(child, w->child))
		return 0;
	int r = child ? check_child(child, e) : 0;
	if (r < 0)
		return r;
	w->wish = wish;
	w->wish_is_newer = true;
	json_replace(&w->child, child ? json_copy(child) : NULL);
	json_release(&w->applied);
	str_set(&w->refusal, NULL);
	return 0;
}

static void back_off(struct ward *w, int64_t now_ms)
{
	w->retry_at_ms =
		now_ms + backoff_jitter(backoff_next(&w->setbacks, RETRY_FIRST_MS, RETRY_CAP_MS), 20);
}

static enum ward_move ask(struct ward *w, enum ward_move request, json *basis)
{
	json_replace(&w->basis, json_object_get(basis));
	w->wish_is_newer = w->must_look = false;
	w->asked = w->wish;
	return w->awaited = request;
}

static enum ward_move settle(struct ward *w, enum ward_move move)
{
	w->setbacks = (struct backoff){ 0 };
	w->must_look = false;
	w->retry_at_ms = 0;
	return move;
}

static enum ward_move wait_until(struct ward *w, int64_t due_ms)
{
	w->due_ms = due_ms;
	return WARD_WAIT;
}

/* The child may have gone again before the store saw it, so only the server can tell. */
static enum ward_move await_store(struct ward *w, int64_t now_ms)
{
	if (now_ms < w->retry_at_ms || now_ms < w->look_at_ms)
		return wait_until(w, MAX(w->retry_at_ms, w->look_at_ms));
	if (w->setbacks.failures >= QUIET_SETBACKS)
		str_set(&w->complaint,
			names_owner(w, w->heard)
				? "the server has it and the store does not; is it within the namespace and selectors of \"owns\"?"
				: "it exists, and is not ours");
	return ask(w, WARD_LOOK, w->heard);
}

static bool is_fulfilled(const struct ward *w, json *object)
{
	return w->wish == WARD_APPLY ? is_as_applied(w, object) : w->wish == WARD_CREATE && object;
}

/* It is to go, or the store still has it as it was before we deleted it. */
static bool must_await_end(const struct ward *w, json *stored)
{
	bool is_marked = json_str(stored, "metadata.deletionTimestamp");
	return is_marked ? w->wish == WARD_DELETE
			 : w->deleted && json_str_is(stored, "metadata.uid", w->deleted);
}

static void catch_up(struct ward *w, json *stored)
{
	if (w->heard && stored && !is_older(stored, w->heard))
		json_release(&w->heard);
	/* What a conflict was about has arrived. */
	if (w->must_look && stored && is_older(w->basis, stored) && w->setbacks.failures < QUIET_SETBACKS) {
		w->must_look = false;
		w->retry_at_ms = 0;
	}
}

enum ward_move ward_next(struct ward *w, json *stored, int64_t now_ms)
{
	w->due_ms = 0;
	if (w->awaited)
		return WARD_WAIT;
	catch_up(w, stored);
	json *object = w->heard ? w->heard : stored;
	bool is_ours = names_owner(w, object), is_foreign = object && !is_ours;
	if (w->wish == WARD_DELETE && !is_ours)
		return settle(w, WARD_DONE);
	if (!w->heard && must_await_end(w, stored))
		return settle(w, WARD_WAIT);
	if (is_foreign && !w->heard && is_leaving(w, stored))
		return settle(w, WARD_TAKEN);
	if (is_foreign || is_fulfilled(w, object))
		return w->heard ? await_store(w, now_ms) : settle(w, is_foreign ? WARD_FOREIGN : WARD_DONE);
	if (w->refusal)
		return WARD_REFUSED;
	int64_t due_ms = MAX(w->retry_at_ms,
			     w->quick_changes > QUICK_CHANGES_MAX ? w->changed_ms + QUICK_CHANGE_MS : 0);
	return now_ms < due_ms ? wait_until(w, due_ms)
			       : ask(w, w->must_look ? WARD_LOOK : WARD_WRITE, object);
}

static void bind_to(json *fields, json *basis)
{
	json_put_str(fields, "uid", json_str(basis, "metadata.uid"));
	json_put_str(fields, "resourceVersion", basis ? version_of(basis) : VERSION_OF_NOTHING);
}

json *ward_body(const struct ward *w)
{
	static const char *const servers[] = { "uid", "resourceVersion", "managedFields" };
	if (w->wish == WARD_DELETE) {
		json *options = json_new_object();
		json_put_str(options, "propagationPolicy", "Background"); /* a Job's pods would stay */
		bind_to(json_put_object(options, "preconditions"), w->basis);
		return options;
	}
	json *body = json_copy(w->child), *metadata = json_key(body, "metadata");
	for (size_t i = 0; i < COUNT(servers); i++)
		json_object_object_del(metadata, servers[i]);
	if (!names_owner(w, body))
		json_push(json_put_array(metadata, "ownerReferences"), json_copy(w->owner));
	if (w->wish == WARD_APPLY)
		bind_to(metadata, w->basis);
	return body;
}

/* An apply that does not fit the kind's schema gets a 500. */
static bool is_for_good(int code, const char *error)
{
	return code == 400 || code == 413 || code == 415 || code == 422 ||
	       (code == 500 && strstr(error, "failed to create typed patch object"));
}

static void on_failure(struct ward *w, bool has_written, int code, const char *error, int64_t now_ms)
{
	if (has_written && is_for_good(code, error)) {
		str_set(&w->refusal, w->wish_is_newer ? NULL : error);
		return;
	}
	w->must_look = has_written && code == 409;
	if (!w->must_look || w->setbacks.failures >= QUIET_SETBACKS)
		str_set(&w->complaint, error);
	back_off(w, now_ms);
}

static void on_written(struct ward *w, json *object, int64_t now_ms)
{
	if (w->asked == WARD_APPLY && !w->wish_is_newer)
		json_replace(&w->applied, json_object_get(object));
	if (text_equal(version_of(object), version_of(w->basis)))
		return;
	w->quick_changes = now_ms < w->changed_ms + 2 * QUICK_CHANGE_MS ? w->quick_changes + 1 : 0;
	w->changed_ms = now_ms;
}

void ward_hear(struct ward *w, int code, json *body, const char *error, int64_t now_ms)
{
	bool has_written = TAKE_LEAVING(w->awaited, WARD_DONE) == WARD_WRITE;
	bool has_deleted = has_written && w->asked == WARD_DELETE;
	if (code == 404 ? has_deleted || !has_written : has_deleted && !error) {
		json_release(&w->heard);
		if (has_deleted)
			str_set(&w->deleted, json_str(w->basis, "metadata.uid"));
		return;
	}
	if (error) {
		on_failure(w, has_written, code, error, now_ms);
		return;
	}
	json_object_object_del(json_key(body, "metadata"), "managedFields");
	json_replace(&w->heard, json_object_get(body));
	if (has_written)
		on_written(w, body, now_ms);
	w->look_at_ms = now_ms + (has_written ? STORE_PATIENCE_MS
					      : backoff_next(&w->setbacks, STORE_PATIENCE_MS, RETRY_CAP_MS));
}

void ward_free(struct ward *w)
{
	json_release(&w->child);
	json_release(&w->basis);
	json_release(&w->heard);
	json_release(&w->applied);
	free(w->complaint);
	free(w->refusal);
	free(w->deleted);
}
