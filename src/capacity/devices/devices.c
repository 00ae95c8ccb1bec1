#include "capacity/devices/devices.h"

int devices_parse_object(enum cluster_kind kind, struct jv object, struct stored *into, struct err *err)
{
	(void)kind, (void)object, (void)into, (void)err;
	return 0;
}

void devices_pack_pod(struct buf *facet, const char *namespace, struct jv pod)
{
	(void)facet, (void)namespace, (void)pod;
}

void limit_by_devices(struct query *query)
{
	if (query->pod.claims.any)
		query_leave_out(query, UNCOUNTED_CLAIMS, NULL);
}

void devices_reserve(struct cluster *cluster, struct query *query, const int32_t *counts, struct buf *facet)
{
	(void)cluster, (void)query, (void)counts, (void)facet;
}

const int64_t *devices_stand_in(struct query *query, const char *resource, const int64_t *free)
{
	(void)query, (void)resource;
	return free;
}

milli_t devices_quota_charge(struct query *query, const char *key)
{
	(void)query, (void)key;
	return 0;
}

bool devices_confirm(struct query *const *queries, const int32_t *const *counts, size_t roles)
{
	(void)counts;
	for (size_t i = 0; i < roles; i++)
		if (queries[i]->pod.claims.any)
			return false;
	return true;
}

void devices_release(struct cluster *cluster, uint32_t pod)
{
	(void)cluster, (void)pod;
}

size_t devices_tally(struct arena *arena, const struct cluster *cluster, struct device_tally **ret)
{
	(void)arena, (void)cluster;
	*ret = NULL;
	return 0;
}
