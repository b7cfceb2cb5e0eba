/*
 * parcel.h - descriptors that a keeper passes by name to the program that it becomes (handover.h)
 *
 * A name is an instance's id, or "", with a part and a number. $PODVISOR_KEEPER_PARCELS has
 * " ID.PART.NUMBER=FD" for each.
 */
#pragma once

#include "base/buf.h"

#define PARCEL_VARIABLE "PODVISOR_KEEPER_PARCELS"

struct parcel_name {
	const char *id, *part;
	int number;
};

/* Called for each descriptor that must stay open. Without a name, it is only held. */
typedef void parcel_fn(int fd, const struct parcel_name *name, void *arg);

/* Append to the text of the variable. */
void parcel_label(struct buf *labels, int fd, const struct parcel_name *name);

/* A copy of that descriptor, or -1. There are none once handover_take() has returned. */
int parcel_take(const char *id, const char *part, int number);
