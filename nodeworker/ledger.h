/*
 * ledger.h - which pods hold room on the node
 *
 * A cache of the pods' records, as proto/admission.h says, plus the grants that are not
 * recorded yet. It may lag by holding too much, until ledger_read() is thorough.
 *
 * A holder is in doubt if it is on its way out, or if an earlier nodeworker may have
 * admitted it a moment before dying. It then justifies a wait, but no rejection.
 */
#pragma once

#include "base/json.h"

/* After this long in doubt a pod counts no more, so that one that hangs keeps no other out. */
#define LEDGER_PATIENCE_MS 10000

/* Begin anew from the disk. */
void ledger_start(int64_t now_ms);

/* Take note of the pods that have come or gone, and read again those in doubt; or, if thorough, all. */
void ledger_read(bool thorough);

/* Also for a resize, which the record will show by its generation. */
void ledger_grant(const char *uid, json *pod, int64_t now_ms);

/* For a new pod that asks: it holds nothing. */
void ledger_forget(const char *uid);

/* Put in doubt exactly those that are leaving, by a list from listed_ms; later grants are not in it. */
void ledger_doubt(bool (*is_leaving)(const char *uid), int64_t listed_ms);

/* It has been told to stop by then: it is in doubt, with patience from that time on. */
void ledger_expect_end(const char *uid, int64_t by_ms);

/* Borrowed; NULL for a pod that holds nothing. */
json *ledger_demand_of(const char *uid);
bool ledger_has_ended(const char *uid);
bool ledger_is_in_doubt(const char *uid);

/* The demands of all that hold room, by UID: a new object. */
json *ledger_holders(void);

/* The demands of all holders but one, as in fit.h: a new array. */
json *ledger_demands(const char *except, bool with_doubtful, int64_t now_ms);
