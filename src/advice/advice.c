#include "advice/advice.h"

#include "advice/more_nodes.h"
#include "advice/moves.h"
#include "advice/shapes.h"
#include "advice/stranded.h"
#include "advice/survey.h"
#include "capacity/summary.h"

/* How much a role is to blame: one that lacks room by itself, then by its accelerators, then by its CPUs. */
struct weight {
	bool short_of_room;
	int64_t accelerators, mcpu;
};

static struct weight weigh(const struct cluster *cluster, const struct workload *pod)
{
	AUTO_QUERY struct query query;
	AUTO_FIT struct fit fit = { 0 };

	survey_begin(&query, cluster, pod);
	fit_count_only(cluster, pod, &fit);

	struct weight weight = { fit.replicas < pod->wanted,
		                 .mcpu = resources_amount(&query.requests, "cpu") };
	for (size_t i = 0; i < query.need_count; i++)
		if (query.needs[i].limit.reason == FIT_DEVICE ||
		    (query.needs[i].limit.reason == FIT_RESOURCE && is_accelerator(query.needs[i].name)))
			weight.accelerators = MAX(weight.accelerators, query.needs[i].amount);
	return weight;
}

static const struct role *main_role(const struct cluster *cluster, const struct job *job)
{
	const struct role *main = NULL;
	struct weight most = { 0 };

	for (const struct role *role = job->roles; role < job->roles + job->role_count; role++) {
		struct weight own = weigh(cluster, &role->pod);

		if (role->pod.wanted && (!main || (COMPARE(own.short_of_room, most.short_of_room) ?: COMPARE(own.accelerators, most.accelerators) ?: COMPARE(own.mcpu, most.mcpu)) > 0)) {
			main = role;
			most = own;
		}
	}
	return main;
}

void advice_for_job(struct advice_sheet *sheet, const struct cluster *cluster, const struct job *job)
{
	const struct role *main = job->role_count ? main_role(cluster, job) : NULL;

	if (!main)
		return;
	more_nodes_advise(sheet, cluster, job, main);
	if (job->role_count > 1)
		sheet_line(sheet, "For its role %s:", main->name);
	json_object_set_new(sheet->keys, "advisedRole",
	                    fit_text_json(job->role_count > 1 ? main->name : NULL));
	stranded_for_workload(sheet, cluster, &main->pod);
	moves_for_workload(sheet, cluster, &main->pod);
}

void advice_for_cluster(struct advice_sheet *sheet, const struct cluster *cluster, bool moves)
{
	const size_t lines = sheet->lines->count;

	if (stranded_in_cluster(sheet, cluster) == 0 && !moves) {
		json_object_del(sheet->keys, "accelerators");
		sheet->lines->count = lines;
	}
	if (moves)
		moves_in_cluster(sheet, cluster);
}

json_t *advice_model_json(const char *name, const struct cluster *cluster, const char *why,
                          const struct grades *grades, bool moves)
{
	AUTO_ARENA struct arena arena = { 0 };
	json_t *report = summary_report_json(name, cluster, why, grades);

	if (json_object_get(report, "error"))
		return report;
	advice_for_cluster(&(struct advice_sheet){ &arena, report, &(struct strings){ 0 } }, cluster, moves);

	return report;
}
