#include "kube/pem.h"

#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/x509v3.h>
#include <stdlib.h>
#include <string.h>

#define auto_bio __attribute__((cleanup(bio_release)))

/* OpenSSL's errors are queued per thread, where libcurl would take them for its own. */
static void bio_release(BIO **bio)
{
	BIO_free(*bio);
	ERR_clear_error();
}

static BIO *made(BIO *bio)
{
	if (!bio)
		abort();
	return bio;
}

static BIO *reading(const struct buf *text)
{
	return made(BIO_new_mem_buf(buf_str(text), (int)text->len));
}

static void add_written(struct buf *out, BIO *written)
{
	char *data = NULL;
	long len = BIO_get_mem_data(written, &data);
	buf_add(out, data, (size_t)len);
}

/* Without this callback OpenSSL would prompt on the terminal. */
static int refuse_password(char *password, int size, int writing, void *asked)
{
	(void)password;
	(void)size;
	(void)writing;
	if (asked)
		*(bool *)asked = true;
	return -1;
}

int pem_certificates(const struct buf *text, struct buf *out, struct err *e)
{
	auto_bio BIO *in = reading(text);
	auto_bio BIO *written = made(BIO_new(BIO_s_mem()));
	int count = 0;
	for (X509 *certificate; (certificate = PEM_read_bio_X509(in, NULL, refuse_password, NULL)); count++) {
		PEM_write_bio_X509(written, certificate);
		X509_free(certificate);
	}
	if (ERR_GET_REASON(ERR_peek_last_error()) != PEM_R_NO_START_LINE)
		return err_msg(e, -EINVAL, "PEM block %d is damaged or cut short", count + 1);
	if (!count)
		return err_msg(e, -EINVAL, "holds no certificate in PEM (\"-----BEGIN CERTIFICATE-----\")");
	add_written(out, written);
	return 0;
}

int pem_private_key(const struct buf *text, struct buf *out, struct err *e)
{
	auto_bio BIO *in = reading(text);
	auto_bio BIO *written = made(BIO_new(BIO_s_mem()));
	bool encrypted = false;
	EVP_PKEY *key = PEM_read_bio_PrivateKey(in, NULL, refuse_password, &encrypted);
	if (!key && encrypted)
		return err_msg(e, -EINVAL, "the private key is encrypted; decrypt it with \"openssl pkey\"");
	if (!key && strstr(buf_str(text), "PRIVATE KEY-----"))
		return err_msg(e, -EINVAL, "the private key is damaged or cut short");
	if (!key)
		return err_msg(e, -EINVAL, "holds no private key in PEM");
	PEM_write_bio_PrivateKey(written, key, NULL, NULL, 0, NULL, NULL);
	EVP_PKEY_free(key);
	add_written(out, written);
	return 0;
}

#define auto_certificate __attribute__((cleanup(certificate_release)))

static void certificate_release(X509 **certificate)
{
	X509_free(*certificate);
	ERR_clear_error();
}

static X509 *first_of(const struct buf *certificates)
{
	auto_bio BIO *in = reading(certificates);
	return PEM_read_bio_X509(in, NULL, refuse_password, NULL);
}

bool pem_key_matches(const struct buf *certificates, const struct buf *key)
{
	auto_certificate X509 *certificate = first_of(certificates);
	auto_bio BIO *key_in = reading(key);
	EVP_PKEY *private = PEM_read_bio_PrivateKey(key_in, NULL, refuse_password, NULL);
	bool matches = certificate && private && X509_check_private_key(certificate, private) == 1;
	EVP_PKEY_free(private);
	return matches;
}

static int64_t seconds_of(const ASN1_TIME *time)
{
	struct tm parts = { 0 };
	return ASN1_TIME_to_tm(time, &parts) ? timegm(&parts) : 0;
}

struct pem_life pem_life(const struct buf *certificates)
{
	auto_certificate X509 *certificate = first_of(certificates);
	if (!certificate)
		return (struct pem_life){ 0 };
	return (struct pem_life){ seconds_of(X509_get0_notBefore(certificate)),
				  seconds_of(X509_get0_notAfter(certificate)) };
}

bool pem_has_name(const struct buf *certificates, const char *host_or_address)
{
	auto_certificate X509 *certificate = first_of(certificates);
	return certificate && (X509_check_ip_asc(certificate, host_or_address, 0) == 1 ||
			       X509_check_host(certificate, host_or_address, 0, 0, NULL) == 1);
}

/* By the common name alone: signers order a name's parts as they like. */
static bool has_same_name(const X509_NAME *one, const X509_NAME *other)
{
	char names[2][512] = { "", "" };
	X509_NAME_get_text_by_NID(one, NID_commonName, names[0], sizeof(names[0]));
	X509_NAME_get_text_by_NID(other, NID_commonName, names[1], sizeof(names[1]));
	return strcmp(names[0], names[1]) == 0;
}

bool pem_succeeds(const struct buf *certificates, const struct buf *others)
{
	auto_certificate X509 *one = first_of(certificates), *other = first_of(others);
	return one && other && has_same_name(X509_get_subject_name(one), X509_get_subject_name(other)) &&
	       has_same_name(X509_get_issuer_name(one), X509_get_issuer_name(other)) &&
	       ASN1_TIME_compare(X509_get0_notBefore(one), X509_get0_notBefore(other)) >= 0;
}
