/*
 * sha256.h - short hashes, for the store's file names and for credentials
 *
 * The nodeworker links SHA-256 alone: the interface behind puller/hash.h would bring in megabytes.
 */
#pragma once

#include <stddef.h>

/* 64 hexadecimal digits, for the caller to free. */
char *sha256_hex(const void *data, size_t len);
