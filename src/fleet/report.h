/* An HTTP answer that is written on a worker's thread. */
#pragma once

#include "base/arena.h"
#include "fleet/roster.h"
#include "fleet/service.h"
#include "net/http_server.h"

struct report;

struct report_kind {
	const char *content_type;
	/* On the thread: appends to `text`. ENOENT answers 404, E2BIG 413, and any other failure 400. */
	int (*write)(struct report *report, struct err *err);
	bool needs_grades;
	bool bounded; /* as in struct work_order */
};

struct report {
	struct arena arena;
	struct http_request request; /* a copy */
	struct roster roster;
	const struct catalog *catalog;
	const struct report_kind *kind;
	struct buf text;

	/* The rest is private. */
	struct service *service;
	struct http_response *response;
	struct work *work;
	int64_t started_ns;
	int result;
	struct err err;
};

/* Answers about every cluster, or about `only` if it is not NULL. What the response already holds comes
 * first. */
void report_start(struct service *service, const struct report_kind *kind, const char *only,
                  const struct http_request *request, struct http_response *response);

/* What ?namespace= says, or "default". NULL on failure. */
const char *report_namespace(const struct report *report, struct err *err);

/* Appends a line of JSON, and takes `document` over. */
void report_json(struct buf *text, json_t *document);

extern const struct report_kind report_fit, report_why, report_model, report_model_advised, report_metrics;
