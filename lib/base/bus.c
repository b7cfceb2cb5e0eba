#include "base/bus.h"

#include <dlfcn.h>

struct bus bus;

static int load(struct err *e)
{
	static void *library;
	void *opened = library ? NULL : dlopen("libsystemd.so.0", RTLD_NOW | RTLD_LOCAL);
	if (!library && !opened)
		return err_msg(e, -ENOENT, "%s", dlerror());
#define X(name)                                                                                              \
	if (opened && !(bus.name = dlsym(opened, "sd_bus_" #name)))                                          \
		return err_msg(e, -ENOSYS, "libsystemd lacks sd_bus_" #name);
	BUS_FUNCTIONS(X)
#undef X
	library = library ? library : opened;
	return 0;
}

int bus_open(sd_bus **out, struct err *e)
{
	int r = load(e);
	if (r == 0 && (r = bus.open_system(out)) < 0)
		return err_set(e, r, "connect to the system bus");
	return r < 0 ? r : 0;
}
