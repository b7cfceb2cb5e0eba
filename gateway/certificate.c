#include "gateway/certificate.h"

#include <openssl/x509v3.h>

#include "base/log.h"
#include "base/text.h"
#include "https/keypair.h"
#include "kube/pem.h"
#include "podvisor/clock.h"
#include "proto/identity.h"
#include "proto/settings.h"

#define LIFE_S (365 * KEYPAIR_DAY_S)
#define RENEWAL_S (30 * KEYPAIR_DAY_S) /* before the end */

static int read_pem(struct keypair_pem *pem, struct err *e)
{
	return file_read(AT_FDCWD, pem->name, PEM_FILE_MAX, &pem->text, e);
}

STACK_OF(X509) * certificate_read_all(const char *path, struct err *e)
{
	struct keypair_pem pem = { .name = path };
	STACK_OF(X509) *all = read_pem(&pem, e) < 0 ? NULL : keypair_certificates(&pem, e);
	buf_free(&pem.text);
	return all;
}

int certificate_use(SSL_CTX *context, const struct certificate_files *files, struct err *e)
{
	struct keypair_pem certificate = { .name = files->certificate }, key = { .name = files->key };
	int r = read_pem(&certificate, e);
	r = r < 0 ? r : read_pem(&key, e);
	r = r < 0 ? r : keypair_use(context, &certificate, &key, e);
	buf_free(&certificate.text);
	buf_free(&key.text);
	return r < 0 ? err_wrap(e, r, "the node's certificate") : 0;
}

/* The self-signed one. */

static int create(const char *dir, const char *path, struct err *e)
{
	auto_buf struct buf names = { 0 };
	buf_printf(&names, "DNS:%s", settings.node_name);
	json_each(settings.node_ips, ip)
		if (!json_str_is(ip, "", "::"))
			buf_printf(&names, ",IP:%s", json_str(ip, ""));
	auto_keypair struct keypair pair = { 0 };
	auto_buf struct buf text = { 0 };
	int r = keypair_make(&pair, settings.node_name, names.data, LIFE_S, NULL, e);
	if (r == 0)
		keypair_print(&pair, &text, &text);
	r = r < 0 ? r : file_make_dirs(AT_FDCWD, dir, 0755, e);
	r = r < 0 ? r : file_write(AT_FDCWD, path, text.data, text.len, 0600, FILE_DURABLE, e);
	if (r == 0)
		log_info("made a self-signed certificate, %s", path);
	return r < 0 ? err_wrap(e, r, "make a self-signed certificate") : 0;
}

static bool is_fit(const X509 *certificate)
{
	time_t renewal = (time_t)(clock_wall_s() + RENEWAL_S);
	return certificate && X509_cmp_time(X509_get0_notAfter(certificate), &renewal) > 0;
}

static bool holds_a_fit_one(const struct certificate_files *files)
{
	struct err e;
	SSL_CTX *trial = SSL_CTX_new(TLS_server_method());
	bool holds = trial && certificate_use(trial, files, &e) == 0 &&
		     is_fit(SSL_CTX_get0_certificate(trial)) &&
		     X509_check_host(SSL_CTX_get0_certificate(trial), settings.node_name, 0, 0, NULL) == 1;
	SSL_CTX_free(trial);
	return holds;
}

int certificate_locate(struct certificate_files *files, const X509 *in_use, struct err *e)
{
	auto_free char *issued = settings_cert_path(IDENTITY_CURRENT(IDENTITY_SERVER));
	bool is_issued = settings.request_serving && file_exists(AT_FDCWD, issued);
	files->certificate = xstrdup(is_issued ? issued : settings.tls_cert_file);
	files->key =
		xstrdup(*settings.tls_key_file && !is_issued ? settings.tls_key_file : files->certificate);
	if (*files->certificate)
		return 0;
	if (*files->key)
		return err_msg(e, -EINVAL, "tlsPrivateKeyFile is given without tlsCertFile");

	auto_free char *inherited = settings_cert_path("kubelet.crt");
	auto_free char *inherited_key = settings_cert_path("kubelet.key");
	auto_free char *own = settings_cert_path("podvisor.pem"), *dir = file_absolute(own, "..");
	bool inherits = file_exists(AT_FDCWD, inherited) && file_exists(AT_FDCWD, inherited_key);
	str_set(&files->certificate, inherits ? inherited : own);
	str_set(&files->key, inherits ? inherited_key : own);
	if (inherits || (file_exists(AT_FDCWD, own) && (is_fit(in_use) || holds_a_fit_one(files))))
		return 0;
	return create(dir, own, e);
}
