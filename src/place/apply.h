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

/* One object in one cluster. */
struct step {
	const struct source *source;
	const struct manifest_object *object;
	const char *namespace;          /* NULL for a kind that has none */
	const struct plan_share *share; /* NULL unless it is a workload */
	enum step_result result;
	char *error;

	/* The rest is private. */
	struct locator *locator;
	json_t *body;
	json_t *before; /* what the dry run found in the cluster */
	bool is_new;
};

struct apply {
	VEC(struct step) steps;
	bool force_conflicts; /* take over fields that another manager has set */

	struct locator *locators;
	size_t locator_count;
};

/* Refuses what could be planned but never applied. */
int apply_check(const struct manifest *manifest, struct err *err);

/*
 * Lists the steps. Every cluster that has or gets a workload also gets the manifest's other objects, in
 * `namespace` if they name none. Growth comes before shrinking, so that a failure never leaves too few
 * replicas.
 */
void apply_prepare(struct apply *apply, const struct plan *plan, const struct manifest *manifest,
                   const char *namespace);

/* Changes nothing. Returns how many steps failed. */
size_t apply_rehearse(struct apply *apply);

/* False if the step failed or its outcome is unknown. */
bool apply_step(const struct apply *apply, struct step *step);

const char *step_result_name(enum step_result result);

void apply_free(struct apply *apply);
#define AUTO_APPLY __attribute__((cleanup(apply_free)))
