#include "kube/informer.h"

#include <event2/event.h>
#include <inttypes.h>
#include <sys/random.h>

#include "base/backoff.h"
#include "base/buf.h"
#include "base/clock.h"
#include "base/mem.h"
#include "kube/client.h"
#include "kube/feed.h"
#include "kube/wire.h"

#define DEFAULT_PAGE_SIZE 500
#define DEFAULT_ABSENT_RETRY_MS 30000
#define DEFAULT_SILENCE_MS 90000
#define FIRST_BACKOFF_MS 250
#define MAX_BACKOFF_MS 15000
#define PAGE_TIMEOUT_MS 600000
/* A watch that the server has not accepted by then is still awaited, but the cache counts as stale. */
#define WATCH_OPEN_MS 10000
/* A watch that ends sooner, with nothing said, has failed; one that lasts longer resets the backoff. */
#define SHORT_WATCH_MS 900
#define HEALTHY_WATCH_MS 10000
/* After so many, the server may be unable to send the next event at all. A list steps over it. */
#define MAX_STREAM_ERRORS 10
#define MAX_URL_BYTES ((size_t)64 << 10)

struct kube_informer {
	struct kube_client *client;
	struct kube_informer_options options;
	char *query; /* the path, and the selectors */
	char *accept;
	bool may_be_absent;
	struct event *timer;

	struct kube_informer_status status;
	struct err last_error;
	int64_t stale_since_ns, heard_ns;
	struct backoff failures, refusals;
	int stream_errors; /* watches in a row that a 5xx event ended before any other */
	bool was_live;
	bool unpaged; /* pages expired before the last was read */

	struct kube_feed feed;
	struct kube_call *call;
	int64_t opened_ns, events_at_open;
};

static void send_request(struct kube_informer *informer);

/* From `low` to 100 percent of `ms`, so that a cluster's agents do not return in step. */
static int64_t jitter(int64_t ms, int low)
{
	uint16_t chance = 0;

	if (getrandom(&chance, sizeof(chance), GRND_NONBLOCK) < 0)
		chance = (uint16_t)clock_mono_ns();
	return ms * low / 100 + ms * (100 - low) / 100 * chance / UINT16_MAX;
}

static bool is_current(enum kube_sync sync)
{
	return sync == KUBE_SYNC_LIVE || sync == KUBE_SYNC_ABSENT;
}

struct kube_informer_status kube_informer_status(const struct kube_informer *informer)
{
	struct kube_informer_status status = informer->status;
	int64_t now_ns = clock_mono_ns();

	status.objects = informer->feed.objects;
	status.events = informer->feed.events;
	status.last_error = informer->last_error.text;
	status.stale_ms = is_current(status.sync) ? 0 : (now_ns - informer->stale_since_ns) / NS_PER_MS;
	status.quiet_ms = (now_ns - informer->heard_ns) / NS_PER_MS;
	return status;
}

static void report(struct kube_informer *informer, enum kube_sync sync)
{
	if (is_current(informer->status.sync) && !is_current(sync))
		informer->stale_since_ns = clock_mono_ns();
	informer->status.sync = sync;
	struct kube_informer_status status = kube_informer_status(informer);
	if (informer->options.on_status)
		informer->options.on_status(informer->options.ctx, &status);
}

static void go_live(struct kube_informer *informer)
{
	informer->last_error = (struct err){ 0 };
	informer->status.http_status = 0;
	informer->was_live = true;
	if (informer->status.sync != KUBE_SYNC_LIVE)
		report(informer, KUBE_SYNC_LIVE);
}

static void begin_list(struct kube_informer *informer)
{
	if (informer->options.on_list_begin)
		informer->options.on_list_begin(informer->options.ctx);
}

static void end_list(struct kube_informer *informer)
{
	informer->status.listed = true;
	informer->status.lists++;
	if (informer->options.on_list_end)
		informer->options.on_list_end(informer->options.ctx);
}

