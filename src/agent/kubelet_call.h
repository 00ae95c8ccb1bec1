/* Fetching one of the kubelet's pages, by the first route that works. */
#pragma once

#include "base/buf.h"
#include "base/err.h"

struct context;

/* Our token goes along, so the kubelet must prove itself on each. Only the last needs nodes/proxy. */
enum kubelet_route {
	ROUTE_CLUSTER_CA,
	ROUTE_OWN_KEY,
	ROUTE_PROXY,
	KUBELET_ROUTES,
};

extern const char *const kubelet_route_names[KUBELET_ROUTES];

struct kubelet_page {
	const char *path;
	size_t max_bytes;
	int64_t timeout_ms; /* on each route */
	/* JV_PADDING readable bytes follow the text. If this fails, the next route is tried. */
	int (*take)(void *ctx, struct str text, struct err *err);
	void (*failed)(void *ctx, const char *problems); /* on every route */
};

/* Set the first three members and zero the rest. */
struct kubelet_call {
	const struct context *context;
	const struct kubelet_page *page;
	void *ctx;

	struct kube_call *pending; /* or NULL */
	enum kubelet_route route;  /* that is being tried, or that answered and is tried first */
	struct buf problems;
};

/* Any attempt that is under way is dropped. */
void kubelet_call_start(struct kubelet_call *call);
void kubelet_call_clear(struct kubelet_call *call);
