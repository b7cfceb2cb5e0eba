#include "supervisor/revision.h"

#include "base/text.h"

#define FNV_BASIS UINT64_C(14695981039346656037)
#define FNV_PRIME UINT64_C(1099511628211)

static uint64_t mix(uint64_t hash, const char *text)
{
	do
		hash = (hash ^ (unsigned char)*text) * FNV_PRIME;
	while (*text++);
	return hash;
}

static uint64_t mix_members(uint64_t hash, json *object, const char *const *but)
{
	json_each_key(object, entry)
		if (!text_is_one_of(entry.key, but))
			hash = mix(mix(hash, entry.key), json_text(entry.value));
	return hash;
}

int64_t revision_of(json *object, bool has_status_subresource)
{
	static const char *const outer[] = { "apiVersion", "kind", "metadata", "status", NULL };
	static const char *const inner[] = { "generation", "resourceVersion", NULL };
	uint64_t hash = mix_members(FNV_BASIS, object, outer);
	hash = mix_members(hash, json_key(object, "metadata"), inner + has_status_subresource);
	return (int64_t)(hash >> 2) + 1;
}

int64_t revision_of_status(json *object)
{
	return (int64_t)(mix(FNV_BASIS, json_text(json_key(object, "status"))) >> 2);
}
