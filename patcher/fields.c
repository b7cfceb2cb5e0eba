#include "patcher/fields.h"

#include "base/text.h"

const char *const fields_explaining_a_condition[] = { "reason", "message", NULL };

bool fields_list_would_merge(const char *key)
{
	static const char *const merging[] = { "podIPs", "hostIPs", /* of a Node: */ "addresses" };
	for (size_t i = 0; i < COUNT(merging); i++)
		if (text_equal(key, merging[i]))
			return true;
	return false;
}
