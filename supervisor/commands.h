/*
 * commands.h - answering podvisorctl; see proto/control.h
 *
 * Each connection has one command at a time: a newer one takes the place of one
 * that still waits.
 */
#pragma once

#include "proto/ipc.h"

void commands_on_message(struct peer *peer, const struct msg *m);
void commands_on_down(struct peer *peer);

/* Something has changed that a command may be waiting for. They are looked at from the loop. */
void commands_wake(void);
