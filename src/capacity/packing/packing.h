/* Whether all the pods of a job have room at once in one cluster, and on which nodes. */
#pragma once

#include "capacity/fit.h"
#include "model/job.h"

/* What an answer about a whole job leaves out, beside what its roles' counts do. */
#define UNCOUNTED_DOUBTS "job-doubts"
#define UNCOUNTED_SEARCH "packing-search"

/* From worst to best. */
enum verdict {
	VERDICT_NO,
	VERDICT_UNDETERMINED,
	VERDICT_YES,
};

struct placed {
	const char *node;
	uint32_t slot;
	int32_t pods;
};

/* The nodes of one role, by name. */
struct placement {
	struct placed *items;
	size_t count;
};

/* Owns its strings, so it outlives the cluster and the job. */
struct packing {
	struct arena arena;
	enum verdict verdict;
	/* One for each role; NULL if no packing was found. One that was found is still undetermined if
	 * something is uncounted. */
	struct placement *roles;
	const char *domain; /* the value of the job's topology key that they share; or NULL */
	const char *proof;  /* of a no: "role", "quota", "search" and so on; docs/packing.md lists them */
	const char *why;    /* a sentence, unless the verdict is yes */
	struct strings uncounted, uncounted_details; /* empty unless it is undetermined */
};

/* Whether the job, or one of its roles, has a topology key. */
bool packing_has_topology(const struct job *job);

/* Every role counts, whether or not the job is `whole`. */
void packing_find(const struct cluster *cluster, const struct job *job, struct packing *ret);
void packing_free(struct packing *packing);
#define AUTO_PACKING __attribute__((cleanup(packing_free)))

/* Binds the pods of a packing that was found, as fit_reserve does, in that cluster or a copy of it. */
void packing_reserve(struct cluster *cluster, const struct job *job, const struct packing *packing);
