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
