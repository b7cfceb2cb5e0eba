/*
 * reads.h - how a worker reads the supervisor's store, and shares its table
 *
 * The store. READ's key is a number of the worker's choice, never used twice, and its body a question:
 *
 *	{apiVersion, kind, namespace?, and one of: name, selector, children: true}
 *
 * An empty body takes it back, which leaves it as if an earlier process had made it: it wakes, and has no
 * answers. FOUND has the same key, and comes again whenever the answer has changed:
 *
 *	{objects}   by namespace and name; nothing is sent until the kind is listed
 *	{waiting}   why there is no list yet
 *	{error}
 *
 * A newer BRIEF takes the place of one that waits, and so can overtake a FOUND. Therefore changes go in
 * rounds: the new FOUNDs, then one with the key READS_ROUND and {round}. The worker sends that body back
 * as a READ, and only then is woken. So it never has a wake without its data. After connecting again it
 * drops its answers, asks again, and sends {round: 0} to have an open round's end repeated.
 *
 * An empty READ with the key READS_WHOLE says that this process has made all the reads of a run, so that
 * those of earlier processes can go.
 *
 * The shared table. READ's key is READS_SHARED and then the table's key. Its body is {} to ask, and after
 * that {seen}: the version that a step was last given. FOUND comes at once and after each change:
 *
 *	{version, value} or {error}
 *
 * SWAP and SWAPPED have the table's key:
 *
 *	SWAP     {name, version, value}   a null value removes it
 *	SWAPPED  {name, code, error?}     follows the FOUND that shows the outcome
 *
 * code is 0; -EAGAIN if the key is at another version; -EIO if the disk has failed; or another -errno
 * for a limit. A SWAP with the name of the object's last change to that key is a resend, and gets its 0
 * again. Names follow from the version and the value, so that a killed worker's successor can resend too.
 */
#pragma once

#include <string.h>

#include "base/text.h"

#define READS_ROUND "round"
#define READS_WHOLE "whole"
#define READS_SHARED "="

/* docs/store.md states these too. */
#define READS_MAX 1024 /* of a run, in the store; and as many keys of the table for a process */
#define READS_ANSWER_MAX (8 << 20)
#define SHARED_KEY_MAX 400
#define SHARED_NAME_MAX 64
#define SHARED_VALUE_MAX (64 << 10)
#define SHARED_KEYS_MAX 10000
#define SHARED_BYTES_MAX (4 << 20)
#define SHARED_RECEIPTS_MAX 64 /* the keys for which an object's last change is known */

/* Whether this is fit for a key of the table, or for the name of a change. */
static inline bool shared_is_word(const char *text, size_t max)
{
	return text && *text && strlen(text) <= max && text_is_one_word(text);
}
