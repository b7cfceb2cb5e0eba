/*
 * commands.h - answering podvisorctl and the gateway; see proto/control.h
 *
 * podvisorctl has one command at a time: a newer one takes the place of one
 * that still waits. The gateway has one per key.
 */
#pragma once

#include "proto/ipc.h"

void commands_on_message(struct peer *peer, const struct msg *m);
void commands_on_down(struct peer *peer);

/* Something has changed that a command may be waiting for. They are looked at from the loop. */
void commands_wake(void);
