#include "fleet/report.h"

#include "base/clock.h"
#include "base/json_text.h"

void report_json(struct buf *text, json_t *document)
{
	json_print(text, document, JSON_COMPACT | JSON_REAL_PRECISION(10));
	buf_putc(text, '\n');
	json_decref(document);
}

const char *report_namespace(const struct report *report, struct err *err)
{
	const char *namespace = http_query(&report->request, "namespace") ?: "default";

	if (namespace[0] && !namespace[strspn(namespace, "abcdefghijklmnopqrstuvwxyz0123456789-")])
		return namespace;
	err_set(err, EINVAL, "?namespace= is not the name of a namespace");
	return NULL;
}

static int http_status_of(int error)
{
	switch (error) {
	case ENOENT:
		return 404;
	case E2BIG:
		return 413;
	case EBUSY:
		return 429;
	case ETIMEDOUT:
		return 503;
	default:
		return 400;
	}
}

static void run(void *job)
{
	struct report *report = job;

	report->result = report->kind->write(report, &report->err);
}

static void done(void *job, const struct err *failure)
{
	struct report *report = job;
	struct http_response *response = report->response;

	if (!failure && report->result < 0)
		failure = &report->err;
	if (failure) {
		http_refuse(response, http_status_of(failure->code), failure->text);
	} else {
		response->content_type = report->kind->content_type;
		response->body = report->text;
		report->text = BUF(0);
	}
	if (report->kind == &report_fit)
		prom_observe(&report->service->fit_seconds,
		             (double)(clock_mono_ns() - report->started_ns) / NS_PER_S);
	http_send(response);
}

static void release(void *job)
{
	struct report *report = job;

	roster_free(&report->roster);
	arena_free(&report->arena);
	buf_free(&report->text);
	free(report);
}

static void on_client_gone(void *job)
{
	work_cancel(((struct report *)job)->work);
}

static struct http_request copy_request(struct arena *arena, const struct http_request *request)
{
	struct http_parameter *parameters = ARENA_NEW(arena, struct http_parameter, request->parameter_count);

	for (size_t i = 0; i < request->parameter_count; i++)
		parameters[i] = (struct http_parameter){ arena_strdup(arena, request->parameters[i].name),
			                                 arena_strdup(arena, request->parameters[i].value) };
	return (struct http_request){ request->path,
		                      memcpy(ARENA_NEW(arena, char, request->body_len + 1), request->body,
		                             request->body_len),
		                      request->body_len, parameters, request->parameter_count };
}

/* A cluster that joined after the start may have no model of its own. */
static void choose_grades(const struct service *service, struct roster_entry *entry)
{
	const struct grades *grades =
		(service->karmada ? karmada_grades(service->karmada, entry->name) : NULL)
			?: models_for(service->models, entry->name);

	if (grades)
		grades_copy(grades, &entry->grades);
	else
		grades_default(&entry->grades);
}

void report_start(struct service *service, const struct report_kind *kind, const char *only,
                  const struct http_request *request, struct http_response *response)
{
	const struct sources *sources = service->sources;

	if (only && !sources_find(sources, only)) {
		http_refuse(response, 404, "?cluster= names no cluster that is served here");
		return;
	}
	struct report *report = xcalloc(1, sizeof(*report));
	*report = (struct report){ .catalog = service->catalog,
		                   .text = response->body,
		                   .kind = kind,
		                   .service = service,
		                   .response = response,
		                   .started_ns = clock_mono_ns() };
	response->body = BUF(response->body.limit);
	report->request = copy_request(&report->arena, request);
	for (size_t i = 0; i < sources->count; i++) {
		if (only && strcmp(sources->items[i]->name, only) != 0)
			continue;
		struct roster_entry *entry = roster_add(&report->roster, sources->items[i]);
		if (kind->needs_grades)
			choose_grades(service, entry);
	}
	report->work =
		workers_add(service->workers, &(struct work_order){ run, done, release, report,
	                                                            request->body_len, kind->bounded });
	http_defer(response, on_client_gone, report);
}
