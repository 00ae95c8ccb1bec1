/* Carries a plan out by server-side apply: a dry run of every step first, then the steps in order. */
#pragma once

#include "place/locate.h"
#include "place/plan.h"

enum step_result {
	STEP_NOT_APPLIED,
	STEP_CREATED,
	STEP_CONFIGURED,
	STEP_UNCHANGED,
	STEP_FAILED,  /* the server refused it, so it changed nothing */
	STEP_UNKNOWN, /* it was sent and no clear answer came: it may stand or not */
};

/* How far a workload's pods have got. See await.h. */
struct arrival {
	enum {
		ARRIVAL_UNWATCHED,
		ARRIVAL_DONE,
		ARRIVAL_PENDING,
		ARRIVAL_REFUSED, /* the API server does not let its controller create pods */
		ARRIVAL_UNSEEN,  /* its pods cannot be looked at */
	} state;
	int64_t bound;
	char *cause; /* unless it is done */
};

/* One object in one cluster. */
struct step {
	struct source *source;
	const struct manifest_object *object;
	const char *namespace; /* NULL for a kind that has none */
	const char
		*name; /* the one that the server gave, once it has created an object with a generateName */
	/* NULL unless it is a workload whose pods are known, or a member of a gang. */
	const struct plan_item *item;
	const struct holding *holding;
	const struct plan_share *share;
	int32_t held, replicas; /* of this object, before and after */
	enum step_result result;
	char *error;
	char *unchecked; /* why its pods could not be tried beforehand, or NULL */
	struct arrival arrival;

	/* The rest is for the files of this directory. */
	struct locator *locator;
	json_t *body;
	json_t *before, *after; /* what the dry run found in the cluster, and what stands now */
	json_t *latest;         /* the object as it was last seen while waiting */
	bool is_new, changes;   /* by the dry run; what is new changes too */
	bool starts_pods;       /* it is a workload, a member of a gang, or of an unknown kind */
	struct buf warnings;    /* of the dry run */
};

struct apply {
	VEC(struct step) steps;
	bool force_conflicts; /* take over fields that another manager has set */
	bool frees_room;      /* it scales down or replaces pods */
};

/* Refuses what could be planned but never applied. */
int apply_check(const struct manifest *manifest, struct err *err);

/*
 * Lists the steps. Every cluster that has or gets a workload also gets the manifest's other objects, in
 * `namespace` if they name none. Growth comes before shrinking, so that a failure never leaves too few
 * replicas.
 */
void apply_prepare(struct apply *apply, const struct plan *plan, const char *namespace);

/* Changes nothing. Returns how many steps failed. */
size_t apply_rehearse(struct apply *apply);

void step_fail(struct step *step, enum step_result result, const struct err *err);
bool step_stands(const struct step *step);

/* False if the step failed or its outcome is unknown. */
bool apply_step(const struct apply *apply, struct step *step);

const char *step_result_name(enum step_result result);

void apply_free(struct apply *apply);
#define AUTO_APPLY __attribute__((cleanup(apply_free)))
