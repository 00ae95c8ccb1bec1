#include "kube/pool.h"

#include <event2/event.h>

#include "base/clock.h"
#include "base/mem.h"

struct kube_pool {
	struct event_base *base;
	CURLM *multi;
	struct event *timer;
	VEC(struct event *) sockets;
	kube_pool_done done;
	int references;
};

static void on_ready(evutil_socket_t fd, short what, void *arg)
{
	struct kube_pool *pool = arg;
	int count;

	curl_multi_socket_action(
		pool->multi, what & EV_TIMEOUT ? CURL_SOCKET_TIMEOUT : fd,
		(what & EV_READ ? CURL_CSELECT_IN : 0) | (what & EV_WRITE ? CURL_CSELECT_OUT : 0), &count);
	for (const CURLMsg *message; (message = curl_multi_info_read(pool->multi, &count));) {
		char *private = NULL;
		curl_easy_getinfo(message->easy_handle, CURLINFO_PRIVATE, &private);
		if (message->msg == CURLMSG_DONE)
			pool->done(private, message->data.result);
	}
}

static int watch_socket(CURL *transfer, curl_socket_t fd, int wanted, void *arg, void *socket_arg)
{
	struct kube_pool *pool = arg;

	(void)transfer, (void)socket_arg;
	VEC_EACH (socket, &pool->sockets) {
		if (event_get_fd(*socket) == fd) {
			event_free(*socket);
			*socket = pool->sockets.at[--pool->sockets.len];
			break;
		}
	}
	if (wanted == CURL_POLL_REMOVE)
		return 0;
	short what = (short)(EV_PERSIST | (wanted & CURL_POLL_IN ? EV_READ : 0) |
	                     (wanted & CURL_POLL_OUT ? EV_WRITE : 0));
	struct event *socket = event_new(pool->base, fd, what, on_ready, pool);
	*VEC_PUSH(&pool->sockets) = socket;
	event_add(socket, NULL);
	return 0;
}

static int set_timer(CURLM *multi, long timeout_ms, void *arg)
{
	struct kube_pool *pool = arg;

	(void)multi;
	return timeout_ms < 0 ? event_del(pool->timer)
	                      : event_add(pool->timer, DELAY(timeout_ms * NS_PER_MS));
}

struct kube_pool *kube_pool_new(struct event_base *base, kube_pool_done done)
{
	struct kube_pool *pool = xcalloc(1, sizeof(*pool));

	*pool = (struct kube_pool){ .base = base,
		                    .multi = curl_multi_init(),
		                    .timer = evtimer_new(base, on_ready, pool),
		                    .done = done,
		                    .references = 1 };
	if (!pool->multi || !pool->timer)
		abort();
	curl_multi_setopt(pool->multi, CURLMOPT_SOCKETFUNCTION, watch_socket);
	curl_multi_setopt(pool->multi, CURLMOPT_SOCKETDATA, pool);
	curl_multi_setopt(pool->multi, CURLMOPT_TIMERFUNCTION, set_timer);
	curl_multi_setopt(pool->multi, CURLMOPT_TIMERDATA, pool);
	return pool;
}

void kube_pool_release(struct kube_pool *pool)
{
	if (!pool || --pool->references > 0)
		return;
	/* Before libcurl closes the descriptors under them. */
	while (pool->sockets.len > 0)
		event_free(pool->sockets.at[--pool->sockets.len]);
	curl_multi_cleanup(pool->multi);
	event_free(pool->timer);
	free(pool->sockets.at);
	free(pool);
}

void kube_pool_add(struct kube_pool *pool, CURL *transfer)
{
	pool->references++;
	curl_multi_add_handle(pool->multi, transfer);
}

void kube_pool_remove(struct kube_pool *pool, CURL *transfer)
{
	curl_multi_remove_handle(pool->multi, transfer);
	kube_pool_release(pool);
}
