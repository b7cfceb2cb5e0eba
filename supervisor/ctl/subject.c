#include "supervisor/ctl/subject.h"

#include "proto/settings.h"
#include "supervisor/ctl/client.h"
#include "supervisor/ctl/output.h"

#define DEFAULT_ANNOTATION "kubectl.kubernetes.io/default-container"

/* Returns how many there are. */
static size_t list_containers(json *pod, struct buf *out)
{
	static const char *const lists[][2] = { { "spec.containers", "" },
						{ "spec.initContainers", " (init)" },
						{ "spec.ephemeralContainers", " (ephemeral)" } };
	size_t count = 0;
	for (size_t i = 0; i < COUNT(lists); i++)
		json_each(json_at(pod, lists[i][0]), spec)
			buf_printf(out, "%s%s%s", count++ ? ", " : "", json_str_or(spec, "name", ""),
				   lists[i][1]);
	return count;
}

/* As kubectl: the one that is named, else the annotation's, else the first. */
static void choose(json *sighting, const char *named, struct sighted *out)
{
	json *pod = json_key(sighting, "pod");
	json *annotation = json_key(json_at(pod, "metadata.annotations"), DEFAULT_ANNOTATION);
	const char *preferred = json_str_or(annotation, "", NULL);
	auto_buf struct buf all = { 0 };
	size_t count = list_containers(pod, &all);
	bool is_named = named && *named;
	struct err e;
	if (!is_named && preferred) {
		if (sighting_find(sighting, preferred, out, &e) == 0)
			return;
		output_note("the default %s", e.text);
	}
	const char *first = json_str_or(json_item(json_at(pod, "spec.containers"), 0), "name", "");
	if (sighting_find(sighting, is_named ? named : first, out, &e) < 0)
		output_fail(OUTCOME_NOT_FOUND, "%s, which has: %s", e.text, count ? all.data : "none");
	if (!is_named && count > 1)
		output_note("defaulted to container \"%s\" out of: %s", first, all.data);
}

json *subject_find(const struct invocation *call, struct sighted *out)
{
	auto_json json *command = json_new_object();
	json_put_str(command, "command", "sight");
	json_put_str(command, "pod", call->operand);
	client_open(call);
	json *sighting = client_ask(command);
	struct err e;
	if (settings_load(call->run_dir, &e) < 0)
		output_fail(OUTCOME_FAILED, "%s", e.text);
	choose(sighting, call->container, out);
	return sighting;
}
