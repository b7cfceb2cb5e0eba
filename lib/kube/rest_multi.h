/*
 * rest_multi.h - a libcurl multi handle, driven by the event loop; for rest.c alone
 *
 * It owns a cache of connections, and closing it is the one way to be sure that
 * none of them is used again. A zeroed struct is closed.
 */
#pragma once

#include <curl/curl.h>
#include <sys/queue.h>

#include "base/loop.h"

struct rest_multi {
	CURLM *handle;
	struct loop_timer timer;
	LIST_HEAD(, rest_socket) sockets;
	void (*on_done)(CURL *transfer, CURLcode result);
};

/* Open it if need be, and start a transfer. on_done may remove transfers, but not close the handle. */
CURLMcode rest_multi_add(struct rest_multi *m, CURL *transfer);
void rest_multi_remove(struct rest_multi *m, CURL *transfer);

/* Remove every transfer first. */
void rest_multi_close(struct rest_multi *m);
