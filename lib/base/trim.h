/*
 * trim.h - giving freed memory back to the system
 *
 * By itself, malloc returns only what lies at the end of its heap, so a process stays as large as it
 * was in its busiest moment.
 */
#pragma once

/* Call it after freeing. However often that is, the heap is trimmed once, 2 s later, from the loop. */
void trim_soon(void);
