/* How many replicas each node's devices would serve for one part of a demand, if no other node took any. */
#pragma once

#include "capacity/devices/parts.h"

#define ROOM_UNLIMITED INT32_MAX

struct node_room {
	int32_t least, most; /* over every order in which the scheduler may try the devices */
	const char *doubt;   /* why even `least` may be too many, or NULL */
	bool spoils;         /* that may stop replicas on other nodes too */
};

/* One for each slot. Where some claims may be `unseen`, only a rough bound is given. */
struct node_room *rooms_for(struct inventory *inventory, const struct demand *demand, const struct part *part,
                            bool unseen);
