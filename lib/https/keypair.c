#include "https/keypair.h"

#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/x509v3.h>
#include <string.h>

#include "base/log.h"
#include "base/text.h"
#include "kube/pem.h"
#include "podvisor/clock.h"
#include "proto/settings.h"

#define DEFAULT_SUITES "ECDHE+AESGCM:ECDHE+CHACHA20"

/* What `pick` takes from the text, for the caller to free. */
static BIO *read_pem(const struct keypair_pem *pem,
		     int (*pick)(const struct buf *, struct buf *, struct err *), struct err *e)
{
	auto_buf struct buf picked = { 0 };
	if (pick(&pem->text, &picked, e) < 0) {
		(void)err_wrap(e, -EINVAL, "%s", pem->name);
		return NULL;
	}
	BIO *bio = BIO_new(BIO_s_mem());
	BIO_write(bio, picked.data, (int)picked.len);
	return bio;
}

STACK_OF(X509) * keypair_certificates(const struct keypair_pem *pem, struct err *e)
{
	BIO *bio = read_pem(pem, pem_certificates, e);
	STACK_OF(X509) *all = bio ? sk_X509_new_null() : NULL;
	for (X509 *one; all && (one = PEM_read_bio_X509(bio, NULL, NULL, NULL));)
		sk_X509_push(all, one);
	BIO_free(bio);
	return all;
}

int keypair_use(SSL_CTX *context, const struct keypair_pem *certificate, const struct keypair_pem *key,
		struct err *e)
{
	STACK_OF(X509) *chain = keypair_certificates(certificate, e);
	BIO *bio = chain ? read_pem(key, pem_private_key, e) : NULL;
	auto_keypair struct keypair pair = { sk_X509_shift(chain),
					     bio ? PEM_read_bio_PrivateKey(bio, NULL, NULL, NULL) : NULL };
	int r = pair.key ? 0 : -EINVAL;
	if (pair.key && !X509_check_private_key(pair.certificate, pair.key))
		r = err_msg(e, -EINVAL, "%s is not for the key in %s", certificate->name, key->name);
	else if (pair.key && !SSL_CTX_use_cert_and_key(context, pair.certificate, pair.key, chain, 1))
		r = err_msg(e, -EINVAL, "OpenSSL finds %s too weak", certificate->name);
	BIO_free(bio);
	sk_X509_pop_free(chain, X509_free);
	ERR_clear_error();
	return r;
}

static int choose_suites(SSL_CTX *context, struct err *e)
{
	auto_buf struct buf list = { 0 };
	json_each(settings.tls_cipher_suites, suite) {
		/* Go names two without their hash, and has no choice among those of TLS 1.3. */
		const char *given = json_str(suite, "");
		auto_free char *name =
			xasprintf("%s%s", given, text_ends(given, "POLY1305") ? "_SHA256" : "");
		if (strstr(name, "_WITH_") && !text_equal(OPENSSL_cipher_name(name), "(NONE)"))
			buf_printf(&list, "%s:", OPENSSL_cipher_name(name));
	}
	bool is_named = json_count(settings.tls_cipher_suites);
	int version =
		settings.tls_min_version == 3 || (is_named && !list.len) ? TLS1_3_VERSION : TLS1_2_VERSION;
	if (!SSL_CTX_set_cipher_list(context, list.len ? list.data : DEFAULT_SUITES) ||
	    !SSL_CTX_set_min_proto_version(context, version))
		return err_msg(e, -EINVAL, "none of tlsCipherSuites can be used");
	return 0;
}

SSL_CTX *keypair_new_context(struct err *e)
{
	SSL_CTX *context = SSL_CTX_new(TLS_server_method());
	if ((context ? choose_suites(context, e) : err_msg(e, -ENOMEM, "OpenSSL cannot start")) < 0) {
		SSL_CTX_free(context);
		return NULL;
	}
	/* Without resumption, each connection shows its whole chain. */
	SSL_CTX_set_options(context,
			    SSL_OP_NO_TICKET | SSL_OP_NO_RENEGOTIATION | SSL_OP_IGNORE_UNEXPECTED_EOF);
	SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
	SSL_CTX_set_num_tickets(context, 0);
	SSL_CTX_set_mode(context, SSL_MODE_RELEASE_BUFFERS);
	return context;
}

/* Making one. */

void keypair_free(struct keypair *pair)
{
	X509_free(TAKE(pair->certificate));
	EVP_PKEY_free(TAKE(pair->key));
}

static bool add_extension(X509V3_CTX *about, int nid, const char *value)
{
	X509_EXTENSION *extension = X509V3_EXT_conf_nid(NULL, about, nid, value);
	bool is_added = extension && X509_add_ext(about->subject_cert, extension, -1);
	X509_EXTENSION_free(extension);
	return is_added;
}

static bool add_purpose(X509 *certificate, X509 *issuer, const char *names)
{
	X509V3_CTX about;
	X509V3_set_ctx(&about, issuer, certificate, NULL, NULL, 0);
	if (!names)
		return add_extension(&about, NID_basic_constraints, "critical,CA:TRUE,pathlen:0") &&
		       add_extension(&about, NID_key_usage, "critical,keyCertSign") &&
		       add_extension(&about, NID_subject_key_identifier, "hash");
	return add_extension(&about, NID_subject_alt_name, names) &&
	       add_extension(&about, NID_ext_key_usage, "serverAuth") &&
	       (issuer == certificate || add_extension(&about, NID_authority_key_identifier, "keyid"));
}

int keypair_make(struct keypair *out, const char *common_name, const char *names, long life_s,
		 const struct keypair *issuer, struct err *e)
{
	*out = (struct keypair){ X509_new(), EVP_EC_gen("P-256") };
	issuer = issuer ? issuer : out;
	X509 *made = out->certificate;
	auto_free char *dated = xasprintf("%.40s@%lld", common_name, (long long)clock_wall_s());
	bool is_made = made && out->key && X509_set_version(made, X509_VERSION_3) &&
		       ASN1_INTEGER_set_int64(X509_get_serialNumber(made), clock_wall_ns()) &&
		       X509_NAME_add_entry_by_NID(X509_get_subject_name(made), NID_commonName, MBSTRING_UTF8,
						  (unsigned char *)dated, -1, -1, 0) &&
		       X509_set_issuer_name(made, X509_get_subject_name(issuer->certificate)) &&
		       X509_gmtime_adj(X509_getm_notBefore(made), -3600) &&
		       X509_gmtime_adj(X509_getm_notAfter(made), life_s) && X509_set_pubkey(made, out->key) &&
		       add_purpose(made, issuer->certificate, names) &&
		       X509_sign(made, issuer->key, EVP_sha256());
	return is_made ? 0 : err_msg(e, -EIO, "OpenSSL has failed");
}

static void print_part(const struct keypair *pair, bool is_key, struct buf *out)
{
	BIO *bio = BIO_new(BIO_s_mem());
	if (!bio || !(is_key ? PEM_write_bio_PrivateKey(bio, pair->key, NULL, NULL, 0, NULL, NULL)
			     : PEM_write_bio_X509(bio, pair->certificate)))
		log_fatal("OpenSSL is out of memory");
	char *text = NULL;
	long len = BIO_get_mem_data(bio, &text);
	buf_add(out, text, (size_t)len);
	BIO_free(bio);
}

void keypair_print(const struct keypair *pair, struct buf *certificate, struct buf *key)
{
	if (certificate)
		print_part(pair, false, certificate);
	if (key)
		print_part(pair, true, key);
}
