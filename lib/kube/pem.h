/*
 * pem.h - certificates and private keys in PEM
 *
 * Input may mix both kinds with other text, and have any line ends. What comes
 * out is written afresh and holds only what was asked for. No error quotes it.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/buf.h"
#include "podvisor/err.h"

#define PEM_FILE_MAX (4 << 20)

/* Append all the certificates in text, of which there must be one at least. */
int pem_certificates(const struct buf *text, struct buf *out, struct err *e);

/* Append the first private key in text. It must not be encrypted. */
int pem_private_key(const struct buf *text, struct buf *out, struct err *e);

/* Whether the first certificate is for this key. */
bool pem_key_matches(const struct buf *certificates, const struct buf *key);

/* These go by the first certificate too. Without one, the times are 0 and the answers no. */
struct pem_life {
	int64_t from_s, until_s;
};
struct pem_life pem_life(const struct buf *certificates);
bool pem_has_name(const struct buf *certificates, const char *host_or_address);
/* Whether it is of the same subject and issuer as the other, and began no earlier. */
bool pem_succeeds(const struct buf *certificates, const struct buf *others);
