#include "patcher/joiner/petition.h"

#include <arpa/inet.h>
#include <openssl/pem.h>
#include <openssl/x509v3.h>
#include <string.h>

#include "base/text.h"

#define NAME_BYTES 16

static void take_text(BIO *written, struct buf *out)
{
	char *data = NULL;
	long len = BIO_get_mem_data(written, &data);
	buf_add(out, data, (size_t)len);
}

int petition_make_key(struct buf *key, struct err *e)
{
	EVP_PKEY *made = EVP_EC_gen("P-256");
	BIO *written = BIO_new(BIO_s_mem());
	bool is_made = made && written && PEM_write_bio_PrivateKey(written, made, NULL, NULL, 0, NULL, NULL);
	if (is_made)
		take_text(written, key);
	BIO_free(written);
	EVP_PKEY_free(made);
	return is_made ? 0 : err_msg(e, -EIO, "OpenSSL could not make a key");
}

/* With an explicit string type, since OpenSSL would otherwise hold a name to 64 characters. */
static bool add_attribute(X509_REQ *request, int nid, const char *text)
{
	return X509_NAME_add_entry_by_NID(X509_REQ_get_subject_name(request), nid, V_ASN1_UTF8STRING,
					  (const unsigned char *)text, (int)strlen(text), -1, 0);
}

static bool add_names(X509_REQ *request, json *names)
{
	GENERAL_NAMES *all = GENERAL_NAMES_new();
	bool is_added = all;
	json_each(names, entry) {
		const char *text = json_str_or(entry, "", "");
		bool is_address = strchr(text, ':') || inet_pton(AF_INET, text, &(struct in_addr){ 0 }) == 1;
		GENERAL_NAME *name =
			a2i_GENERAL_NAME(NULL, NULL, NULL, is_address ? GEN_IPADD : GEN_DNS, text, 0);
		is_added = is_added && name && sk_GENERAL_NAME_push(all, name);
	}
	STACK_OF(X509_EXTENSION) *extensions = NULL;
	is_added = is_added &&
		   X509V3_add1_i2d(&extensions, NID_subject_alt_name, all, 0, X509V3_ADD_DEFAULT) == 1 &&
		   X509_REQ_add_extensions(request, extensions);
	sk_X509_EXTENSION_pop_free(extensions, X509_EXTENSION_free);
	GENERAL_NAMES_free(all);
	return is_added;
}

/* A signature differs each time, so the name is made of what is signed. */
static char *name_of(X509_REQ *request)
{
	unsigned char *content = NULL, digest[SHA256_DIGEST_LENGTH];
	int len = i2d_re_X509_REQ_tbs(request, &content);
	SHA256(content, len > 0 ? (size_t)len : 0, digest);
	OPENSSL_free(content);
	auto_buf struct buf name = { 0 };
	buf_puts(&name, "node-csr-");
	for (size_t i = 0; i < NAME_BYTES; i++)
		buf_printf(&name, "%02x", digest[i]);
	return buf_take(&name);
}

static json *object_for(X509_REQ *request, const struct buf *text, bool is_serving)
{
	auto_free char *name = name_of(request);
	auto_buf struct buf encoded = { 0 };
	text_base64_encode(&encoded, text->data, text->len);
	json *object = json_new_object();
	json_put_str(object, "apiVersion", "certificates.k8s.io/v1");
	json_put_str(object, "kind", "CertificateSigningRequest");
	json_put_str(json_put_object(object, "metadata"), "name", name);
	json *spec = json_put_object(object, "spec"), *usages = json_put_array(spec, "usages");
	json_put_str(spec, "request", buf_str(&encoded));
	json_put_str(spec, "signerName",
		     is_serving ? "kubernetes.io/kubelet-serving"
				: "kubernetes.io/kube-apiserver-client-kubelet");
	json_push_str(usages, "digital signature");
	json_push_str(usages, is_serving ? "server auth" : "client auth");
	return object;
}

json *petition_build(const struct buf *key, const char *node_name, json *names, struct err *e)
{
	auto_free char *user = xasprintf("system:node:%s", node_name);
	BIO *in = BIO_new_mem_buf(buf_str(key), (int)key->len), *written = BIO_new(BIO_s_mem());
	EVP_PKEY *private = in ? PEM_read_bio_PrivateKey(in, NULL, NULL, "") : NULL;
	X509_REQ *request = X509_REQ_new();
	json *object = NULL;
	if (written && private && request && add_attribute(request, NID_organizationName, "system:nodes") &&
	    add_attribute(request, NID_commonName, user) && (!names || add_names(request, names)) &&
	    X509_REQ_set_pubkey(request, private) && X509_REQ_sign(request, private, EVP_sha256()) &&
	    PEM_write_bio_X509_REQ(written, request)) {
		auto_buf struct buf text = { 0 };
		take_text(written, &text);
		object = object_for(request, &text, names);
	} else {
		err_msg(e, -EIO, "OpenSSL could not make a certificate request");
	}
	X509_REQ_free(request);
	EVP_PKEY_free(private);
	BIO_free(written);
	BIO_free(in);
	return object;
}
