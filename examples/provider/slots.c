/*
 * slots.c - a provider that runs containers as usual, and gives each pod one of the node's numbered slots
 *
 * A slot could be a serial port or a licence. Containers find theirs in $SLOT. To build:
 *
 *	cc -shared -fPIC $(pkg-config --cflags podvisor) -o slots.so slots.c
 */
#include <podvisor/provider.h>

#define SELF (&podvisor_provider)
#define RESOURCE "podvisor.example/slots"

static const char *const slots[] = { "1", "2" };

static int node_up(const struct provider_node *node, struct err *e OP_UNUSED)
{
	json_put_str(node->labels, RESOURCE, "true");
	json_put_format(node->capacity, RESOURCE, "%zu", COUNT(slots));
	return 0;
}

/* The shared state is {slot: the UID of its pod}, and a pod's is {"slot": slot}. */

static int note_slot(json *own, void *slot, struct err *e OP_UNUSED)
{
	json_put_str(own, "slot", slot);
	return 0;
}

/* The pod may have one already: any job may run again. */
static int take_slot(json *shared, void *arg OP_UNUSED, struct err *e)
{
	const char *slot = NULL;
	for (size_t i = 0; i < COUNT(slots); i++)
		if (json_str_is(shared, slots[i], op_uid()) || (!slot && !json_key(shared, slots[i])))
			slot = slots[i];
	if (!slot)
		return err_msg(e, -EBUSY, "all %zu slots are taken", COUNT(slots));
	json_put_str(shared, slot, op_uid());
	return provider_update(SELF, PROVIDER_POD, note_slot, (void *)slot, e);
}

static int return_slot(json *shared, void *arg OP_UNUSED, struct err *e OP_UNUSED)
{
	json_each_key(shared, slot)
		if (json_str_is(slot.value, "", op_uid()))
			json_object_object_del(shared, slot.key);
	return 0;
}

static int sandbox_up(const struct provider_sandbox *sandbox, struct err *e)
{
	int r = provider_update(SELF, PROVIDER_SHARED, take_slot, NULL, e);
	return r < 0 ? r : provider_base(SELF)->sandbox_up(sandbox, e);
}

/* A pod keeps its slot over a reboot. */
static int sandbox_down(json *pod, bool for_good, struct err *e)
{
	int r = provider_base(SELF)->sandbox_down(pod, for_good, e);
	return r < 0 || !for_good ? r : provider_update(SELF, PROVIDER_SHARED, return_slot, NULL, e);
}

static int prepare(const struct provider_launch *launch, struct err *e)
{
	auto_json json *own = provider_read(SELF, PROVIDER_POD, e);
	if (!own)
		return -EIO;
	json_put_str(json_put_object(launch->process, "env"), "SLOT", json_str(own, "slot"));
	return provider_base(SELF)->prepare(launch, e);
}

static char *volume_root(const char *root_dir)
{
	return xasprintf("%s/slots", root_dir);
}

const struct provider podvisor_provider = {
	.version = PROVIDER_VERSION,
	.name = "slots",
	.base = "oci",
	.node_up = node_up,
	.sandbox_up = sandbox_up,
	.sandbox_down = sandbox_down,
	.prepare = prepare,
	.volume_root = volume_root,
	.fields = (const struct provider_fields[]){ { .part = "limits", .honoured = RESOURCE }, { 0 } },
};
