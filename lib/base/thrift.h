/*
 * thrift.h - gives memory back once a stretch of work is over
 *
 * malloc keeps what was freed in the middle of its heap, so a process would stay as large as it was
 * in its busiest moment.
 */
#pragma once

/* Call it for each piece of work. A few seconds after several, the free pages of the heap are returned. */
void thrift_note_work(void);

/* Call it after freeing much. However often that is, the heap is trimmed once, within 3 s. */
void thrift_trim_soon(void);

/*
 * For a process that runs once per machine: when its start is over, unmap its code and constants.
 * Most were mapped for the loader and for libraries that never run. They stay in the page cache, as
 * the first that the kernel reclaims, and those in use come back by a minor fault.
 */
void thrift_shed_start(void);
