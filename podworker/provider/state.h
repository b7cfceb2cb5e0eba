/*
 * state.h - the podworker's side of provider_read() and provider_update()
 */
#pragma once

/* This process works for the node: refuse PROVIDER_POD from now on. */
void state_do_without_pod(void);
