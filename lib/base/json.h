/*
 * json.h - podvisor/json.h, and JSON in files
 */
#pragma once

#include "base/file.h"
#include "podvisor/json.h"

/* As json_parse(), on all that a descriptor holds, up to max bytes. A file is read from its start. */
json *json_read_fd(int fd, size_t max, struct err *e);

/* A file that holds one JSON object, of 16 MiB at most. */
int json_load(int dirfd, const char *path, json **out, struct err *e);
int json_save(int dirfd, const char *path, json *value, enum file_manner manner, struct err *e);
