/*
 * oci.h - the provider that runs images: overlayfs, CNI, and crun or runc
 */
#pragma once

#include "base/json.h"
#include "podvisor/provider.h"

extern const struct provider oci_provider;
extern const struct provider_fields oci_fields[];
