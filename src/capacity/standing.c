#include "capacity/standing.h"

int standing_parse_budget(enum cluster_kind kind, struct jv object, struct stored *into, struct err *err)
{
	(void)kind, (void)object, (void)into, (void)err;
	return 0;
}

void standing_pack_pod(struct buf *facet, struct jv pod)
{
	(void)facet, (void)pod;
}

void standing_pack_reserved(struct buf *facet, const struct query *query)
{
	(void)facet, (void)query;
}
