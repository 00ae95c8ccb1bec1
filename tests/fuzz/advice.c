/* What-if options, and every kind of advice about a snapshot's pods. */
#include "advice/advice.h"

#include "advice/preemption.h"
#include "advice/what_if.h"
#include "advice/why.h"
#include "capacity/recall.h"
#include "cluster/snapshot.h"
#include "fuzz.h"

enum {
	PODS_MAX = 8,
	NEW_NODES_MAX = 50,
};

static void ask_about(struct advice_sheet *sheet, const struct cluster *cluster, uint32_t pod)
{
	struct role role = { "role" };
	AUTO_WHY struct why why = { 0 };
	AUTO_FIT struct fit plain = { 0 }, preempting = { 0 };
	struct err err;

	if (recall_workload(cluster, pod, &role.pod, &err) < 0)
		return;
	why_explain("fuzz", cluster, NULL, role.pod.namespace, role.pod.name, &why);
	fit_count(cluster, &role.pod, &plain);
	json_object_clear(sheet->keys);
	preemption_count(sheet, cluster, &role.pod, &preempting);
	REQUIRE(preempting.replicas >= plain.certain);
	advice_for_job(sheet, cluster, &(struct job){ .roles = &role, .role_count = 1 });
	workload_free(&role.pod);
}

/* The values of --add-nodes and --drain, then a snapshot. */
FUZZ_TARGET(advice)
{
	AUTO_FREE char *add = str_dup(fuzz_part(&input));
	AUTO_FREE char *drain = str_dup(fuzz_part(&input));
	__attribute__((cleanup(advice_options_free))) struct advice_options options = { 0 };
	AUTO_CLUSTER struct cluster *cluster = cluster_new(), *changed = NULL;
	AUTO_ARENA struct arena arena = { 0 };
	json_auto_t *keys = json_object();
	struct advice_sheet sheet = { &arena, keys, &(struct strings){ 0 } };
	FILE *in = fuzz_stream(input);
	struct err err;

	int rc = snapshot_read_stream(in, "fuzz", cluster, NULL, &err);
	fclose(in);
	advice_parse_add_nodes(add, &options, &err);
	advice_parse_drain(drain, &options, &err);
	if (rc < 0 || cluster_incomplete(cluster, KIND_NODE))
		return;
	for (size_t i = 0; i < options.change_count; i++)
		options.changes[i].count = MIN(options.changes[i].count, NEW_NODES_MAX);
	what_if_apply(&sheet, "fuzz", cluster, &options, &(struct what_if_matches){ 0 }, &changed, &err);
	advice_for_cluster(&sheet, changed ?: cluster, true);
	INTERN_EACH (pod, &cluster->pods)
		if (pod <= PODS_MAX)
			ask_about(&sheet, cluster, pod);
}
