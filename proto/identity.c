#include "proto/identity.h"

#include "base/log.h"
#include "base/text.h"
#include "kube/pem.h"
#include "kube/rest.h"
#include "podvisor/clock.h"
#include "proto/settings.h"

#define LOOK_MS 500

static struct {
	char *certificate_file, *key_file; /* that the kubeconfig last named */
	char *stamp;
	int64_t look_at_ms;
	bool has_loaded;
} self;

static void prefer_renewed(struct kubeconfig *config)
{
	auto_free char *path = settings_cert_path(IDENTITY_CURRENT(IDENTITY_CLIENT));
	auto_buf struct buf text = { 0 }, certificate = { 0 }, key = { 0 };
	struct err e;
	if (file_read(AT_FDCWD, path, PEM_FILE_MAX, &text, &e) < 0 ||
	    pem_certificates(&text, &certificate, &e) < 0 || pem_private_key(&text, &key, &e) < 0 ||
	    !pem_key_matches(&certificate, &key) || !pem_succeeds(&certificate, &config->certificate))
		return;
	certificate = TAKE_LEAVING(config->certificate, certificate);
	key = TAKE_LEAVING(config->key, key);
}

int identity_load(struct kubeconfig *out, struct err *e)
{
	int r = kubeconfig_load(settings.kubeconfig, out, e);
	if (r == 0 && settings.rotate_client)
		prefer_renewed(out);
	return r;
}

static bool has_changed(void)
{
	auto_free char *renewed = settings_cert_path(IDENTITY_CURRENT(IDENTITY_CLIENT));
	auto_buf struct buf stamp = { 0 };
	file_stamp(&stamp, settings.kubeconfig);
	file_stamp(&stamp, settings.rotate_client ? renewed : NULL);
	file_stamp(&stamp, self.certificate_file);
	file_stamp(&stamp, self.key_file);
	bool is_same = text_equal(stamp.data, self.stamp);
	str_set(&self.stamp, stamp.data);
	return !is_same;
}

static int load(struct err *e)
{
	struct kubeconfig config = { 0 };
	int r = identity_load(&config, e);
	if (r < 0)
		return r;
	str_set(&self.certificate_file, config.certificate_file);
	str_set(&self.key_file, config.key_file);
	r = rest_use(&config, e);
	self.has_loaded |= r == 0;
	return r < 0 ? err_wrap(e, r, "%s", settings.kubeconfig) : 0;
}

/* Only when a request is due anyway, so that this costs an idle node no wake-up. */
static void look(void)
{
	if (self.has_loaded && clock_ms() < self.look_at_ms)
		return;
	self.look_at_ms = clock_ms() + LOOK_MS;
	bool had_loaded = self.has_loaded;
	struct err e;
	if (has_changed() && load(&e) < 0 && had_loaded)
		log_warn("keeping the credentials in use: %s", e.text);
}

int identity_follow(struct err *e)
{
	if (settings_standalone())
		return 0;
	int r = rest_prepare(settings.watch_silence_ms, settings.manager ? NULL : look, e);
	if (r < 0)
		return r;
	has_changed();
	r = load(e);
	return *settings.bootstrap_kubeconfig ? 0 : r;
}
