/*
 * install.h - podvisor as this machine has it, whether or not it runs
 */
#pragma once

#include <sys/types.h>

#include "supervisor/ctl/invocation.h"

#define INSTALL_KUBECONFIG "/etc/kubernetes/kubelet.conf"

/*
 * Fill `settings`: by the flags after the "--"; else as podvisor last ran in this boot; else by its
 * service's files, which `for_next_start` prefers unless podvisor runs. After a failure they are the
 * defaults.
 */
int install_load_settings(const struct invocation *call, bool for_next_start, struct err *e);

/* Whether any follow the "--". */
bool install_has_flags(const struct invocation *call);

/* By nothing but the defaults, --node-name and the flags after the "--". Exits on failure. */
void install_choose_settings(const struct invocation *call);

/* The supervisor that listens in the run directory, or 0. */
pid_t install_supervisor(void);

/* Run systemctl, if systemd runs this machine, with words that end with NULL. True on success. */
bool install_systemctl(const char *const *words, struct buf *said);

/* Exits unless we are root. */
void install_need_root(const struct invocation *call);
