/* Private to src/kube: one attempt at a request, as libcurl's options, and what its result means. */
#pragma once

#include <curl/curl.h>

#include "kube/client.h"
#include "kube/endpoint.h"

struct kube_transfer {
	CURL *curl;
	struct curl_slist *headers, *connect_to;
	char error[CURL_ERROR_SIZE];
};

/* Neither `transfer` nor the request's body may move until kube_transfer_close. */
void kube_transfer_open(struct kube_transfer *transfer, const struct kube_endpoint *endpoint,
                        const struct kube_request *request);
void kube_transfer_close(struct kube_transfer *transfer);

/* Words a failed transfer. */
int kube_transfer_failure(const struct kube_transfer *transfer, CURLcode result, struct err *err);
