/*
 * netfiles.h - a pod's host name, and its /etc/hostname, /etc/hosts and /etc/resolv.conf; for jobs
 */
#pragma once

#include "base/json.h"

/* What `hostname` prints in the pod, for the caller to free. */
int netfiles_hostname(json *pod, char **out, struct err *e);

/* Write the three files into the pod's directory. */
int netfiles_write(json *pod, const char *hostname, json *ips, struct err *e);

/* Add them to a container's mounts, unless it has volumes there. */
void netfiles_add_mounts(json *container, json *mounts);
