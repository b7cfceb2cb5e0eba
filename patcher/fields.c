#include "patcher/fields.h"

#include "base/text.h"

const char *const fields_explaining_a_condition[] = { "reason", "message", NULL };

bool fields_list_would_merge(const char *key)
{
	static const char *const merging[] = {
		"podIPs",      "hostIPs", "resourceClaimStatuses", /* of a Pod */
		"addresses",                                       /* of a Node */
		"reservedFor",                                     /* of a ResourceClaim */
	};
	for (size_t i = 0; i < COUNT(merging); i++)
		if (text_equal(key, merging[i]))
			return true;
	return false;
}

bool fields_would_undo_an_end(json *stated, json *copy)
{
	const char *phase = json_str(copy, "status.phase");
	return json_str_is(copy, "kind", "Pod") &&
	       (text_equal(phase, "Succeeded") || text_equal(phase, "Failed")) && json_str(stated, "phase") &&
	       !json_str_is(stated, "phase", phase);
}
