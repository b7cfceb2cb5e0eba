#include "proto/providers.h"

#include <string.h>

#include "base/text.h"
#include "kube/names.h"
#include "proto/settings.h"

#define SUFFIX ".so"

const char *const providers_default_handlers[] = { "", PROVIDERS_DEFAULT, "crun", "runc", NULL };

static bool is_built_in(const char *name)
{
	return text_is_one_of(name, (const char *const[]){ PROVIDERS_DEFAULT, "process", NULL });
}

char *providers_name(const char *entry)
{
	if (is_built_in(entry))
		return xstrdup(entry);
	if (!text_starts(entry, "/") || !text_ends(entry, SUFFIX))
		return NULL;
	const char *file = strrchr(entry, '/') + 1;
	auto_free char *name = xstrndup(file, strlen(file) - strlen(SUFFIX));
	return names_is_dns_label(name) && !is_built_in(providers_of_handler(name)) ? TAKE(name) : NULL;
}

const char *providers_of_handler(const char *handler)
{
	return text_is_one_of(handler, providers_default_handlers) ? PROVIDERS_DEFAULT : handler;
}

const char *providers_entry(const char *name)
{
	/* During an upgrade, the supervisor may be of a release that has no such setting. */
	if (!settings.providers)
		return text_equal(name, PROVIDERS_DEFAULT) ? PROVIDERS_DEFAULT : NULL;
	json_each(settings.providers, entry) {
		auto_free char *its = providers_name(json_str_or(entry, "", ""));
		if (its && text_equal(its, name))
			return json_str(entry, "");
	}
	return NULL;
}

bool providers_need_oci(void)
{
	return providers_entry(PROVIDERS_DEFAULT);
}