static int64_t backoff_ms(struct kube_informer *informer, enum kube_sync sync)
{
	int64_t rest_ms = informer->options.absent_retry_ms;

	/* An API server that has just started refuses for a moment what it will allow. */
	if (sync == KUBE_SYNC_FORBIDDEN || (sync == KUBE_SYNC_ABSENT && informer->was_live))
		return jitter(backoff_next(&informer->refusals, FIRST_BACKOFF_MS, rest_ms), 80);
	if (sync == KUBE_SYNC_ABSENT)
		return jitter(rest_ms, 80);
	return jitter(backoff_next(&informer->failures, FIRST_BACKOFF_MS, MAX_BACKOFF_MS), 50);
}

static void fail(struct kube_informer *informer, int http_status, const char *message, int retry_after_s)
{
	enum kube_sync sync = informer->status.listed ? KUBE_SYNC_STALE : KUBE_SYNC_STARTING;

	if (http_status == 403)
		sync = KUBE_SYNC_FORBIDDEN;
	if (http_status == 404 && informer->may_be_absent)
		sync = KUBE_SYNC_ABSENT;
	err_set(&informer->last_error, EIO, "%s %.*s: %s", informer->feed.watching ? "watch" : "list",
	        (int)strcspn(informer->query, "?"), informer->query, message);
	str_defuse(informer->last_error.text);
	informer->status.http_status = http_status;
	informer->status.errors += sync != KUBE_SYNC_ABSENT;
	int64_t delay_ms = backoff_ms(informer, sync) + (int64_t)retry_after_s * 1000;
	if (!informer->options.list_only)
		event_add(informer->timer, DELAY(delay_ms * NS_PER_MS));
	if (sync == KUBE_SYNC_ABSENT && informer->status.sync != KUBE_SYNC_ABSENT) {
		begin_list(informer);
		end_list(informer);
	}
	report(informer, sync);
}

static int on_data(void *ctx, const char *data, size_t len, struct err *err)
{
	struct kube_informer *informer = ctx;

	informer->status.bytes += (int64_t)len;
	informer->heard_ns = clock_mono_ns();
	return kube_feed_take(&informer->feed, (struct str){ data, len }, err);
}

static void on_open(void *ctx)
{
	struct kube_informer *informer = ctx;

	informer->opened_ns = informer->heard_ns = clock_mono_ns();
	if (informer->feed.watching) {
		event_del(informer->timer);
		informer->refusals = (struct backoff){ 0 };
		go_live(informer);
	} else if (!informer->feed.next_page) {
		informer->feed.objects = 0;
		begin_list(informer);
	}
}

/* A server without streaming lists refuses the parameters or, if its etcd is too old, ends the stream with an
 * error. One that ignores them sends changes, or nothing more. */
static bool lacks_streaming(const struct kube_feed *feed, const struct kube_response *response)
{
	return feed->streaming && !feed->page_ended &&
	       (response->status == 200 || response->status == 400 || response->status == 422 ||
	        response->status == 500 || response->status == 504 ||
	        (response->status == 403 && feed->options->list_only));
}

static void on_page_done(struct kube_informer *informer, const struct kube_response *response)
{
	if (lacks_streaming(&informer->feed, response)) {
		informer->options.streams = false;
		send_request(informer);
		return;
	}
	if ((response->error && response->error != -ECANCELED) || !kube_feed_is_whole(&informer->feed)) {
		informer->unpaged |= response->status == 410 && informer->feed.next_page;
		kube_feed_rewind(&informer->feed);
		fail(informer, response->status,
		     response->error ? response->message : "the answer was cut short",
		     response->retry_after_s);
		return;
	}
	if (informer->feed.next_page) {
		send_request(informer);
		return;
	}
	informer->feed.version = TAKE(informer->feed.page_version);
	informer->unpaged = false;
	informer->stream_errors = 0;
	end_list(informer);
	go_live(informer);
	if (!informer->options.list_only)
		send_request(informer);
}

