#include "agent/serve/status.h"

#include "agent/agent.h"
#include "agent/evict/evictor.h"
#include "agent/hold/isolator.h"
#include "agent/report/reports.h"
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

static json_t *offer_json(const struct offer_view *offer)
{
	const struct offer_terms *terms = &offer->terms;

	if (!offer->known)
		return json_null();
	return json_pack("{s:s, s:o, s:o, s:o, s:o, s:o, s:o, s:o, s:o, s:o, s:o}", "policy",
	                 offer_policy_names[terms->policy], "capacity", amount(terms->capacity), "margin",
	                 amount(terms->margin), "reserved", amount(terms->reserved), "system",
	                 amount(terms->system), "services", amount(terms->services), "cap",
	                 amount(terms->cap), "computed", amount(terms->offer), "steady", amount(offer->level),
	                 "held", amount(offer->held), "published", amount(offer->published));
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

static int by_name(const void *left, const void *right)
{
	const struct pod *a = (*(const struct node_pod *const *)left)->spec;
	const struct pod *b = (*(const struct node_pod *const *)right)->spec;
	int order = strcmp(a->namespace, b->namespace);

	return order ? order : strcmp(a->name, b->name);
}

static json_t *batch_pods_json(const struct agent *agent)
{
	VEC(const struct node_pod *) pods = { 0 };
	const struct node_pod *pod;
	json_t *list = json_array();

	MAP_EACH (pod, &agent->pods.by_uid)
		if (pod->batch && pod_is_live(pod))
			*VEC_PUSH(&pods) = pod;
	sort_array((void *)pods.at, pods.len, sizeof(struct node_pod *), by_name);
	VEC_EACH (each, &pods) {
		const struct pod *spec = (*each)->spec;
		const char *phase = spec->phase == POD_RUNNING ? "Running" : "Pending";

		json_array_append_new(list, json_pack("{s:s, s:s, s:s, s:o, s:o, s:o, s:b}", "namespace",
		                                      spec->namespace, "name", spec->name, "state",
		                                      spec->terminating ? "Terminating" : phase, "cpu",
		                                      pod_amounts_json(*each, AMOUNT_CPU), "memory",
		                                      pod_amounts_json(*each, AMOUNT_MEMORY), "problem",
		                                      optional_text(spec->problem), "starved",
		                                      (*each)->floor.relieved));
	}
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

static json_t *identity_json(const struct agent *agent)
{
	return json_pack("{s:o, s:s, s:o, s:o, s:s, s:b, s:b, s:s, s:s}", "node",
	                 json_text(agent->options->node_name), "version", GLEANER_VERSION, "time",
	                 time_text(clock_wall_ns() / NS_PER_S), "startTime", time_text(agent->started_unix_s),
	                 "mode", agent->config->has_nodeslo ? "koordinator" : "standalone", "dryRun",
	                 agent->options->dry_run, "acting", agent->acting, "cgroups",
	                 cgroup_mode_name(agent->cgroupfs.mode), "isolation",
	                 isolation_name(agent->isolation));
}

json_t *status_json(const struct agent *agent)
{
	json_t *status = identity_json(agent);

	json_object_set_new(status, "isolationTrouble", optional_text(isolator_trouble(agent->isolator)));
	json_object_set_new(status, "boosted", json_boolean(agent->boosted));
	json_object_set_new(status, "missing", agent_missing(agent));
	json_object_set_new(status, "config", config_store_json(agent->config_store));
	json_object_set_new(status, "usage",
	                    json_pack("{s:o, s:o}", "cpu", usage_json(&agent->sample, AMOUNT_CPU), "memory",
	                              usage_json(&agent->sample, AMOUNT_MEMORY)));
	json_object_set_new(status, "offer",
	                    json_pack("{s:o, s:o, s:o}", "cpu", offer_json(&agent->offer[AMOUNT_CPU]),
	                              "memory", offer_json(&agent->offer[AMOUNT_MEMORY]), "withheld",
	                              optional_text(agent->offer_withheld)));
	json_object_set_new(status, "budget", budget_json(&agent->budget));
	json_object_set_new(status, "eviction", evictor_json(agent->evictor));
	json_object_set_new(status, "reports", reports_status(agent->reports));
	json_object_set_new(status, "batchPods", batch_pods_json(agent));
	json_object_set_new(status, "decisions", decisions_json(&agent->journal));
	return status;
}
