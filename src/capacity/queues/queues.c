#include "capacity/queues/queues.h"

int queues_parse_object(enum cluster_kind kind, struct jv object, struct stored *into, struct err *err)
{
	(void)kind, (void)object, (void)into, (void)err;
	return 0;
}
