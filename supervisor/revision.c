#include "supervisor/revision.h"

#include "base/text.h"

static uint64_t mix_members(uint64_t hash, json *object, const char *const *but)
{
	json_each_key(object, entry)
		if (!text_is_one_of(entry.key, but))
			hash = text_hash(text_hash(hash, entry.key), json_text(entry.value));
	return hash;
}

int64_t revision_of(json *object, bool has_status_subresource)
{
	static const char *const outer[] = { "apiVersion", "kind", "metadata", "status", NULL };
	static const char *const inner[] = { "generation", "resourceVersion", NULL };
	uint64_t hash = mix_members(TEXT_HASH_START, object, outer);
	hash = mix_members(hash, json_key(object, "metadata"), inner + has_status_subresource);
	return (int64_t)(hash >> 2) + 1;
}

int64_t revision_of_status(json *object)
{
	return (int64_t)(text_hash(TEXT_HASH_START, json_text(json_key(object, "status"))) >> 2);
}
