/*
 * names.h - the forms of name that the API server accepts
 */
#pragma once

#include <stdbool.h>

#include "podvisor/err.h"

#define NAMES_DNS_RULE "letters, digits, \"-\" and \".\", with a letter or digit at both ends of each part"

/* RFC 1123's, in lower case: up to 253 bytes; and up to 63, without a dot. */
bool names_is_subdomain(const char *name);
bool names_is_dns_label(const char *name);

/* What stands before a key's slash, or "", for the caller to free. */
char *names_prefix_of(const char *key);

/* Check a label's key, and its value, which may be empty. */
int names_check_label(const char *key, const char *value, struct err *e);

/* Whether a node may give itself a label. NodeRestriction would refuse the whole Node over any other. */
bool names_node_may_set(const char *key);
