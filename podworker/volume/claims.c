#include "podworker/volume/claims.h"

#include <stdlib.h>

#include "base/map.h"
#include "podvisor/operator.h"
#include "podworker/node.h"
#include "proto/inquiry.h"
#include "proto/layout.h"

#define CLAIMS_VERSION 1

struct claim {
	struct question question;
	bool is_granted; /* to this process */
};

static struct {
	json *saved;
	struct map claims; /* by the volume's name */
	struct question release;
} self;

bool claims_is_kind(json *volume)
{
	return json_key(volume, "persistentVolumeClaim") || json_key(volume, "ephemeral") ||
	       json_key(volume, "csi");
}

static char *file_path(void)
{
	return xasprintf("%s/claims.json", op_state_dir());
}

/* Whatever cannot be read is asked for again. */
static json *grants(void)
{
	auto_free char *path = self.saved ? NULL : file_path();
	if (path && (json_load(AT_FDCWD, path, &self.saved, &(struct err){ "" }) < 0 ||
		     json_int(self.saved, "version", 0) != CLAIMS_VERSION)) {
		json_replace(&self.saved, json_new_object());
		json_put_int(self.saved, "version", CLAIMS_VERSION);
	}
	return json_put_object(self.saved, "volumes");
}

json *claims_grant(json *volume)
{
	return claims_is_kind(volume) ? json_key(grants(), json_str_or(volume, "name", "")) : NULL;
}

static int save(const char *name, json *grant, struct err *e)
{
	auto_free char *path = file_path();
	json_share(grants(), name, grant);
	int r = json_save(AT_FDCWD, path, self.saved, op_should_sync() ? FILE_DURABLE : FILE_ATOMIC, e);
	if (r < 0) {
		json_object_object_del(grants(), name);
		op_wake_at(clock_ms() + SECONDS(1));
	}
	return r;
}

static void ask(struct claim *claim, json *volume)
{
	json *question = json_new_object(), *pod = json_put_object(question, "pod"),
	     *spec = json_put_object(pod, "spec");
	json_put_str(pod, "apiVersion", "v1");
	json_put_str(pod, "kind", "Pod");
	json_share(pod, "metadata", json_key(op_manifest(), "metadata"));
	json_share(spec, "serviceAccountName", json_at(op_manifest(), "spec.serviceAccountName"));
	json_share(spec, "securityContext", json_at(op_manifest(), "spec.securityContext"));
	json_share(question, "volume", volume);
	node_ask(&claim->question, INQUIRY_VOLUME, question);
}

int claims_request(json *volume, bool is_mounted, struct err *e)
{
	const char *name = json_str_or(volume, "name", "");
	json *grant = claims_grant(volume);
	struct claim *claim = map_get(&self.claims, name);
	bool stands = grant && (is_mounted || !json_key(grant, "csi"));
	if (stands && !json_flag(grant, "csi.republishes", false))
		return 0;
	if (!claim) {
		map_put(&self.claims, name, claim = xcalloc(1, sizeof(*claim)));
		ask(claim, volume);
	}
	json *answer = claim->question.answer;
	if (stands || claim->is_granted)
		return 0;
	if (!answer || json_str(answer, "error"))
		return err_msg(e, -EAGAIN, "%s", json_str_or(answer, "error", ""));
	int r = save(name, answer, e);
	claim->is_granted = r == 0;
	if (r == 0 && !json_flag(answer, "csi.republishes", false))
		node_withdraw(&claim->question);
	return r;
}

static void claim_free(void *value)
{
	node_withdraw(&((struct claim *)value)->question);
	free(value);
}

void claims_close(void)
{
	map_clear(&self.claims, claim_free);
}

/* The spec may be lost, and the directory may be just about to be made. */
static bool may_hold_any(void)
{
	json_each(json_at(op_manifest(), "spec.volumes"), volume)
		if (claims_is_kind(volume) &&
		    (!claims_grant(volume) || json_key(claims_grant(volume), "csi")))
			return true;
	auto_free char *pod_dir = layout_pod_dir(op_uid());
	auto_free char *path = xasprintf("%s/volumes/" LAYOUT_CSI_VOLUMES, pod_dir);
	return file_exists(AT_FDCWD, path);
}

int claims_release(struct err *e)
{
	claims_close();
	if (!self.release.body && !may_hold_any())
		return 0;
	if (!self.release.body)
		node_ask(&self.release, INQUIRY_RELEASE, json_new_object());
	if (json_str(self.release.answer, "error"))
		return err_msg(e, -EBUSY, "%s", json_str(self.release.answer, "error"));
	return self.release.answer ? 0 : OP_WAIT;
}

void claims_free(void)
{
	claims_close();
	node_withdraw(&self.release);
	json_release(&self.saved);
}
