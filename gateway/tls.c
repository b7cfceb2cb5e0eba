#include "gateway/tls.h"

#include <openssl/err.h>
#include <openssl/x509v3.h>
#include <string.h>

#include "base/log.h"
#include "base/text.h"
#include "gateway/certificate.h"
#include "https/keypair.h"
#include "proto/settings.h"

/* Something that is read from files. */
struct source {
	char *stamp; /* of the files, when they were last tried */
	char *fault;
};

static struct source own, authority;
static SSL_CTX *context;
static X509_STORE *authorities; /* NULL: no client certificate is believed */
static STACK_OF(X509_NAME) * authority_names;

static bool has_changed(struct source *source, const char *path, const char *other_path)
{
	auto_buf struct buf stamp = { 0 };
	file_stamp(&stamp, path);
	file_stamp(&stamp, other_path);
	if (text_equal(stamp.data, source->stamp) && !source->fault)
		return false;
	str_set(&source->stamp, stamp.data);
	return true;
}

static void note_result(struct source *source, int r, const struct err *e)
{
	ERR_clear_error();
	str_set(&source->fault, r < 0 ? e->text : NULL);
}

/* Our own certificate. */

/* A bad certificate gets 401, as from kubelet, and not a broken handshake. */
static int judge_later(X509_STORE_CTX *chain, void *unused)
{
	(void)chain;
	(void)unused;
	return 1;
}

static int make_context(const struct certificate_files *files, struct err *e)
{
	SSL_CTX *fresh = keypair_new_context(e);
	int r = fresh ? certificate_use(fresh, files, e) : -EINVAL;
	if (r < 0) {
		SSL_CTX_free(fresh);
		return r;
	}
	SSL_CTX_set_cert_verify_callback(fresh, judge_later, NULL);
	SSL_CTX_free(context);
	context = fresh;
	return 0;
}

static void refresh_own(void)
{
	struct certificate_files files;
	struct err e;
	int r = certificate_locate(&files, context ? SSL_CTX_get0_certificate(context) : NULL, &e);
	if (r < 0 || has_changed(&own, files.certificate, files.key))
		note_result(&own, r < 0 ? r : make_context(&files, &e), &e);
	free(files.certificate);
	free(files.key);
}

/* Callers' certificates. */

static int load_authorities(struct err *e)
{
	X509_STORE_free(TAKE(authorities));
	sk_X509_NAME_pop_free(TAKE(authority_names), X509_NAME_free);
	STACK_OF(X509) *all = certificate_read_all(settings.client_ca_file, e);
	if (!all)
		return err_wrap(e, -EINVAL, "no client certificate is believed");
	authorities = X509_STORE_new();
	authority_names = sk_X509_NAME_new_null();
	X509_STORE_set_flags(authorities, X509_V_FLAG_PARTIAL_CHAIN);
	for (int i = 0; i < sk_X509_num(all); i++) {
		X509_STORE_add_cert(authorities, sk_X509_value(all, i));
		sk_X509_NAME_push(authority_names,
				  X509_NAME_dup(X509_get_subject_name(sk_X509_value(all, i))));
	}
	sk_X509_pop_free(all, X509_free);
	return 0;
}

static void refresh_authorities(void)
{
	struct err e;
	if (*settings.client_ca_file && has_changed(&authority, settings.client_ca_file, NULL))
		note_result(&authority, load_authorities(&e), &e);
}

bool tls_refresh(json *faults)
{
	refresh_own();
	refresh_authorities();
	if (faults && own.fault)
		json_push_str(faults, own.fault);
	if (faults && authority.fault)
		json_push_str(faults, authority.fault);
	return context;
}

SSL *tls_new_session(void)
{
	tls_refresh(NULL);
	SSL *session = SSL_new(context);
	if (!session)
		log_fatal("OpenSSL is out of memory");
	if (authorities) {
		SSL_set_verify(session, SSL_VERIFY_PEER, NULL);
		SSL_set_client_CA_list(session, SSL_dup_CA_list(authority_names));
	}
	return session;
}

static bool is_believed(X509 *leaf, STACK_OF(X509) * others)
{
	X509_STORE_CTX *chain = authorities ? X509_STORE_CTX_new() : NULL;
	bool is_good = chain && X509_STORE_CTX_init(chain, authorities, leaf, others) &&
		       X509_STORE_CTX_set_purpose(chain, X509_PURPOSE_SSL_CLIENT) &&
		       X509_verify_cert(chain) == 1;
	X509_STORE_CTX_free(chain);
	ERR_clear_error();
	return is_good;
}

/* Returns false if one holds a NUL, and so could pass for another name. */
static bool list_attribute(const X509_NAME *name, int nid, json *values)
{
	bool is_sound = true;
	for (int at = -1; is_sound && (at = X509_NAME_get_index_by_NID(name, nid, at)) >= 0;) {
		unsigned char *text = NULL;
		int len = ASN1_STRING_to_UTF8(&text, X509_NAME_ENTRY_get_data(X509_NAME_get_entry(name, at)));
		is_sound = len >= 0 && text && strlen((char *)text) == (size_t)len;
		if (is_sound)
			json_push_str(values, (char *)text);
		OPENSSL_free(text);
	}
	return is_sound;
}

int tls_identify(SSL *session, json **user)
{
	X509 *leaf = session ? SSL_get0_peer_certificate(session) : NULL;
	if (!leaf)
		return 0;
	refresh_authorities();
	auto_json json *info = json_new_object();
	auto_json json *names = json_new_array();
	const X509_NAME *subject = X509_get_subject_name(leaf);
	if (!is_believed(leaf, SSL_get_peer_cert_chain(session)) ||
	    !list_attribute(subject, NID_commonName, names) ||
	    !list_attribute(subject, NID_organizationName, json_put_array(info, "groups")))
		return -EACCES;
	json_put_str(info, "username", json_str_or(json_item(names, json_count(names) - 1), "", NULL));
	if (!json_key(info, "username"))
		return -EACCES;
	*user = TAKE(info);
	return 1;
}
