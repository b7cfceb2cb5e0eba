/*
 * fifos.h - the worker's hold on its containers' output
 *
 * A FIFO that nobody has open drops what is in it. That would be the last words
 * of a container that exits between one keeper and the next.
 */
#pragma once

/* Hold the FIFOs of exactly those instances that are ordered and have not ended. They are never read. */
void fifos_hold(void);

void fifos_release(void);
