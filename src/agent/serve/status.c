#include "agent/serve/status.h"

#include "agent/offer/mid_report.h"
#include "agent/serve/controls.h"
#include "agent/serve/readiness.h"
#include "base/clock.h"
#include "base/json_text.h"

static json_t *amount(int64_t value)
{
	return value == UNSET || value == NO_LIMIT ? json_null() : json_integer(value);
}

static json_t *optional_text(const char *text)
{
	return text ? json_text(text) : json_null();
}

static json_t *time_text(int64_t unix_s)
{
	char text[TIMESTAMP_SIZE];

	return json_string(timestamp_format(unix_s, text));
}

static json_t *usage_json(const struct node_sample *sample, enum amount resource)
{
	if (!sample->at_ns || sample->used[resource] == UNSET || sample->capacity[resource] == UNSET)
		return json_null();
	return json_pack("{s:o, s:o, s:o, s:o, s:o}", "capacity", amount(sample->capacity[resource]),
	                 "services", amount(sample->services[resource]), "system",
	                 amount(sample->system[resource]), "batch", amount(sample->batch[resource]), "idle",
	                 amount(MAX(sample->capacity[resource] - sample->used[resource], 0)));
}

static json_t *offer_json(const struct resource_offer *offer)
{
	const struct offer_terms *terms = &offer->terms;

	if (!offer->known)
		return json_null();
	return json_pack("{s:s, s:o, s:o, s:o, s:o, s:o, s:o, s:o, s:o, s:o, s:o, s:o, s:o, s:o}", "policy",
	                 offer_policy_names[terms->policy], "capacity", amount(terms->capacity), "margin",
	                 amount(terms->margin), "reserved", amount(terms->reserved), "system",
	                 amount(terms->system), "services", amount(terms->services), "cap",
	                 amount(terms->cap), "computed", amount(terms->offer), "steady", amount(offer->level),
	                 "held", amount(offer->held), "published", amount(offer->published), "unusable",
	                 amount(offer->unusable), "ceiling", amount(terms->ceiling), "keptBack",
	                 amount(terms->kept_back));
}

static json_t *budget_json(const struct budget_view *budget)
{
	const struct budget_terms *terms = &budget->terms;
	bool named = budget->worst_off[0];

	if (!budget->active)
		return json_null();
	return json_pack("{s:s, s:{s:o, s:o, s:o, s:o, s:o}, s:o, s:o, s:o, s:o, s:o, s:o, s:o}", "policy",
	                 suppress_policy_names[budget->policy], "fixed", "allowed",
	                 amount(terms->allowed_mcpu), "services", amount(terms->services_mcpu), "system",
	                 amount(terms->system_mcpu), "floor", amount(terms->floor_mcpu), "budget",
	                 amount(terms->budget_mcpu), "limit", amount(budget->limit_mcpu), "realLimit",
	                 amount(budget->real_limit_mcpu), "serviceWaitPermille",
	                 amount(budget->wait_permille), "waitingService",
	                 optional_text(named ? budget->worst_off : NULL), "waitingServicePermille",
	                 amount(named ? budget->worst_wait_permille : UNSET), "cpus",
	                 optional_text(budget->cpus), "reason", optional_text(budget->why));
}

static json_t *pod_amounts_json(const struct node_pod *pod, enum amount resource)
{
	return json_pack("{s:o, s:o}", "request", amount(pod->spec->demand.batch_request[resource]), "used",
	                 amount(pod->used[resource]));
}

/* The desired state of the pod as a whole, with the reason for each value. */
static json_t *controls_json(const struct pod_state *state)
{
	json_t *object = json_object();

	for (enum control_id id = 0; state && state->cgroups.len && id < CONTROLS; id++) {
		const struct control_state *control = &state->cgroups.at->controls[id];

		if (control->reason)
			json_object_set_new(object, controls[id].name,
			                    json_pack("{s:o, s:s}", "value", amount(control->desired),
			                              "reason", control->reason));
	}
	return object;
}

static json_t *pod_json(const struct node_pod *pod, struct pod_enforcement enforcement)
{
	const struct pod *spec = pod->spec;
	const char *phase = spec->phase == POD_RUNNING ? "Running" : "Pending";

	return json_pack("{s:s, s:s, s:s, s:o, s:o, s:o, s:b, s:b, s:o}", "namespace", spec->namespace,
	                 "name", spec->name, "state", spec->terminating ? "Terminating" : phase, "cpu",
	                 pod_amounts_json(pod, AMOUNT_CPU), "memory", pod_amounts_json(pod, AMOUNT_MEMORY),
	                 "problem", optional_text(spec->problem ?: enforcement.problem), "starved",
	                 enforcement.starved, "held", enforcement.in_force, "controls",
	                 controls_json(enforcement.state));
}

