/*
 * What a pod that may preempt sees of a cluster: the pods of lower priority on each node, and what taking
 * each away would mend. kube-scheduler tries this on a copy of every node. Here it is sums, so the cluster is
 * only read.
 */
#pragma once

#include "advice/survey.h"

/* A pod of lower priority. */
struct resident {
	const int64_t *frees; /* of each need */
	uint32_t pod, group;
	int32_t priority;
	uint32_t started_s; /* UINT32_MAX if it has not started */
	uint8_t marks;      /* of the findings about volumes that stand until it is gone */
	bool gone;
	bool violating, victim; /* in the latest trial of its node */
};

/* A filter that counts pods in a domain, some of which are residents. */
struct tally {
	enum {
		TALLY_APART,  /* there must be none: anti-affinity either way, a host port, a volume */
		TALLY_NEAR,   /* there must be one: pod affinity */
		TALLY_SPREAD, /* there must be few */
	} kind;
	const uint8_t *groups; /* the pods that count; or NULL, and then those with the mark do */
	uint8_t mark;
	const uint32_t *domains; /* for each slot; 0 for none */
	int32_t *pods;           /* in each domain */
	struct rule *rule;       /* of a spread, which has the last two as well */
	int64_t min_domains;
	const struct finding *finding; /* of the other kinds */
	int32_t lifted;                /* scratch: how many of them a trial has taken off its node */
};

struct scene {
	struct query query;
	const struct workload *workload;
	int32_t priority;
	const char *unable; /* why the pod preempts nothing; NULL if it may */

	/* As the survey found them. Counting replaces the query's. */
	const struct need *needs;
	size_t need_count;

	uint8_t *open; /* the nodes that pass every filter which preemption cannot mend */
	/* Those of slot s are residents[first[s]] to residents[first[s + 1] - 1]. */
	struct resident *residents;
	uint32_t *first;
	uint8_t *sorted;         /* for each slot */
	uint32_t most_residents; /* on one node */

	struct tally *tallies;
	size_t tally_count;
	bool self_affine;   /* the replicas match their own pod affinity */
	int64_t anchors;    /* the pods that match it, summed over its terms */
	struct rule *rules; /* copies of those that no resident counts in */
	size_t rule_count;
	/* For each finding: residents count in it, but it is no tally. The count ignores it, and victims
	 * never mend it. */
	uint8_t *loose;
	bool forgets_ports; /* the count has allowed for nodes that victims_simulate() passes over */
};

void scene_begin(struct scene *scene, const struct cluster *cluster, const struct workload *workload);
/* Much quicker: it has no residents. `open` is then what it would be with them, until scene_settle(). */
void scene_survey(struct scene *scene, const struct cluster *cluster, const struct workload *workload);
/* Makes a surveyed scene ready for victims_simulate(). */
void scene_settle(struct scene *scene);
/* Puts a node's residents in order, the most important first. */
void scene_sort(struct scene *scene, size_t slot);
void scene_free(struct scene *scene);
#define AUTO_SCENE __attribute__((cleanup(scene_free)))

#define RESIDENT_EACH(resident, scene, slot)                                                                 \
	for (struct resident *resident = (scene)->residents + (scene)->first[slot];                          \
	     resident < (scene)->residents + (scene)->first[(slot) + 1]; resident++)

static inline bool tally_counts(const struct tally *tally, const struct resident *resident)
{
	return tally->groups ? tally->groups[resident->group] : resident->marks & tally->mark;
}

/* Whether its affinity or a spread counts running pods. Taking pods away could then cost room as well. */
bool scene_counts_on_pods(const struct scene *scene);

/* scene_volumes.c */

/* Whether a finding is about the volumes of running pods. */
bool finding_counts_volumes(const struct query *query, const struct finding *finding);
/* Whether it says that a ReadWriteOncePod claim is in use. */
bool finding_is_exclusive_claim(const struct query *query, const struct finding *finding);
/* Sets what residents free of attach limits, and their marks. Returns the mark of each finding, or 0 if it
 * got none. */
uint8_t *scene_weigh_volumes(struct scene *scene);
/* How many pods with the mark each slot has. */
int32_t *scene_count_marked(struct scene *scene, uint8_t mark);
/* That of the pods which hold a disk or a ReadWriteOncePod claim. The others are for attach limits. */
#define MARK_CONFLICT 1

/* scene_count.c: the count with preemption. Call it before any victim is chosen, and once. */
void scene_count(struct scene *scene, struct fit *ret);
