#include "answer/report.h"

#include "capacity/fit_report.h"

const char *answer_verdict_name(enum verdict verdict)
{
	static const char *const names[] = {
		[VERDICT_NO] = "does-not-fit",
		[VERDICT_UNDETERMINED] = "undetermined",
		[VERDICT_YES] = "fits",
	};

	return names[verdict];
}

json_t *answer_placement_json(const struct job *job, const struct packing *packing)
{
	if (!packing->roles)
		return json_null();

	json_t *all = json_array();
	for (size_t role = 0; role < job->role_count; role++) {
		for (size_t i = 0; i < packing->roles[role].count; i++) {
			const struct placed *placed = &packing->roles[role].items[i];

			json_array_append_new(
				all, json_pack("{so so si}", "role", fit_text_json(job->roles[role].name),
			                       "node", fit_text_json(placed->node), "pods", placed->pods));
		}
	}
	return all;
}

static json_t *packing_json(const struct job *job, const struct packing *packing)
{
	return json_pack("{so so so so}", "placement", answer_placement_json(job, packing), "domain",
	                 fit_text_json(packing->domain), "proof", fit_text_json(packing->proof), "why",
	                 fit_text_json(packing->why));
}

json_t *answer_cluster_json(const struct answer *answer, const struct cluster_answer *own)
{
	const struct job *job = &own->job;
	json_t *json = fit_cluster_json(own->name, &own->fit), *roles = json_array();
	bool packed = answer->job.whole && own->fit.accuracy != FIT_UNKNOWN;

	for (size_t i = 0; own->roles && i < job->role_count; i++) {
		json_t *role = fit_cluster_json(job->roles[i].name, &own->roles[i]);

		json_object_del(role, "pendingPods");
		json_object_del(role, "error");
		json_object_set_new(role, "wanted", json_integer(job->roles[i].pod.wanted));
		json_array_append_new(roles, role);
	}
	json_object_set_new(json, "verdict", json_string(answer_verdict_name(own->verdict)));
	json_object_set_new(json, "roles", roles);
	json_object_set_new(json, "packing", packed ? packing_json(job, &own->packing) : json_null());
	json_object_set_new(json, "queue", queue_answer_json(&own->queue));
	json_object_update(json, own->additions);
	return json;
}

const struct job *answer_shown_job(const struct answer *answer)
{
	for (size_t i = 0; answer->job.per_cluster && i < answer->cluster_count; i++)
		if (!answer->clusters[i].job.unknown && job_pods(&answer->clusters[i].job) == answer->wanted)
			return &answer->clusters[i].job;
	return &answer->job;
}

json_t *answer_json(const struct answer *answer)
{
	const struct job *job = answer_shown_job(answer);
	json_t *roles = json_array(), *clusters = json_array();

	for (size_t i = 0; i < job->role_count; i++)
		json_array_append_new(roles, json_pack("{so sI}", "name", fit_text_json(job->roles[i].name),
		                                       "wanted", (json_int_t)job->roles[i].pod.wanted));
	for (size_t i = 0; i < answer->cluster_count; i++)
		json_array_append_new(clusters, answer_cluster_json(answer, &answer->clusters[i]));
	return json_pack("{so so so so ss sb so so so so so}", "kind", fit_text_json(job->kind), "namespace",
	                 fit_text_json(job->namespace), "name", fit_text_json(job->name), "wanted",
	                 job->unknown ? json_null() : json_integer(answer->wanted), "verdict",
	                 answer_verdict_name(answer_verdict(answer)), "whole", job->whole, "topologyKey",
	                 fit_text_json(job->topology_key), "roles", roles, "doubts",
	                 fit_strings_json(&job->doubts), "notes", fit_strings_json(&job->notes), "clusters",
	                 clusters);
}
