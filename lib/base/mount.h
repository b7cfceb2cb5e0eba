/*
 * mount.h - mount and unmount
 *
 * Results are 0 or -errno. Nothing else makes these system calls, so that every
 * mount has crash points.
 */
#pragma once

#include <stdbool.h>
#include <sys/mount.h>

bool mount_is_point(const char *path);

/* MS_SHARED and MS_SLAVE, as they hold for the mount that path lies on; 0 if that cannot be told. */
unsigned long mount_sharing(const char *path);

/* Whether the kernel can make a tree of mounts read-only at once, as from Linux 5.12. */
bool mount_has_recursive_read_only(void);

/* The arguments of mount(2). */
int mount_attach(const char *source, const char *target, const char *type, unsigned long flags,
		 const char *options);

/* A private copy of the mount at a path, or of all below it too, attached nowhere: a descriptor, or -errno.
 */
int mount_copy(const char *path, bool with_all_below);
int mount_place(int copy, const char *target);

/* Detach it now, even if it is in use. No final symlink is followed. If nothing is mounted, that is success.
 */
int mount_detach(const char *target);

/* Detach all that is mounted at `target`, and leave what is mounted in the places that it came from. */
void mount_detach_alone(const char *target);

/* The same for every mount at or below a path. */
void mount_detach_below(const char *path);
