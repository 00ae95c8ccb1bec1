/* LeaderWorkerSet: `replicas` groups, each of one leader and `size` - 1 workers. */
#include "jobs/operators.h"
#include "jobs/topology.h"

#define LABEL "leaderworkerset.sigs.k8s.io/"

static void finish(struct field object, const char *name, const char *template, int64_t each)
{
	struct field group = at(object, "spec.leaderWorkerTemplate");
	struct draft draft = draft_of(name, at(group, template));
	const char *exclusive = at_annotation(object, LABEL "exclusive-topology");

	draft_count(&draft, object, "spec.replicas", 1);
	draft_owner(&draft, LABEL "name", object);
	draft_label(&draft, LABEL "worker-index", strcmp(name, "leader") == 0 ? "0" : LABEL_PER_POD);
	draft_label(&draft, LABEL "group-index", draft.count == 1 ? "0" : LABEL_PER_POD);
	draft_label(&draft, LABEL "group-key", draft.count == 1 ? LABEL_PER_REVISION : LABEL_PER_POD);
	draft_label(&draft, LABEL "template-revision-hash", LABEL_PER_REVISION);
	draft_label(&draft, "controller-revision-hash", LABEL_PER_REVISION);
	draft_label(&draft, "statefulset.kubernetes.io/pod-name", LABEL_PER_POD);
	draft_label(&draft, "apps.kubernetes.io/pod-index", LABEL_PER_POD);
	draft.count *= each;
	draft.pod_set_size = each;
	if (jv_len(at(group, "volumeClaimTemplates").value))
		draft.claim_templates = at_copy_list(group, "volumeClaimTemplates");
	if (exclusive) {
		draft.grouping = (struct grouping){ exclusive, each, "group", .exclusive = true };
		topology_avoid_others(&draft, LABEL "group-key", LABEL "name", name_label(object));
	}
	draft_finish(&draft);
}

void leader_worker_read(struct field object)
{
	struct field group = at(object, "spec.leaderWorkerTemplate");
	int64_t size = at_count(group, "size", 1), replicas = at_count(object, "spec.replicas", 1);
	bool service_each = at_is(object, "spec.networkConfig.subdomainPolicy", "UniquePerReplica");

	refuse_strays(group);
	if (size == 0)
		at_fail(at(group, "size"), "a group has at least its leader");
	finish(object, "leader", at_has(group, "leaderTemplate") ? "leaderTemplate" : "workerTemplate", 1);
	if (size > 1)
		finish(object, "worker", "workerTemplate", size - 1);
	if (at_has(group, "subGroupPolicy") && at_annotation(object, LABEL "subgroup-exclusive-topology"))
		reading_doubt(object.reading,
		              "Each subgroup wants a domain of its own, which is not checked.");
	reading_makes(object.reading, "statefulsets.apps", 1 + (size > 1 ? replicas : 0));
	reading_makes(object.reading, "services", service_each ? replicas : 1);
}