/* Whether the failure says nothing against our version, so that the watch can go on from it. */
static bool can_resume(const struct kube_informer *informer, int http_status,
                       const struct kube_response *response)
{
	/* The server has never reached our version, as after etcd was restored from a backup. */
	if (strstr(response->message, "Too large resource version"))
		return false;
	return response->error == -ECONNABORTED || response->error == -ENOKEY || http_status == 401 ||
	       http_status == 429 || (http_status >= 500 && informer->stream_errors < MAX_STREAM_ERRORS);
}

static void on_watch_done(struct kube_informer *informer, const struct kube_response *response)
{
	int64_t lasted_ms = informer->opened_ns ? (clock_mono_ns() - informer->opened_ns) / NS_PER_MS : 0;
	int http_status = informer->feed.ending_code ?: response->status;
	bool was_empty = lasted_ms < SHORT_WATCH_MS && informer->feed.events == informer->events_at_open;

	event_del(informer->timer);
	if (lasted_ms >= HEALTHY_WATCH_MS)
		informer->failures = (struct backoff){ 0 };
	bool stream_error =
		informer->feed.ending_code >= 500 && informer->feed.events == informer->events_at_open;
	informer->stream_errors = stream_error ? informer->stream_errors + 1 : 0;
	if (response->error) {
		if (!can_resume(informer, http_status, response))
			kube_feed_rewind(&informer->feed);
		fail(informer, http_status, response->message,
		     informer->feed.ending_code ? informer->feed.ending.retry_after_s
		                                : response->retry_after_s);
	} else if (!kube_feed_is_whole(&informer->feed)) {
		fail(informer, http_status, "the last event was cut short", 0);
	} else if (was_empty) {
		kube_feed_rewind(&informer->feed);
		fail(informer, http_status, "the server ended the watch at once", 0);
	} else {
		informer->heard_ns = clock_mono_ns();
		event_add(informer->timer,
		          DELAY(lasted_ms < SHORT_WATCH_MS ? FIRST_BACKOFF_MS * NS_PER_MS : 0));
	}
}

static void on_done(void *ctx, const struct kube_response *response)
{
	struct kube_informer *informer = ctx;

	informer->call = NULL;
	if (informer->feed.wire && response->error == -EBADMSG)
		informer->options.excerpt = SHAPE_OPAQUE; /* so JSON is asked for from now on */
	if (informer->feed.watching)
		on_watch_done(informer, response);
	else
		on_page_done(informer, response);
	if (!informer->call)
		kube_feed_close(&informer->feed);
}

static void add_parameter(struct buf *url, const char *name, const char *value)
{
	if (!value || !*value)
		return;
	buf_printf(url, "%c%s=", strchr(buf_cstr(url), '?') ? '&' : '?', name);
	kube_escape(url, value);
}

static void add_number(struct buf *url, const char *name, int64_t number)
{
	AUTO_FREE char *text = xasprintf("%" PRId64, number);

	add_parameter(url, name, text);
}

static bool lists_from_cache(const struct kube_informer *informer)
{
	return informer->options.first_list_from_cache && !informer->status.listed &&
	       !informer->feed.next_page;
}

static void build_url(const struct kube_informer *informer, struct buf *url)
{
	buf_puts(url, informer->query);
	if (informer->feed.watching) {
		add_parameter(url, "watch", "true");
		add_parameter(url, "allowWatchBookmarks", "true");
		add_parameter(url, "resourceVersion", informer->feed.version);
		/* Bookmarks are not promised. Having the server end the watch in time is the one way to tell
		 * a quiet collection from a dead connection. */
		int64_t timeout_s = jitter(informer->options.silence_ms * 85 / 100, 75) / 1000;
		add_number(url, "timeoutSeconds", MAX(timeout_s, 1));
	} else if (informer->feed.streaming) {
		add_parameter(url, "watch", "true");
		add_parameter(url, "allowWatchBookmarks", "true");
		add_parameter(url, "sendInitialEvents", "true");
		add_parameter(url, "resourceVersionMatch", "NotOlderThan");
	} else if (lists_from_cache(informer)) {
		add_parameter(url, "resourceVersion", "0");
	} else if (!informer->unpaged) {
		add_number(url, "limit", informer->options.page_size);
		add_parameter(url, "continue", informer->feed.next_page);
	}
}

