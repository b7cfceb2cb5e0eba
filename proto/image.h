/*
 * image.h - how a podworker gets an image from the nodeworker
 *
 * IMAGE_WANT is {image, policy}, or empty to cancel. IMAGE, under the same key, is
 * first {pulling: true} if the registry is asked; then one of
 *
 *	{reason, message}  reason: InvalidImageName, ErrImageNeverPull or ErrImagePull
 *	{name, id, size, pulled, layerRoot, layers, config}
 *
 * name and id are for the pod's status; pulled says that the registry was asked; layers
 * are directories relative to layerRoot, fit for overlayfs, the bottom one first; config
 * is the "config" object of the image's configuration (Env, Cmd, User, ...).
 */
#pragma once
