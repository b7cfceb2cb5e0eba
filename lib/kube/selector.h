/*
 * selector.h - label selectors, in the text that kubectl's --selector takes
 *
 *	app=web, tier!=db, zone in (a, b), rack notin (c), ready, !broken, rank>3, rank<9
 *
 * All requirements must hold, so the empty selector matches everything.
 */
#pragma once

#include "podvisor/json.h"

#define SELECTOR_TEXT_MAX 2048

struct selector;

/* NULL is the empty text. An error quotes the selector, and says what was expected where. */
int selector_parse(const char *text, struct selector **out, struct err *e);
void selector_free(struct selector *s);

/*
 * The same text for selectors that differ only in spacing, order, repetition, or the spelling of an
 * operator: "b==2, a in (1)" gives "a=1,b=2". It is not escaped for a URL. For the caller to free.
 */
int selector_normalize(const char *text, char **out, struct err *e);

/* A new array of {key, operator, values?}, as matchExpressions has them; but also with "Gt" and "Lt". */
json *selector_requirements(const struct selector *s);

/* An object's metadata.labels, which may be NULL, as "key=value,key=value,"; for the caller to free. */
char *selector_labels(json *labels);

/* labels is what selector_labels() gave. */
bool selector_matches(const struct selector *s, const char *labels);

/* The nth "key=value" that every match must have, or NULL after the last; for indexes. Borrowed. */
const char *selector_needs(const struct selector *s, size_t nth);
