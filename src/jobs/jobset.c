/* JobSet: each replicated job is a role, of its replicas times the pods that one Job runs at once. */
#include "base/mem.h"
#include "jobs/operators.h"

#define EXCLUSIVE "alpha.jobset.sigs.k8s.io/exclusive-topology"

void jobset_read(struct field object)
{
	struct field replicated;

	AT_EACH(replicated, at(object, "spec.replicatedJobs"))
	{
		struct field job = at(replicated, "template");
		struct draft draft = draft_of(at_text(replicated, "name"), at(job, "spec.template"));

		draft_count(&draft, at(replicated, "replicas"), 1);
		draft.group_size = MIN(at_count(job, "spec.parallelism", 1),
		                       at_count(job, "spec.completions", INT32_MAX));
		draft.count *= draft.group_size;
		draft.topology_key = at_annotation(job, EXCLUSIVE) ?: at_annotation(object, EXCLUSIVE);
		draft.exclusive = draft.topology_key;
		draft_label(&draft, "jobset.sigs.k8s.io/jobset-name", name_label(object));
		draft_label(&draft, "jobset.sigs.k8s.io/replicatedjob-name", draft.name);
		draft_finish(&draft);
	}
}
