/*
 * image.h - how a podworker gets an image from the nodeworker
 *
 * IMAGE_WANT is {image, policy, keyring?, had?, storedOnly?}, or empty to cancel.
 *
 *	keyring     from the pod's pull secrets; see kube/keyring.h
 *	had         the id of the image that the container last ran, which it may have again
 *	storedOnly  say nothing until a stored image will do: the secrets are awaited, or a back-off runs
 *
 * IMAGE, under the same key, is first {pulling: true} if the registry is asked; then one of
 *
 *	{reason, message}  reason: InvalidImageName, ErrImageNeverPull or ErrImagePull
 *	{name, id, size, pulled, layerRoot, layers, config}
 *
 * name and id are for the pod's status; pulled says that the registry was asked; layers
 * are directories relative to layerRoot, fit for overlayfs, the bottom one first; config
 * is the "config" object of the image's configuration (Env, Cmd, User, ...).
 */
#pragma once
