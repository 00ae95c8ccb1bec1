/* What one replica asks of DRA: the requests of all its claims that are yet to be allocated. */
#pragma once

#include "capacity/devices/records.h"

enum {
	/* For one pod. Sets of each of these are masks of bits. */
	CHOICES_MAX = 64,
	CONSTRAINTS_MAX = 64,
	DEMAND_CLAIMS_MAX = 16,
};

#define BIT(index) (UINT64_C(1) << (index))
/* Sets `index`, a new variable, to each bit of the mask. */
#define BIT_EACH(index, mask)                                                                                \
	for (uint64_t index##_rest = (mask), index;                                                          \
	     index##_rest && (index = (uint64_t)__builtin_ctzll(index##_rest), true);                        \
	     index##_rest &= index##_rest - 1)

/*
 * The minor versions of Kubernetes from which the scheduler behaves as it is counted here. Before them it
 * does something else in a few cases, which are upper bounds unless a kubelet shows that the cluster is new
 * enough.
 */
enum {
	SINCE_WHOLE_POOLS = 35,       /* it leaves out pools that are incomplete or invalid */
	SINCE_SHARES_CHECKED = 35,    /* it checks capacity on the device that it picks, not on a neighbour */
	SINCE_EXTENDED_AT_PEAK = 35,  /* extended resources are counted, and charged to quotas, as today */
	SINCE_DISTINCT_REQUESTS = 35, /* distinctAttribute works between requests */
	SINCE_EXTENDED_BY_DEFAULT = 36,
	SINCE_FIXED_ORDER = 36,       /* it tries slices by name, and no device twice for one request */
	SINCE_ALL_IN_LIST = 36,       /* allocationMode: All works in any place of firstAvailable */
	SINCE_COUNTERS_RETURNED = 37, /* a device that it tries and drops gives its counters back */
	SINCE_DISTINCT_DEVICES = 37,  /* distinctAttribute works within a request */
	SINCE_FINE_SHARES = 37,       /* steps of capacity may be fractions, and All ignores others' shares */
	SINCE_RULES_NEED_SELECTOR = 37,
};

/* One way to satisfy a request: what it asks `exactly`, or one entry of its firstAvailable. */
struct choice {
	const char *name; /* request, or request/entry */
	const char *class_name;
	const struct device_class *class;
	struct strings selectors;
	int64_t count;
	bool all, admin;
	struct tolerations tolerations;
	struct portions capacity;
	uint64_t constraints;
	size_t request;
	const char *doubt; /* why the scheduler may treat it otherwise, or NULL */
};

struct request {
	size_t first_choice, choice_count;
	size_t claim;
	/* For an extended resource: the nodes on which a device plugin serves it instead, if there are any.
	 */
	const uint8_t *plugins;
	const char *resource;
};

struct constraint {
	const char *attribute;
	bool distinct;
};

struct demand_claim {
	const struct stored *shared; /* NULL if each replica gets its own */
	const char *doubt;
};

struct demand {
	struct demand_claim *claims;
	struct request *requests;
	struct choice *choices;
	struct constraint *constraints;
	size_t claim_count, request_count, choice_count, constraint_count;

	const struct stored **named; /* every claim that the replicas share, allocated or not */
	size_t named_count;
	int version;           /* a minor version that the scheduler has at least */
	const char *refusal;   /* why no replica can be scheduled, or NULL */
	struct strings doubts; /* sentences, each of which makes a count an upper bound */
	bool lacks[KIND_COUNT], lacks_some;
	bool uncountable; /* the requests cannot be relied on */
};

static inline uint64_t choices_of(const struct request *request)
{
	return (UINT64_MAX >> (CHOICES_MAX - request->choice_count)) << request->first_choice;
}

static inline bool is_shared(const struct demand *demand, const struct request *request)
{
	return demand->claims[request->claim].shared;
}

static inline bool is_served_by_plugin(const struct request *request, size_t slot)
{
	return request->plugins && request->plugins[slot];
}

/* requests.c */

/* Adds a claim, given its spec.devices. */
int demand_parse_claim(struct arena *arena, struct jv devices, struct demand *demand, struct err *err);

/* demand.c */

/* False if the pod needs nothing of DRA. `requests` are its total requests of resources. */
bool demand_gather(struct arena *arena, const struct cluster *cluster, const struct workload *pod,
                   const struct resources *requests, struct demand *ret);
void demand_doubt(struct arena *arena, struct demand *demand, const char *sentence);
/* Whether a missing object of one of DRA's kinds really does not exist. If not, notes why. */
bool demand_knows(struct arena *arena, struct demand *demand, const struct cluster *cluster,
                  enum cluster_kind kind);

/* extended.c */

#define IMPLICIT_PREFIX "deviceclass.resource.kubernetes.io/"

/* The DeviceClass that backs an extended resource, or NULL. */
const struct stored *class_backing(const struct cluster *cluster, const char *resource);
/* Adds the claim that the scheduler makes for extended resources. */
void demand_add_extended(struct arena *arena, struct demand *demand, const struct cluster *cluster,
                         const struct workload *pod, const struct resources *requests);
