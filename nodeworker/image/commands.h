/*
 * commands.h - the nodeworker's side of proto/image_control.h
 */
#pragma once

#include "proto/ipc.h"

/* Handle an IMAGE_COMMAND; the answers go to that peer. */
void commands_run(struct peer *peer, const struct msg *m);

/* End the command, if any, of a peer that went away. */
void commands_forget(struct peer *peer);
