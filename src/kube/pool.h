/* Private to src/kube: libcurl's multi interface on the event loop. Transfers of one pool share connections;
 * a transfer of another pool cannot use them, which is how a suspect connection is left behind. */
#pragma once

#include <curl/curl.h>

struct event_base;
struct kube_pool;

/* Gets the transfer's CURLOPT_PRIVATE. It must not call the pool. */
typedef void (*kube_pool_done)(void *private, CURLcode result);

/* A pool lives while its maker holds it or it has transfers. */
struct kube_pool *kube_pool_new(struct event_base *base, kube_pool_done done);
void kube_pool_release(struct kube_pool *pool);

void kube_pool_add(struct kube_pool *pool, CURL *transfer);
void kube_pool_remove(struct kube_pool *pool, CURL *transfer);
