/* Instant queries to Prometheus' HTTP API, or to anything that speaks it. */
#pragma once

#include "base/jv.h"

struct prometheus;

/* Only `url` is required. */
struct prometheus_options {
	const char *url; /* with any path prefix, and any user and password */
	const char *token_file, *ca_file;
	const char *const *headers; /* "Name: value" */
	size_t header_count;
	int64_t timeout_ns; /* of each query */
};

/* Checks the options, but sends nothing. */
int prometheus_open(const struct prometheus_options *options, struct prometheus **out, struct err *err);
void prometheus_drop(struct prometheus **prometheus);
#define AUTO_PROMETHEUS __attribute__((cleanup(prometheus_drop)))

/* The URL without its password. */
const char *prometheus_name(const struct prometheus *prometheus);

/* Good until the next query. */
struct prometheus_answer {
	struct jv samples; /* each has its labels in "metric" */
	struct jv warnings;
};

int prometheus_query(struct prometheus *prometheus, const char *query, int64_t at_unix_s,
                     struct prometheus_answer *out, struct err *err);

/* NAN unless it is a finite number. */
double prometheus_value(struct jv sample);
