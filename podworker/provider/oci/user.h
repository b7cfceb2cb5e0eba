/*
 * user.h - who a container runs as
 */
#pragma once

#include "base/json.h"

/*
 * From the security context, else the image's User (or NULL), by the passwd and
 * group files under `root`. Puts uid, gid and additionalGids into `user`, and
 * sets *home, which the caller frees. An unknown name fails; an unknown number does not.
 */
int user_resolve(json *pod, json *container, const char *image_user, int root, json *user, char **home,
		 struct err *e);
