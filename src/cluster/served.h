/* An informer for a kind, at whichever of its API versions a server has. */
#pragma once

#include <stddef.h>

#include "capacity/kinds.h"
#include "kube/informer.h"

/* Set the first three fields, of which `options` needs no path, and zero the rest. It must not move. */
struct served {
	struct kube_client *client;
	const struct cluster_kind_info *info;
	struct kube_informer_options options;

	struct kube_informer *informer;
	bool seeking; /* the server lacks one version, and has yet to be asked for all the others */
	bool sought;  /* it has lacked them all at some time */

	/* The rest is private. */
	size_t version; /* 0 for the kind's newest, else one of its older ones */
	struct event *timer;
	bool restarting;
};

void served_start(struct served *served);
void served_stop(struct served *served);

/* Call it from the informer's on_status. */
void served_note(struct served *served, const struct kube_informer_status *status);
/* Forgets the informer's place, so that a whole list comes next. It may be called from a callback. */
void served_restart(struct served *served);
