#include "kube/token_request.h"

#include "kube/api_path.h"

json *token_request_new(json *pod, const char *audience, int64_t lifetime_s)
{
	json *body = json_new_object();
	json_put_str(body, "apiVersion", "authentication.k8s.io/v1");
	json_put_str(body, "kind", "TokenRequest");
	json *spec = json_put_object(body, "spec"), *bound = json_put_object(spec, "boundObjectRef");
	json_put_int(spec, "expirationSeconds", lifetime_s);
	if (audience && *audience)
		json_push_str(json_put_array(spec, "audiences"), audience);
	json_put_str(bound, "apiVersion", "v1");
	json_put_str(bound, "kind", "Pod");
	json_share(bound, "name", json_at(pod, "metadata.name"));
	json_share(bound, "uid", json_at(pod, "metadata.uid"));
	return body;
}

char *token_request_path(json *pod)
{
	auto_free char *account =
		api_path("/api/v1", json_str_or(pod, "metadata.namespace", "default"), "serviceaccounts",
			 json_str_or(pod, "spec.serviceAccountName", "default"));
	return xasprintf("%s/token", account);
}
