/* Which cluster gets how many replicas of each workload. */
#pragma once

#include "answer/answer.h"
#include "capacity/divide.h"
#include "cluster/source.h"
#include "place/locate.h"
#include "place/replicas.h"

/* Bound pods, by their ids in the cluster. */
struct pod_ids {
	uint32_t *ids;
	size_t count;
	bool on_one_node;
};

/* What one cluster has of one workload. It is found out before deciding: see existing.h and sightings.h. */
struct holding {
	json_t *live; /* the cluster's copy of the workload, if it has one */
	/* Where a snapshot lacks that, a pod of the workload that was made from another template. */
	json_t *outdated_pod;
	char *lookup_error; /* why nothing is known */
	bool lacks_kind;    /* the cluster does not serve the kind, and the file does not define it */

	/* See held_read. */
	struct arena arena;
	const struct job *job;  /* as it would run here */
	struct job old;         /* what the cluster runs now; it has no roles if that is not known */
	struct pod_ids bound;   /* its pods that have nodes */
	bool finds_pods;        /* else no label or name tells them from others */
	bool revised;           /* its pods are to be replaced */
	struct job per_cluster; /* `job` may point here */
};

/* One workload in one cluster, as decided. */
struct plan_share {
	struct arena arena;
	struct answer answer; /* the room beyond what is held here, and beyond what other workloads take */
	int32_t existing;
	int64_t stuck;           /* of those held, how many have neither a node nor room */
	struct portion assigned; /* what is held included */
	bool chosen;             /* the workload is applied here */

	/* While deciding. */
	struct job job;       /* a copy of the holding's, whose roles may be changed */
	struct pod_ids bound; /* the holding's, less those that are taken as gone */
	int64_t waiting;      /* those that were created, and have none */
	int64_t unbound;      /* held replicas without a node, created or not */
	int64_t reserved;     /* replicas for which room has been taken */
	bool replaces;        /* its bound pods are to be replaced */
};

struct plan_item {
	const struct manifest_job *workload;
	/* Its pods are packed into one cluster, and it is applied as written. Else its replicas are counted.
	 */
	bool packed;
	bool follows;              /* its pods are not known, and it goes wherever the workloads go */
	struct holding *holdings;  /* one for each source */
	struct plan_share *shares; /* likewise */

	int64_t wanted;
	enum verdict verdict;
	bool divided; /* else there is no plan, and every cluster keeps what it holds */
	bool crowded; /* it lacks room, which it might have had if other workloads went elsewhere */
	char *why;    /* for any verdict but VERDICT_YES */
};

struct plan {
	const struct sources *sources;
	const struct manifest *manifest;
	const struct answer_options *options;
	struct locator *locators; /* one for each source */

	struct plan_item *items; /* in file order */
	size_t count;
	struct plan_item **order; /* in which they take their room, and are applied */
	enum verdict verdict;     /* the worst of its items' */
	bool divided;             /* all of them are */
};

void plan_init(struct plan *plan, const struct manifest *manifest, const struct manifest_job *workloads,
               size_t count, const struct sources *sources, const struct answer_options *options);
/* Forgets what was decided. */
void plan_reset(struct plan *plan);

/* The worst verdict stands, with the first reason given for it. */
void plan_rule(struct plan_item *item, enum verdict verdict, const char *format, ...)
	__attribute__((format(printf, 3, 4)));

/* For a share that needs room for so many pods: an upper bound cannot say yes. */
void plan_rule_if_inexact(struct plan_item *item, const struct plan_share *share, const char *cluster_name,
                          int64_t pods);

static inline struct fit *share_fit(const struct plan_share *share)
{
	return &share->answer.clusters->fit;
}

/* Whether it is known what the cluster holds of the workload. */
bool holding_is_known(const struct plan *plan, const struct plan_item *item, size_t source);

void plan_free(struct plan *plan);
#define AUTO_PLAN __attribute__((cleanup(plan_free)))
