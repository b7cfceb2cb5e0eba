#include "operator/object.h"

#include "base/text.h"
#include "operator/home.h"
#include "podvisor/clock.h"
#include "proto/feed.h"
#include "proto/ipc.h"

static struct {
	const struct op_def *def;
	json *manifest;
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

/* Whether they are alike in all that the object needs to run. Most news is the echo of a status. */
static bool agree(json *a, json *b)
{
	static const char *const parts[] = { "metadata.name", "metadata.generation", "metadata.labels",
					     "metadata.annotations", "metadata.deletionTimestamp" };
	for (size_t i = 0; i < COUNT(parts); i++)
		if (!json_object_equal(json_at(a, parts[i]), json_at(b, parts[i])))
			return false;
	return !self.def->statuses_agree || self.def->statuses_agree(a, b);
}

int object_save(struct err *e)
{
	if (!self.unsaved)
		return 0;
	auto_json json *saved = home_load_manifest(self.def->plural, op_uid());
	int r = agree(saved, self.manifest) ? 0 : home_save_manifest(self.manifest, e);
	self.unsaved = r < 0;
	return r;
}

bool object_is_saved(void)
{
	return !self.unsaved;
}

/* What users write may be what made the other workers crash. */
static json *strip(json *manifest)
{
	static const char *const kept[] = { "apiVersion", "kind", "metadata", "status" };
	json *stripped = json_new_object();
	for (size_t i = 0; i < COUNT(kept); i++)
		json_share(stripped, kept[i], json_key(manifest, kept[i]));
	return stripped;
}

/* So that what is saved never starts again. */
static json *marked_as_deleted(json *manifest)
{
	json *marked = json_copy(manifest), *metadata = json_key(marked, "metadata");
	if (!json_key(metadata, "deletionTimestamp"))
		json_put_time(metadata, "deletionTimestamp", clock_wall_s());
	return marked;
}

static json *manifest_in(const struct msg *m)
{
	if (m->len)
		return msg_json(m);
	auto_json json *known = self.manifest ? json_object_get(self.manifest)
					      : home_load_manifest(self.def->plural, op_uid());
	return m->type == MSG_OFFLINE ? TAKE(known) : marked_as_deleted(known);
}

bool object_take(const struct msg *m)
{
	if (m->type != MSG_MANIFEST && (m->type != MSG_OFFLINE || self.manifest))
		return false;
	auto_json json *manifest = manifest_in(m);
	if (!json_str_is(manifest, "metadata.uid", op_uid()))
		return false;
	self.unsaved |=
		!self.salvaging && json_str(manifest, "metadata.name") && !agree(self.manifest, manifest);
	json_replace(&self.manifest, self.salvaging ? strip(manifest) : TAKE(manifest));
	self.from_disk = m->type == MSG_OFFLINE;
	/* A file cannot stay while its object ends, so its removal asks for an orderly deletion. */
	bool is_orderly = text_starts(m->key, FEED_LOCAL) && json_str(self.manifest, "metadata.name");
	self.gone = !self.from_disk && !m->len && !is_orderly;
	return true;
}
