#include "podworker/grants.h"

#include "kube/amounts.h"
#include "podworker/choice.h"
#include "proto/inquiry.h"

static json *question_for(const struct container *c, json *spec)
{
	json *question = json_new_object(), *limits = json_at(spec, "resources.limits");
	json_put_str(question, "container", c->name);
	json_put_bool(question, "isLasting", c->kind != CONTAINER_INIT);
	json_each_key(limits, limit)
		if (amounts_is_extended(limit.key) && amounts_in(limits, limit.key))
			json_put_int(json_put_object(question, "limits"), limit.key,
				     amounts_in(limits, limit.key));
	return question;
}

int grants_add(struct task *task, const struct container *c, json *spec, json *input, struct err *e)
{
	auto_json json *question = question_for(c, spec);
	if (!json_key(question, "limits") || !(choice_provider()->flags & PROVIDER_PLUGINS))
		return 0;
	if (!task->devices.body)
		node_ask(&task->devices, INQUIRY_DEVICES, TAKE(question));
	json *answer = task->devices.answer, *env = json_put_object(json_key(input, "process"), "env");
	if (!answer || json_str(answer, "error"))
		return err_msg(e, -EAGAIN, "%s", json_str_or(answer, "error", ""));
	/* As with kubelet, the container's own variables win. */
	json_each_key(json_key(answer, "env"), variable)
		if (!json_key(env, variable.key))
			json_share(env, variable.key, variable.value);
	json_share(input, "grants", answer);
	node_withdraw(&task->devices);
	return 0;
}
