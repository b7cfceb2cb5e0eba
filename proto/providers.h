/*
 * providers.h - which providers the node enables, and how each is set up
 *
 * An entry of settings.providers is the name of a built-in provider, or the absolute path of
 * a shared object, NAME.so. So names are known without loading anything.
 *
 * The nodeworker has the podworker's job PROVIDERS_JOB set up each but the default:
 * {entry} -> {labels, capacity, base?}. "providers" in NODE_INFO then has, by name, {} for one
 * that is set up and {error} for one that has failed.
 */
#pragma once

#include <stdbool.h>

#define PROVIDERS_DEFAULT "oci"
#define PROVIDERS_JOB "node-up"

/* The handlers that mean the default provider, and then NULL. */
extern const char *const providers_default_handlers[];

/* To free; NULL unless the entry is well formed. */
char *providers_name(const char *entry);

/* The name of the provider that a RuntimeClass's handler means. */
const char *providers_of_handler(const char *handler);

/* The entry that enables a provider, borrowed; or NULL. */
const char *providers_entry(const char *name);

/* Whether the node needs an OCI runtime and CNI. */
bool providers_need_oci(void);
