/*
 * words.h - lists of names, written as one string
 */
#pragma once

#include "base/json.h"

/* Add the words between the spaces of `text` to the array, and return that. */
json *words_push(json *array, const char *text);
