/* POST /fit. */
#include "answer/report.h"
#include "base/cancel.h"
#include "cluster/accompanying.h"
#include "fleet/report.h"

struct asking {
	const char *namespace;
	struct answer_options options;
	struct manifest manifest;
	struct job *jobs;
	struct answer *answers; /* one for each job */
	size_t count;
};

static void asking_free(struct asking *asking)
{
	for (size_t i = 0; i < asking->count; i++) {
		answer_free(&asking->answers[i]);
		job_free(&asking->jobs[i]);
	}
	manifest_clear(&asking->manifest);
	answer_options_free(&asking->options);
}

static int read_options(const struct http_request *request, struct asking *asking, struct err *err)
{
	for (size_t i = 0; i < request->parameter_count; i++) {
		const struct http_parameter *given = &request->parameters[i];

		for (const struct answer_option *option = answer_option_table; option->name; option++) {
			const char *value = !option->argument && !given->value[0] ? "true" : given->value;

			if (strcmp(option->name, given->name) == 0 &&
			    option->parse(value, &asking->options, err) < 0)
				return err_wrap(err, "?%s=", option->name);
		}
	}
	return 0;
}

static int read_jobs(struct report *report, struct asking *asking, struct err *err)
{
	struct manifest *manifest = &asking->manifest;

	manifest->catalog = report->catalog;
	if (manifest_parse(manifest, "request", report->request.body, report->request.body_len, err) < 0 ||
	    manifest_check(manifest, asking->namespace, err) < 0)
		return -err->code;
	if (manifest->job_count > SERVICE_MAX_WORKLOADS)
		return err_set(err, E2BIG, "more than %d workloads in one request", SERVICE_MAX_WORKLOADS);

	asking->jobs = ARENA_NEW(&report->arena, struct job, manifest->job_count);
	asking->answers = ARENA_NEW(&report->arena, struct answer, manifest->job_count);
	for (size_t i = 0; i < manifest->count; i++) {
		struct job *job = &asking->jobs[asking->count];

		if (!manifest->objects[i].is_job)
			continue;
		if (cancelled())
			return err_set(err, ECANCELED, "called off");
		if (manifest_to_job(&manifest->objects[i], asking->namespace, job, err) < 0)
			return -err->code;
		answer_begin(&asking->answers[asking->count++], job, &asking->options);
	}
	return 0;
}

/* All the jobs see one state of the cluster, and only one cluster is pinned at a time. */
static int ask_cluster(struct report *report, struct asking *asking, const struct roster_entry *entry,
                       struct err *err)
{
	const char *why;
	AUTO_PIN struct cluster_pin pin = roster_pin(&report->arena, entry, &why);
	AUTO_CLUSTER struct cluster *copy = NULL;

	if (pin.cluster && accompanying_any(&asking->manifest)) {
		copy = cluster_copy(pin.cluster);
		shared_unpin(&pin);
		if (accompanying_add(copy, &asking->manifest, asking->namespace, err) < 0)
			return -err->code;
	}
	for (size_t i = 0; i < asking->count; i++) {
		if (cancelled())
			return err_set(err, ECANCELED, "called off");
		answer_ask(&asking->answers[i], entry->name, copy ?: pin.cluster, why);
	}
	return 0;
}

static int write_fit(struct report *report, struct err *err)
{
	__attribute__((cleanup(asking_free))) struct asking asking = { report_namespace(report, err) };

	if (!asking.namespace || read_options(&report->request, &asking, err) < 0 ||
	    read_jobs(report, &asking, err) < 0)
		return -err->code;
	VEC_EACH (entry, &report->roster.entries)
		if (ask_cluster(report, &asking, entry, err) < 0)
			return -err->code;
	for (size_t i = 0; i < asking.count; i++) {
		struct err unmatched;

		if (answer_check(&asking.answers[i], &unmatched) < 0)
			return err_set(err, EINVAL, "?%s", unmatched.text);
	}

	json_t *workloads = json_array();
	for (size_t i = 0; i < asking.count && !cancelled(); i++)
		json_array_append_new(workloads, answer_json(&asking.answers[i]));
	report_json(&report->text, json_pack("{so}", "workloads", workloads));
	return 0;
}

const struct report_kind report_fit = { "application/json", write_fit };
