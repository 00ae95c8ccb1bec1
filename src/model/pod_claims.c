#include "model/pod_claims.h"

#include "model/field.h"

enum {
	CLAIMS_MAX = 256
};

static int parse_claim(struct arena *arena, struct jv object, struct pod_claim *ret, struct err *err)
{
	const char *claim, *template;

	if (jv_present(jv_get(object, "source")))
		return err_set(err, EINVAL,
		               "source: gone since Kubernetes 1.31; move its field up beside name");
	if (field_text(arena, object, "resourceClaimName", &claim, err) < 0 ||
	    field_text(arena, object, "resourceClaimTemplateName", &template, err) < 0)
		return -EINVAL;
	if (!*claim == !*template)
		return err_set(err, EINVAL, ": needs one of resourceClaimName and resourceClaimTemplateName");
	*ret = (struct pod_claim){ *claim ? claim : template, !*claim };
	return 0;
}

int pod_claims_parse(struct arena *arena, struct jv spec, struct pod_claims *ret, struct err *err)
{
	struct jv list, item;

	*ret = (struct pod_claims){ 0 };
	if (field_objects(spec, "resourceClaims", &list, err) < 0)
		return -EINVAL;
	if (jv_len(list) > CLAIMS_MAX)
		return err_set(err, EINVAL, "resourceClaims: more than %d", CLAIMS_MAX);
	JV_EACH (item, list)
		if (parse_claim(arena, item, ARENA_PUSH(arena, ret->items, ret->count), err) < 0)
			return field_within(err, "resourceClaims[%zu]", ret->count - 1);
	return 0;
}
