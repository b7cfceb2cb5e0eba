#include "kube/pem.h"

#include <openssl/err.h>
#include <openssl/pem.h>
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

bool pem_key_matches(const struct buf *certificates, const struct buf *key)
{
	auto_bio BIO *certificate_in = reading(certificates);
	auto_bio BIO *key_in = reading(key);
	X509 *certificate = PEM_read_bio_X509(certificate_in, NULL, refuse_password, NULL);
	EVP_PKEY *private = PEM_read_bio_PrivateKey(key_in, NULL, refuse_password, NULL);
	bool matches = certificate && private && X509_check_private_key(certificate, private) == 1;
	X509_free(certificate);
	EVP_PKEY_free(private);
	return matches;
}
