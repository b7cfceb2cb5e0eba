#include "proto/static_pods.h"

#include <string.h>

#include "base/text.h"

bool static_is_uid(const char *uid)
{
	return text_consists_of(uid, "0123456789abcdef") && strlen(uid) == STATIC_UID_DIGITS;
}

const char *static_mirrored_uid(json *metadata)
{
	return json_str(json_key(json_key(metadata, "annotations"), STATIC_MIRROR_KEY), "");
}
