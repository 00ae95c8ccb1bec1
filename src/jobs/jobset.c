/* JobSet: each replicated job is a role, of its replicas times the pods that one Job runs at once. */
#include "base/mem.h"
#include "jobs/operators.h"
#include "jobs/stages.h"
#include "jobs/topology.h"

#define LABEL "jobset.sigs.k8s.io/"
#define ALPHA "alpha." LABEL

/* A replicated job runs in the stages from `first` up to, but not including, `end`. */
struct span {
	const char *name;
	size_t first, end;
};

/* The webhook keeps apart only jobs of one priority, whose value the cluster knows. */
static const char *priority_label(struct draft *draft)
{
	struct reading *reading = draft->source.reading;
	struct priority priority = { 0 };

	reading->job->per_cluster = true;
	if (reading->cluster)
		cluster_priority(reading->cluster, at_text(draft->source, "spec.priorityClassName"),
		                 &priority);
	return reading_text(reading, "%lld", (long long)priority.value);
}

static void keep_exclusive(struct draft *draft, struct field object, const char *key)
{
	const char *priority = priority_label(draft);

	draft->grouping = (struct grouping){ key, draft->slice_size, .exclusive = true };
	draft_label(draft, LABEL "priority", priority);

	json_t *term = topology_avoid_others(draft, LABEL "job-key", LABEL "jobset-name", name_label(object));
	json_object_set_new(term, "namespaceSelector", json_object());
	edit_text(edit_mapping(term, "labelSelector.matchLabels"), LABEL "priority", priority);
}

/* With this strategy, someone has labelled and tainted nodes for each Job. */
static void use_own_nodes(struct draft *draft, struct field object, int64_t replicas)
{
	struct reading *reading = object.reading;
	json_t *spec = draft_spec(draft);

	json_array_append_new(edit_list(spec, "tolerations"),
	                      json_pack("{ss ss ss}", "key", ALPHA "no-schedule", "operator", "Exists",
	                                "effect", "NoSchedule"));
	if (replicas == 1)
		edit_text(edit_mapping(spec, "nodeSelector"), ALPHA "namespaced-job",
		          reading_text(reading, "%s_%s-%s-0", reading->job->namespace, reading->job->name,
		                       draft->name));
	else
		reading_doubt(reading, "Each Job of %.100s selects nodes of its own, which are not checked.",
		              draft->name);
}

static struct draft read_replicated(struct field object, struct field replicated)
{
	struct field job = at(replicated, "template");
	struct draft draft = draft_of(at_text(replicated, "name") ?: "", at(job, "spec.template"));
	const char *exclusive = at_annotation(job, ALPHA "exclusive-topology");
	struct field annotated = exclusive ? job : object;

	if (!*draft.name)
		at_fail(at(replicated, "name"), "missing");
	refuse_strays(at(job, "spec"));
	draft_count(&draft, replicated, "replicas", 1);
	int64_t replicas = draft.count;
	draft.slice_size =
		MIN(at_count(job, "spec.parallelism", 1), at_count(job, "spec.completions", INT32_MAX));
	draft.count *= draft.slice_size;
	reading_makes(object.reading, "jobs.batch", replicas);

	draft_job_labels(&draft, !at_is(job, "spec.completionMode", "NonIndexed"));
	draft_owner(&draft, LABEL "jobset-name", object);
	draft_label(&draft, LABEL "jobset-uid", LABEL_PER_REVISION);
	draft_label(&draft, LABEL "replicatedjob-name", draft.name);
	draft_label_number(&draft, LABEL "replicatedjob-replicas", replicas);
	draft_label(&draft, LABEL "group-name", at_text(replicated, "groupName") ?: "default");
	draft_label(&draft, LABEL "job-index", replicas == 1 ? "0" : LABEL_PER_POD);
	draft_label(&draft, LABEL "job-global-index", LABEL_PER_POD);
	draft_label(&draft, LABEL "job-key", LABEL_PER_POD);
	if (replicas > 1) {
		draft_label(&draft, "job-name", LABEL_PER_POD);
		draft_label(&draft, "batch.kubernetes.io/job-name", LABEL_PER_POD);
	} else if (at_text(object, "metadata.name")) {
		const char *name = reading_text(object.reading, "%s-%s-0", name_label(object), draft.name);

		draft_label(&draft, "job-name", name);
		draft_label(&draft, "batch.kubernetes.io/job-name", name);
	}

	exclusive = at_annotation(annotated, ALPHA "exclusive-topology");
	if (exclusive && at_annotation(annotated, ALPHA "node-selector"))
		use_own_nodes(&draft, object, replicas);
	else if (exclusive)
		keep_exclusive(&draft, object, exclusive);
	return draft;
}

/* A replicated job may depend only on those before it. One that waits for another to complete takes its
 * place. */
static void order(struct field replicated, struct span *spans, size_t index)
{
	bool awaited[JOB_MAX_ROLES] = { 0 };
	struct field dependency;

	AT_EACH (dependency, at(replicated, "dependsOn")) {
		size_t other = 0;

		while (other < index && !at_is(dependency, "name", spans[other].name))
			other++;
		if (other == index) {
			at_fail(at(dependency, "name"), "no replicated job before this one has that name");
			return;
		}
		awaited[other] = at_is(dependency, "status", "Complete");
		spans[index].first = MAX(spans[index].first, spans[other].first + awaited[other]);
	}
	for (size_t other = 0; other < index; other++)
		if (awaited[other])
			spans[other].end = MIN(spans[other].end, spans[index].first);
}

static void doubt_own_claims(struct field object)
{
	struct field policy, claim;

	AT_EACH (policy, at(object, "spec.volumeClaimPolicies"))
		AT_EACH (claim, at(policy, "templates"))
			reading_doubt(object.reading, OWN_CLAIM_DOUBT, at_text(claim, "metadata.name") ?: "");
}

void jobset_read(struct field object)
{
	struct reading *reading = object.reading;
	struct field all = at(object, "spec.replicatedJobs"), replicated;
	struct draft drafts[JOB_MAX_ROLES];
	struct span spans[JOB_MAX_ROLES];
	struct timeline timeline = { 0 };
	size_t count = 0, last = 0;

	if (jv_len(all.value) > JOB_MAX_ROLES) {
		reading_give_up(reading, "It has more than %d roles.", JOB_MAX_ROLES);
		return;
	}
	AT_EACH (replicated, all) {
		drafts[count] = read_replicated(object, replicated);
		drafts[count].is_only_role = jv_len(all.value) == 1;
		spans[count] = (struct span){ drafts[count].name, 0, SIZE_MAX };
		order(replicated, spans, count);
		last = MAX(last, spans[count].first);
		count++;
	}
	if (!count)
		at_fail(all, "missing");
	if (!at_has(object, "spec.network.enableDNSHostnames") ||
	    at_true(object, "spec.network.enableDNSHostnames"))
		reading_makes(reading, "services", 1);
	doubt_own_claims(object);

	for (size_t i = 0; i < count; i++) {
		if (!last)
			draft_finish(&drafts[i]);
		for (size_t stage = spans[i].first; last && stage <= last && stage < spans[i].end; stage++)
			timeline_at(reading, &timeline, stage)->pods[i] = drafts[i].count;
	}
	stages_finish(reading, drafts, count, &timeline);
}
