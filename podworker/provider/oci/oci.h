/*
 * oci.h - the provider that runs images: overlayfs, CNI, and crun or runc
 */
#pragma once

#include "podworker/provider/provider.h"

extern const struct provider oci_provider;
