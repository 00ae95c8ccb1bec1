#include "kube/feed.h"

#include "base/json_split.h"
#include "base/mem.h"
#include "kube/wire_split.h"

/* etcd takes objects of 1.5 MiB, and JSON's escapes can make six bytes of one. */
#define MAX_OBJECT_BYTES ((size_t)16 << 20)

static void replace(char **field, struct str text)
{
	free(*field);
	*field = text.len ? str_dup(text) : NULL;
}

static int take_list_piece(struct kube_feed *feed, enum json_piece_type type, struct jv value,
                           struct err *err)
{
	if (feed->page_ended)
		return err_set(err, EBADMSG, "the answer goes on after the list");
	if (type == JSON_PIECE_ITEM) {
		feed->objects++;
		feed->options->on_object(feed->options->ctx, KUBE_LISTED, value);
		return 0;
	}
	/* Whatever else answers 200 must not pass for an empty list. */
	struct str version = jv_str(jv_path(value, "metadata.resourceVersion"));
	if (!str_ends(jv_str(jv_get(value, "kind")), "List") ||
	    (version.len == 0 && !feed->options->list_only))
		return err_set(err, EBADMSG, "the answer is not a Kubernetes list");
	struct str next_page = jv_str(jv_path(value, "metadata.continue"));
	if (feed->next_page && str_is(next_page, feed->next_page))
		return err_set(err, EBADMSG, "the server repeats a page");
	replace(&feed->page_version, version);
	replace(&feed->next_page, next_page);
	feed->page_ended = true;
	return 0;
}

static int take_streamed(struct kube_feed *feed, struct str type, struct jv object, struct err *err)
{
	if (str_is(type, "ADDED")) {
		feed->objects++;
		feed->options->on_object(feed->options->ctx, KUBE_LISTED, object);
		return 0;
	}
	if (!str_is(type, "BOOKMARK"))
		return err_set(err, EBADMSG, "the answer is a watch, not a list");
	if (!str_is(jv_str(jv_get(jv_path(object, "metadata.annotations"), "k8s.io/initial-events-end")),
	            "true"))
		return 0;
	replace(&feed->page_version, jv_str(jv_path(object, "metadata.resourceVersion")));
	feed->page_ended = true;
	return err_set(err, ECANCELED, "the list has ended");
}

static int take_event(struct kube_feed *feed, struct jv event, struct err *err)
{
	static const char *const names[] = {
		[KUBE_ADDED] = "ADDED", [KUBE_MODIFIED] = "MODIFIED", [KUBE_DELETED] = "DELETED"
	};
	struct str type = jv_str(jv_get(event, "type"));
	struct jv object = jv_get(event, "object");
	struct str version = jv_str(jv_path(object, "metadata.resourceVersion"));
	enum kube_event known = KUBE_ADDED;

	if (str_is(type, "ERROR")) {
		int64_t code = jv_int(jv_get(object, "code"), 500);
		feed->ending_code = code >= 400 && code < 600 ? (int)code : 500;
		kube_status_read(feed->ending_code, object, &feed->ending);
		*err = feed->ending.err;
		return -err->code;
	}
	while (known <= KUBE_DELETED && !str_is(type, names[known]))
		known++;
	if (version.len == 0 || (known > KUBE_DELETED && !str_is(type, "BOOKMARK")))
		return err_set(err, EBADMSG, "the answer is not a watch event");
	if (feed->streaming)
		return take_streamed(feed, type, object, err);
	replace(&feed->version, version);
	feed->events++;
	if (known <= KUBE_DELETED)
		feed->options->on_object(feed->options->ctx, known, object);
	return 0;
}

void kube_feed_open(struct kube_feed *feed, bool streaming)
{
	kube_feed_close(feed);
	feed->watching = feed->version != NULL;
	feed->streaming = streaming && !feed->watching && !feed->next_page;
	feed->page_ended = false;
	feed->ending_code = 0;
	feed->parser = jv_parser_new();
}

static bool has_events(const struct kube_feed *feed)
{
	return feed->watching || feed->streaming;
}

static void split_more(struct kube_feed *feed, struct str bytes)
{
	if (!feed->split && !feed->wire) {
		if (feed->options->excerpt && wire_starts(*bytes.at))
			feed->wire =
				wire_split_new(feed->options->excerpt, has_events(feed), MAX_OBJECT_BYTES);
		else
			feed->split = json_split_new(has_events(feed) ? JSON_SPLIT_OBJECTS : JSON_SPLIT_LISTS,
			                             MAX_OBJECT_BYTES);
	}
	if (feed->wire)
		wire_split_feed(feed->wire, bytes);
	else
		json_split_feed(feed->split, bytes.at, bytes.len);
}

int kube_feed_take(struct kube_feed *feed, struct str bytes, struct err *err)
{
	struct json_piece piece;
	struct jv value;
	int rc;

	if (!bytes.len)
		return 0;
	split_more(feed, bytes);
	while ((rc = feed->wire ? wire_split_next(feed->wire, &piece, err)
	                        : json_split_next(feed->split, &piece, err)) > 0) {
		if (piece.type == JSON_PIECE_HEAD)
			continue;
		rc = jv_parse_padded(feed->parser, (struct str){ piece.text, piece.len }, &value, err);
		if (rc >= 0)
			rc = has_events(feed) ? take_event(feed, value, err)
			                      : take_list_piece(feed, piece.type, value, err);
		if (rc < 0)
			break;
	}
	return rc;
}

bool kube_feed_is_whole(const struct kube_feed *feed)
{
	struct err err;

	if (!feed->watching)
		return feed->page_ended;
	if (feed->wire)
		return wire_split_is_between(feed->wire);
	return !feed->split || json_split_finish(feed->split, &err) >= 0;
}

void kube_feed_close(struct kube_feed *feed)
{
	json_split_free(TAKE(feed->split));
	wire_split_free(TAKE(feed->wire));
	jv_parser_free(TAKE(feed->parser));
	free(TAKE(feed->page_version));
}

void kube_feed_rewind(struct kube_feed *feed)
{
	free(TAKE(feed->version));
	free(TAKE(feed->next_page));
}
