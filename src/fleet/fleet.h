/* The fleet service from its start to its end. */
#pragma once

#include "cluster/models_file.h"
#include "cluster/source.h"
#include "net/tls.h"

struct catalog;

struct fleet_options {
	const char *grpc_listen, *listen;
	struct tls_files tls; /* without a certificate, gRPC is plaintext */
	bool unknown_as_minus_one;
	int64_t query_timeout_ns, shutdown_delay_ns;
	const struct models *models;
	const struct catalog *catalog;

	const char *kubeconfig;
	bool all_contexts;
	const char *karmada_context; /* or NULL */
	bool write_status;
};

/* Serves the sources, and follows the files that they came from, until SIGTERM or SIGINT. */
int fleet_run(struct sources *sources, const struct fleet_options *options, struct err *err);
