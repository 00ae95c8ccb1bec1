/* What the claims that are made for a replica take of a ResourceQuota. */
#include "capacity/devices/demand.h"
#include "capacity/devices/devices.h"

#define CLAIM_COUNT_KEY "count/resourceclaims.resource.k8s.io"
#define CLASS_KEY_SUFFIX ".deviceclass.resource.k8s.io/devices"

/* Each request is charged the most that it could come to. */
static int64_t devices_of_class(const struct demand *demand, const struct request *request, struct str class)
{
	int64_t most = 0;

	for (size_t i = 0; i < request->choice_count; i++) {
		const struct choice *choice = &demand->choices[request->first_choice + i];

		if (str_is(class, choice->class_name))
			most = MAX(most, choice->all ? CLAIM_DEVICES_MAX : choice->count);
	}
	return most;
}

milli_t devices_quota_charge(struct query *query, const char *key)
{
	struct str name = str_of(key);
	bool counts_claims = str_is(name, CLAIM_COUNT_KEY);
	const struct stored *backing =
		str_skip(&name, "requests.") ? class_backing(query->cluster, name.at) : NULL;
	struct demand demand;
	int64_t charge = 0;

	if (!(counts_claims || backing || str_chop(&name, CLASS_KEY_SUFFIX)) ||
	    !demand_gather(&query->arena, query->cluster, &query->pod, &query->requests, &demand))
		return 0;

	bool by_plugin = false, by_scheduler = false;
	for (const struct request *request = demand.requests;
	     request && request < demand.requests + demand.request_count; request++) {
		int64_t devices = counts_claims ? 1
		                                : devices_of_class(&demand, request,
		                                                   backing ? str_of(backing->name) : name);

		/* The pod itself is charged for an extended resource by that name. */
		if (!devices || is_shared(&demand, request) ||
		    (backing && !str_starts(name, IMPLICIT_PREFIX) && str_is(name, request->resource ?: "")))
			continue;
		by_plugin |= request->plugins != NULL;
		by_scheduler |= request->resource && !request->plugins;
		charge += request->plugins ? 0 : devices;
	}
	if (counts_claims) {
		charge = by_scheduler;
		for (size_t i = 0; i < query->pod.claims.count; i++)
			charge += query->pod.claims.items[i].from_template;
	}
	if (backing && demand.version < SINCE_EXTENDED_AT_PEAK && charge) {
		query_leave_out(
			query, UNCOUNTED_CLAIMS,
			"Only from Kubernetes 1.35 are claims charged to a quota on an extended resource.");
		return 0;
	}
	if (by_plugin)
		query_leave_out(query, UNCOUNTED_CLAIMS,
		                "A quota on devices is charged only on nodes that have no device plugin.");
	return (milli_t)charge * 1000;
}
