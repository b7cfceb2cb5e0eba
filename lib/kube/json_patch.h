/*
 * json_patch.h - the JSON patch (RFC 6902) between two values
 *
 * Time and the patch's size are linear in the size of the two. So it is not always the shortest:
 * where an array's length has changed, all between its unchanged start and end is written anew.
 */
#pragma once

#include "podvisor/json.h"

/* A new array of "add", "remove" and "replace" operations, which shares values with `to`. NULL is null. */
json *json_patch_between(json *from, json *to);

/* As json_parse(), but an integer beyond 64 bits keeps its value when it is printed. */
json *json_patch_parse(const char *text, size_t len, struct err *e);
