#include "podworker/provider/builtin.h"

#include "base/text.h"
#include "podworker/provider/oci/oci.h"
#include "podworker/provider/process/process.h"

static const struct provider *const providers[] = { &oci_provider, &process_provider };

const struct provider *builtin_provider(const char *name)
{
	for (size_t i = 0; i < COUNT(providers); i++)
		if (text_equal(providers[i]->name, name))
			return providers[i];
	return NULL;
}

const struct provider *provider_base(const struct provider *provider)
{
	return builtin_provider(provider->base);
}
