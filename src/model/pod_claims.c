#include "model/pod_claims.h"

#include "model/field.h"

int pod_claims_parse(struct arena *arena, struct jv spec, struct pod_claims *ret, struct err *err)
{
	struct jv list;

	(void)arena;
	if (field_objects(spec, "resourceClaims", &list, err) < 0)
		return -EINVAL;
	ret->any = jv_len(list) > 0;
	return 0;
}