static void send_request(struct kube_informer *informer)
{
	AUTO_BUF struct buf url = BUF(MAX_URL_BYTES);
	int64_t silence_ms = informer->options.silence_ms;

	kube_feed_open(&informer->feed, informer->options.streams);
	informer->opened_ns = 0;
	informer->events_at_open = informer->feed.events;
	build_url(informer, &url);
	if (url.overflowed) {
		kube_feed_rewind(&informer->feed);
		fail(informer, 0, "the URL would be too long", 0);
		return;
	}
	informer->call = kube_send(
		informer->client,
		&(struct kube_request){ .path = buf_cstr(&url),
	                                .accept = informer->options.excerpt ? WIRE_ACCEPT : informer->accept,
	                                .timeout_ms = MAX(PAGE_TIMEOUT_MS, 2 * silence_ms),
	                                .bulk = informer->options.excerpt &&
	                                        (informer->feed.streaming || lists_from_cache(informer)),
	                                .idle_timeout_ms = silence_ms,
	                                .retries = informer->feed.watching ? 0 : 3,
	                                .on_open = on_open,
	                                .on_data = on_data,
	                                .on_done = on_done,
	                                .ctx = informer });
	if (informer->feed.watching)
		event_add(informer->timer, DELAY(WATCH_OPEN_MS * NS_PER_MS));
}

static void on_timer(evutil_socket_t fd, short what, void *arg)
{
	struct kube_informer *informer = arg;

	(void)fd, (void)what;
	if (!informer->call) {
		send_request(informer);
	} else if (informer->status.sync == KUBE_SYNC_LIVE) {
		err_set(&informer->last_error, ETIMEDOUT, "the server has not accepted a watch in %d s",
		        WATCH_OPEN_MS / 1000);
		report(informer, KUBE_SYNC_STALE);
	}
}

struct kube_informer *kube_informer_start(struct kube_client *client,
                                          const struct kube_informer_options *options)
{
	struct kube_informer *informer = xcalloc(1, sizeof(*informer));
	struct buf query = BUF(SIZE_MAX / 2);

	buf_puts(&query, options->path);
	add_parameter(&query, "fieldSelector", options->field_selector);
	add_parameter(&query, "labelSelector", options->label_selector);
	informer->client = client;
	informer->query = query.at;
	informer->accept = options->accept ? xstrdup(options->accept) : NULL;
	/* Every cluster has the core kinds: their 404 comes from something in between. */
	informer->may_be_absent = !str_starts(str_of(options->path), "/api/");
	informer->options = *options;
	informer->feed.options = &informer->options;
	informer->options.page_size = options->page_size ?: DEFAULT_PAGE_SIZE;
	informer->options.absent_retry_ms = options->absent_retry_ms ?: DEFAULT_ABSENT_RETRY_MS;
	informer->options.silence_ms = options->silence_ms ?: DEFAULT_SILENCE_MS;
	informer->stale_since_ns = informer->heard_ns = clock_mono_ns();
	informer->timer = evtimer_new(kube_client_base(client), on_timer, informer);
	kube_informer_retry(informer);
	return informer;
}

void kube_informer_retry(struct kube_informer *informer)
{
	if (!informer->call && !(informer->options.list_only && informer->status.sync == KUBE_SYNC_LIVE))
		event_add(informer->timer, DELAY(0));
}

void kube_informer_free(struct kube_informer *informer)
{
	if (!informer)
		return;
	kube_cancel(informer->call);
	kube_feed_close(&informer->feed);
	event_free(informer->timer);
	free(informer->query);
	free(informer->accept);
	kube_feed_rewind(&informer->feed);
	free(informer);
}
