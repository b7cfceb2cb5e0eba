/*
 * podfile.h - from the text of one file to the static pods that it describes
 *
 * A file holds a Pod, a List or PodList of them, or several such documents. It is
 * taken or refused as a whole. Each pod comes out as the API server would store it,
 * with kubelet's additions and its keys in order. Its UID is a hash of that, so
 * neither the file's name nor its spelling matters.
 */
#pragma once

#include "base/buf.h"
#include "base/json.h"

/* *pods becomes a new array. Texts about what was ignored are added to `notes`. */
int podfile_parse(const char *path, const struct buf *data, const char *node_name, json **pods, json *notes,
		  struct err *e);
