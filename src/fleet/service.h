/* The fleet over HTTP: the reports of `model` and `fit` from the live state, metrics and health. */
#pragma once

#include "cluster/models_file.h"
#include "fleet/estimator.h"
#include "fleet/karmada.h"
#include "fleet/reload.h"

#define SERVICE_MAX_BODY_BYTES (1 << 20)
#define SERVICE_MAX_WORKLOADS 100 /* in one request */
#define SERVICE_MAX_CONNECTIONS 1024

struct catalog;
struct http_server;

struct service {
	const struct sources *sources;
	struct workers *workers;
	struct readiness *readiness;
	const struct estimator *estimator;
	const struct reload *reload;
	const struct karmada *karmada; /* NULL without one */
	const struct models *models;   /* for clusters whose model Karmada does not give */
	const struct catalog *catalog; /* the user's own kinds, or NULL */

	struct prom_histogram fit_seconds; /* the service's own */
};

/* `service` must outlive the server. */
int service_start(struct service *service, const char *address, struct http_server **out, struct err *err);