static json_t *memory_json(const struct memory_scopes *scopes)
{
	json_t *list = json_array();

	for (const struct memory_scope *scope = scopes->at; scope < scopes->at + scopes->len; scope++)
		json_array_append_new(list, json_pack("{s:o, s:o, s:o}", "scope", json_text(scope->name),
		                                      "capacity", amount(scope->capacity_bytes), "used",
		                                      amount(scope->used_bytes)));
	return list;
}

static int by_name(const void *left, const void *right)
{
	const struct pod *a = (*(const struct node_pod *const *)left)->spec;
	const struct pod *b = (*(const struct node_pod *const *)right)->spec;
	int order = strcmp(a->namespace, b->namespace);

	return order ? order : strcmp(a->name, b->name);
}

static json_t *batch_pods_json(const struct parts *parts)
{
	VEC(const struct node_pod *) pods = { 0 };
	const struct node_pod *pod;
	json_t *list = json_array();

	MAP_EACH (pod, &parts->view->pods.by_uid)
		if (pod->batch && pod_is_live(pod))
			*VEC_PUSH(&pods) = pod;
	sort_array((void *)pods.at, pods.len, sizeof(struct node_pod *), by_name);
	VEC_EACH (each, &pods)
		json_array_append_new(list, pod_json(*each, enforcer_pod(parts->enforcer, *each)));
	free((void *)pods.at);
	return list;
}

static json_t *decisions_json(const struct journal *journal)
{
	static const char *const levels[] = {
		[LEVEL_INFO] = "info", [LEVEL_WARN] = "warning", [LEVEL_ERROR] = "error"
	};
	const struct decision *decision;
	json_t *list = json_array();

	for (size_t age = 0; (decision = journal_at(journal, age)); age++)
		json_array_append_new(list,
		                      json_pack("{s:o, s:s, s:s, s:o}", "time", time_text(decision->unix_s),
		                                "topic", decision->topic, "level", levels[decision->level],
		                                "text", json_text(decision->text)));
	return list;
}

static json_t *identity_json(const struct parts *parts)
{
	return json_pack("{s:o, s:s, s:o, s:o, s:s, s:b, s:b, s:s, s:s}", "node",
	                 json_text(parts->context->options->node_name), "version", GLEANER_VERSION, "time",
	                 time_text(clock_wall_ns() / NS_PER_S), "startTime", time_text(parts->started_unix_s),
	                 "mode", parts->context->config->has_nodeslo ? "koordinator" : "standalone", "dryRun",
	                 parts->context->options->dry_run, "acting", parts->context->writer->acting,
	                 "cgroups", cgroup_mode_name(parts->view->cgroupfs.mode), "isolation",
	                 isolation_name(isolator_isolation(parts->isolator)));
}

json_t *status_json(const struct parts *parts)
{
	json_t *status = identity_json(parts);

	json_object_set_new(status, "isolationTrouble", optional_text(isolator_trouble(parts->isolator)));
	json_object_set_new(status, "boosted", json_boolean(parts->boost->boosted));
	json_object_set_new(status, "missing", parts_missing(parts));
	json_object_set_new(status, "config", config_store_json(parts->config_store));
	json_object_set_new(status, "usage",
	                    json_pack("{s:o, s:o}", "cpu", usage_json(&parts->view->sample, AMOUNT_CPU),
	                              "memory", usage_json(&parts->view->sample, AMOUNT_MEMORY)));
	json_object_set_new(status, "offer",
	                    json_pack("{s:o, s:o, s:o, s:o}", "cpu",
	                              offer_json(&parts->offer->of[AMOUNT_CPU]), "memory",
	                              offer_json(&parts->offer->of[AMOUNT_MEMORY]), "withheld",
	                              optional_text(parts->offer->withheld), "closed",
	                              optional_text(parts->offer->closed)));
	json_object_set_new(status, "midOffer", mid_offer_json(parts->offer));
	json_object_set_new(status, "memory", memory_json(&parts->view->memory));
	json_object_set_new(status, "warnings", evictor_warnings(parts->evictor));
	json_object_set_new(status, "budget", budget_json(parts->budget));
	json_object_set_new(status, "eviction", evictor_json(parts->evictor));
	json_object_set_new(status, "reports", reports_status(parts->reports));
	json_object_set_new(status, "controls", controls_status(parts));
	json_object_set_new(status, "batchPods", batch_pods_json(parts));
	json_object_set_new(status, "decisions", decisions_json(parts->context->journal));
	return status;
}
