#include "podworker/provider/oci/words.h"

#include <string.h>

json *words_push(json *array, const char *text)
{
	auto_free char *copy = xstrdup(text);
	for (char *rest = copy, *word; (word = strsep(&rest, " "));)
		if (*word)
			json_push_str(array, word);
	return array;
}
