/* Lists a collection, then follows its changes, and starts over whenever it must. It keeps no
 * objects: the caller takes the fields that it needs from each one as it passes. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/jv.h"
#include "model/known_fields.h"

struct kube_client;
struct kube_informer;

enum kube_event {
	KUBE_LISTED, /* part of a list; such objects may lack `kind` and `apiVersion` */
	KUBE_ADDED,
	KUBE_MODIFIED,
	KUBE_DELETED,
};

enum kube_sync {
	KUBE_SYNC_STARTING,  /* no whole list yet; last_error says why, if an attempt failed */
	KUBE_SYNC_LIVE,      /* listed, and following changes */
	KUBE_SYNC_STALE,     /* was listed, but changes may be missing now */
	KUBE_SYNC_ABSENT,    /* 404 outside /api: no such kind, which counts as an empty list */
	KUBE_SYNC_FORBIDDEN, /* 403: what the caller holds is unknown, not empty; tried again */
};

struct kube_informer_status {
	enum kube_sync sync;
	bool listed;                   /* a list has ended at least once */
	int64_t stale_ms;              /* for how long it has been neither live nor absent; else 0 */
	const char *last_error;        /* "" while live; valid until the loop runs again */
	int64_t lists, events, errors; /* since the start */
	int http_status;               /* of the last failure; 0 if it had none, and while live */
	int64_t quiet_ms; /* since the server last sent anything or ended a watch in good order */
	int64_t bytes;    /* received since the start */
	int64_t objects;  /* of the latest list, so far */
};

/* Strings are copied. Only on_object is required. Callbacks must not free the informer. */
struct kube_informer_options {
	const char *path;           /* "/api/v1/pods" */
	const char *field_selector; /* not escaped: "spec.nodeName=a" */
	const char *label_selector;
	const char *accept; /* NULL: whole objects as JSON */
	/* SHAPE_POD or SHAPE_NODE: only the fields that a cluster's state needs, from protobuf where the
	 * server has it. */
	enum shape excerpt;
	/* Asks for a list as a stream of events, which the server sends from its cache. One that cannot is
	 * asked for pages. */
	bool streams;
	int page_size;  /* 0: 500. Pages are streamed, so this costs us no memory. */
	bool list_only; /* stop after one whole list, or at the first failure */
	/* From the API server's watch cache, which spares etcd. It may be a little old; the watch catches up.
	 */
	bool first_list_from_cache;
	int64_t absent_retry_ms; /* the longest wait after a 403 or 404; 0: 30 s */
	int64_t silence_ms;      /* a connection this quiet is given up; 0: 90 s */

	/* A list may begin again without having ended. At its end, drop every object that was not
	 * KUBE_LISTED since the last begin. An absent kind begins and ends an empty list. */
	void (*on_list_begin)(void *ctx);
	void (*on_list_end)(void *ctx);
	/* `object` is valid during the call. */
	void (*on_object)(void *ctx, enum kube_event event, struct jv object);
	/* `sync` has changed, or an attempt has failed. */
	void (*on_status)(void *ctx, const struct kube_informer_status *status);
	void *ctx;
};

struct kube_informer *kube_informer_start(struct kube_client *client,
                                          const struct kube_informer_options *options);
struct kube_informer_status kube_informer_status(const struct kube_informer *informer);
/* Tries now if it is waiting to try again. */
void kube_informer_retry(struct kube_informer *informer);
void kube_informer_free(struct kube_informer *informer);
