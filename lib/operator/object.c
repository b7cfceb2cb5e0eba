#include "operator/object.h"

#include "base/text.h"
#include "kube/api_path.h"
#include "operator/home.h"
#include "operator/link.h"
#include "podvisor/clock.h"
#include "proto/feed.h"
#include "proto/ipc.h"

static struct {
	const struct op_def *def;
	json *manifest;
	struct brief brief;
	bool gone, from_disk, unsaved, salvaging;
} self;

void object_init(const struct op_def *def, bool salvaging)
{
	self.def = def;
	self.salvaging = salvaging;
}

json *op_manifest(void)
{
	return self.manifest;
}

bool op_is_gone(void)
{
	return self.gone;
}

bool op_is_deleting(void)
{
	return self.gone || json_str(self.manifest, "metadata.deletionTimestamp");
}

bool op_is_salvaging(void)
{
	return self.salvaging;
}

bool object_is_from_disk(void)
{
	return self.from_disk;
}

const struct brief *object_brief(void)
{
	return &self.brief;
}

char *object_path(void)
{
	auto_free char *api = api_root(self.def->api_version);
	return api_path(api, json_str(self.manifest, "metadata.namespace"), self.def->plural,
			json_str_or(self.manifest, "metadata.name", ""));
}

/* Whether they are alike in all that the object needs to run. Most news is the echo of a status. */
static bool agree(json *a, json *b)
{
	static const char *const parts[] = { "metadata.name", "metadata.generation", "metadata.labels",
					     "metadata.annotations", "metadata.deletionTimestamp" };
	for (size_t i = 0; i < COUNT(parts); i++)
		if (!json_object_equal(json_at(a, parts[i]), json_at(b, parts[i])))
			return false;
	json_each_key(json_at(b, "metadata.generation") ? NULL : b, entry)
		if (!text_is_one_of(entry.key, (const char *[]){ "metadata", "status", NULL }) &&
		    !json_object_equal(entry.value, json_key(a, entry.key)))
			return false;
	return !self.def->statuses_agree || self.def->statuses_agree(a, b);
}

/* What users write may be what made the other workers crash, or be a secret. */
static json *strip(json *manifest)
{
	static const char *const kept[] = { "apiVersion", "kind", "metadata", "status" };
	json *stripped = json_new_object();
	for (size_t i = 0; i < COUNT(kept); i++)
		json_share(stripped, kept[i], json_key(manifest, kept[i]));
	return stripped;
}

static json *fit_for_the_disk(json *manifest)
{
	if (!json_str_is(manifest, "kind", "Secret") || !json_str_is(manifest, "apiVersion", "v1"))
		return json_object_get(manifest);
	auto_json json *stripped = strip(manifest);
	json *copy = json_copy(stripped);
	json_object_object_del(json_key(copy, "metadata"),
			       "annotations"); /* kubectl keeps the data there too */
	return copy;
}

int object_save(struct err *e)
{
	if (!self.unsaved)
		return 0;
	auto_json json *saved = home_own_manifest();
	auto_json json *fit = fit_for_the_disk(self.manifest);
	int r = agree(saved, fit) ? 0 : home_save_manifest(fit, e);
	self.unsaved = r < 0;
	return r;
}

bool object_is_saved(void)
{
	return !self.unsaved;
}

/* So that what is saved never starts again. */
static json *marked_as_deleted(json *manifest)
{
	json *marked = json_copy(manifest), *metadata = json_key(marked, "metadata");
	if (!json_key(metadata, "deletionTimestamp"))
		json_put_time(metadata, "deletionTimestamp", clock_wall_s());
	return marked;
}

static json *last_known(void)
{
	return self.manifest ? json_object_get(self.manifest) : home_own_manifest();
}

static json *last_known_as_deleted(void)
{
	auto_json json *known = last_known();
	return marked_as_deleted(known);
}

/* Takes the manifest over. */
static bool adopt(json *offered)
{
	auto_json json *manifest = offered;
	if (!json_str_is(manifest, "metadata.uid", op_uid()))
		return false;
	self.unsaved |=
		!self.salvaging && json_str(manifest, "metadata.name") && !agree(self.manifest, manifest);
	json_replace(&self.manifest, self.salvaging ? strip(manifest) : TAKE(manifest));
	return true;
}

static bool take_brief(const struct msg *m)
{
	auto_json json *body = msg_json(m);
	json *object = json_key(body, "object");
	if (!body || !adopt(object ? json_object_get(object) : last_known_as_deleted()))
		return false;
	self.gone = !object;
	self.brief = (struct brief){ .revision = json_int(body, "revision", 0),
				     .wakes = json_int(body, "wakes", 0),
				     .woken = json_flag(body, "woken", false),
				     .first = json_flag(body, "first", false) };
	return true;
}

bool object_take(const struct msg *m)
{
	if (m->type == MSG_BRIEF)
		return take_brief(m);
	if (m->type != MSG_MANIFEST && (m->type != MSG_OFFLINE || self.manifest))
		return false;
	if (!adopt(m->len ? msg_json(m) : m->type == MSG_OFFLINE ? last_known() : last_known_as_deleted()))
		return false;
	self.from_disk = m->type == MSG_OFFLINE;
	/* A file cannot stay while its object ends, so its removal asks for an orderly deletion. */
	bool is_orderly = text_starts(m->key, FEED_LOCAL) && json_str(self.manifest, "metadata.name");
	self.gone = !self.from_disk && !m->len && !is_orderly;
	self.brief.revision = json_int(self.manifest, "metadata.generation", 0);
	return true;
}
