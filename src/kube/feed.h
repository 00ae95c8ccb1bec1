/* Private to src/kube: reads the bodies of list pages and watches as they arrive, and keeps the place in the
 * collection that they lead to. */
#pragma once

#include "kube/informer.h"
#include "kube/status.h"

/* Set `options` and zero the rest. */
struct kube_feed {
	const struct kube_informer_options *options;
	char *version;   /* to watch from; NULL: list first */
	char *next_page; /* of the list in progress */
	int64_t objects, events;

	/* The current body. Its buffers go with it, so one huge object is not paid for ever. */
	struct json_split *split; /* or, once its first byte has shown that it is protobuf: */
	struct wire_split *wire;
	struct jv_parser *parser;
	bool watching, page_ended;
	bool streaming; /* a list that comes as events */
	char *page_version;
	int ending_code; /* of a watch's ERROR event, or 0 */
	struct kube_status ending;
};

/* Gets ready for a watch if there is a version, and else for a page or a streaming list. */
void kube_feed_open(struct kube_feed *feed, bool streaming);
/* Hands each whole object to options->on_object. A streaming list goes on as a watch, so this fails with
 * -ECANCELED at its end. */
int kube_feed_take(struct kube_feed *feed, struct str bytes, struct err *err);
/* Whether the body may end here. */
bool kube_feed_is_whole(const struct kube_feed *feed);
void kube_feed_close(struct kube_feed *feed);
/* Forgets the place, so that a new list comes next. */
void kube_feed_rewind(struct kube_feed *feed);
