/* The fleet over HTTP: the reports of `model` and `fit` from the live state, metrics and health. */
#pragma once

#include "cluster/models_file.h"
#include "fleet/estimator.h"
#include "fleet/karmada.h"

#define SERVICE_MAX_BODY_BYTES (1 << 20)
#define SERVICE_MAX_WORKLOADS 100 /* in one request */

struct http_server;

/* The caller fills in the first four. */
struct service {
	const struct sources *sources;
	const struct estimator *estimator;
	const struct karmada *karmada; /* NULL without one */
	const struct models *models;   /* for clusters whose model Karmada does not give */

	int64_t started_ns;
	struct prom_histogram fit_seconds;
};

/* `service` must outlive the server. */
int service_start(struct service *service, const char *address, struct http_server **out, struct err *err);

/* The model of sources->items[index]. */
static inline const struct grades *service_grades(const struct service *service, size_t index)
{
	return (service->karmada ? karmada_grades(service->karmada, index) : NULL)
	               ?: models_for(service->models, service->sources->items[index]->name);
}

void service_metrics(const struct service *service, struct buf *out);
