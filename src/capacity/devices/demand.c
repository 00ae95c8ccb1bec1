/* Looks up a pod's claims, templates and classes, as the scheduler does before it looks at any node. */
#include "capacity/devices/demand.h"

#include "capacity/policies.h"

#define ADMIN_LABEL "resource.kubernetes.io/admin-access"

enum {
	DOUBTS_MAX = 4
};

void demand_doubt(struct arena *arena, struct demand *demand, const char *sentence)
{
	struct strings *doubts = &demand->doubts;

	if (sentence && doubts->count < DOUBTS_MAX && !strings_contain(doubts, sentence))
		*ARENA_PUSH(arena, doubts->items, doubts->count) = sentence;
}

/* A snapshot that has slices is taken to have the other kinds too. */
bool demand_knows(struct arena *arena, struct demand *demand, const struct cluster *cluster,
                  enum cluster_kind kind)
{
	if (cluster_incomplete(cluster, kind)) {
		demand->lacks[kind] = demand->lacks_some = true;
		return false;
	}
	if (store_listed(cluster, kind) || cluster_has_seen(cluster, KIND_RESOURCE_SLICE))
		return true;
	demand_doubt(arena, demand,
	             "The snapshot has no ResourceSlices, so it may have left DRA's objects out.");
	return false;
}

static const struct stored *look_up(struct arena *arena, struct demand *demand, const struct cluster *cluster,
                                    enum cluster_kind kind, const char *namespace, const char *name)
{
	const struct stored *object = store_find(cluster, kind, namespace, name);

	if (!object && demand_knows(arena, demand, cluster, kind))
		demand->refusal = arena_printf(arena, "%s %s does not exist", cluster_kinds[kind].kind, name);
	demand->uncountable |= !object && kind == KIND_DEVICE_CLASS;
	return object;
}

static void add_spec(struct arena *arena, struct demand *demand, const struct claim *claim)
{
	AUTO_JV_PARSER struct jv_parser *parser = jv_parser_new();
	struct jv devices = { 0 };
	struct err err;

	/* Both succeeded when it was stored. */
	(void)jv_parse(parser, str_of(claim->spec), &devices, &err);
	(void)demand_parse_claim(arena, devices, demand, &err);
}

static void add_shared(struct arena *arena, struct demand *demand, const struct stored *object)
{
	const struct claim *claim = object->record;

	for (size_t i = 0; i < demand->named_count; i++)
		if (demand->named[i] == object)
			return;
	*ARENA_PUSH(arena, demand->named, demand->named_count) = object;
	if (claim->uncounted_field)
		demand_doubt(arena, demand,
		             arena_printf(arena, "The field %s of ResourceClaim %s is not counted.",
		                          claim->uncounted_field, object->name));
	if (claim->deleting || (!claim->reach && !claim->spec)) {
		demand->refusal = arena_printf(arena, "ResourceClaim %s is being deleted", object->name);
	} else if (!claim->reach) {
		add_spec(arena, demand, claim);
		demand->claims[demand->claim_count - 1].shared = object;
	}
}

/* The API server makes a claim with admin access only in a namespace that allows it. */
static void check_admin_access(struct arena *arena, struct demand *demand, const struct cluster *cluster,
                               const char *name)
{
	const struct policy *namespace = policy_find(cluster, KIND_NAMESPACE, name);

	if (!namespace)
		demand_doubt(arena, demand,
		             "Admin access to devices needs a label on a namespace that is not known.");
	else if (!str_is(str_of(labels_get(&namespace->namespace.labels, ADMIN_LABEL)), "true"))
		demand->refusal = "admin access needs the label " ADMIN_LABEL " on the namespace";
}

static const char *version_doubt(const struct demand *demand, const struct choice *choice)
{
	const struct request *request = &demand->requests[choice->request];

	BIT_EACH (i, choice->constraints)
		if (demand->constraints[i].distinct &&
		    demand->version < (choice->count > 1 || choice->all ? SINCE_DISTINCT_DEVICES
		                                                        : SINCE_DISTINCT_REQUESTS))
			return "Schedulers before Kubernetes 1.37 do not always keep to distinctAttribute.";
	if (choice->all && choice != &demand->choices[request->first_choice] &&
	    demand->version < SINCE_ALL_IN_LIST)
		return "Schedulers before Kubernetes 1.36 go wrong on allocationMode: All in firstAvailable.";
	return NULL;
}

static void check_requests(struct arena *arena, struct demand *demand, const struct cluster *cluster,
                           const char *namespace)
{
	int64_t *devices = ARENA_NEW(arena, int64_t, demand->claim_count);

	for (size_t i = 0; i < demand->request_count; i++) {
		const struct request *request = &demand->requests[i];
		int64_t least = INT64_MAX;

		for (size_t j = 0; j < request->choice_count; j++) {
			struct choice *choice = &demand->choices[request->first_choice + j];
			const struct stored *class =
				look_up(arena, demand, cluster, KIND_DEVICE_CLASS, "", choice->class_name);

			choice->class = class ? class->record : NULL;
			choice->doubt = choice->doubt ?: demand->claims[request->claim].doubt ?: version_doubt(demand, choice);
			if (choice->admin && !is_shared(demand, request))
				check_admin_access(arena, demand, cluster, namespace);
			least = MIN(least, choice->count);
		}
		devices[request->claim] += request->plugins ? 0 : least;
		if (devices[request->claim] > CLAIM_DEVICES_MAX)
			demand->refusal =
				arena_printf(arena, "a claim can have at most %d devices", CLAIM_DEVICES_MAX);
	}
}

static bool is_too_large(const struct demand *demand)
{
	return demand->choice_count > CHOICES_MAX || demand->constraint_count > CONSTRAINTS_MAX ||
	       demand->claim_count > DEMAND_CLAIMS_MAX;
}

bool demand_gather(struct arena *arena, const struct cluster *cluster, const struct workload *pod,
                   const struct resources *requests, struct demand *ret)
{
	*ret = (struct demand){ 0 };
	for (size_t i = 0; i < pod->claims.count && !is_too_large(ret); i++) {
		const struct pod_claim *claim = &pod->claims.items[i];
		const struct stored *object = look_up(
			arena, ret, cluster, claim->from_template ? KIND_CLAIM_TEMPLATE : KIND_RESOURCE_CLAIM,
			pod->namespace, claim->name);

		if (object && claim->from_template)
			add_spec(arena, ret, object->record);
		else if (object)
			add_shared(arena, ret, object);
	}
	if (pod->claims.count)
		ret->version = cluster_newest_kubelet(cluster);
	demand_add_extended(arena, ret, cluster, pod, requests);
	check_requests(arena, ret, cluster, pod->namespace);
	if (is_too_large(ret)) {
		demand_doubt(arena, ret,
		             "The pod has too many claims, requests or constraints for its devices to be "
		             "counted.");
		ret->uncountable = true;
	}
	if (ret->request_count && !demand_knows(arena, ret, cluster, KIND_RESOURCE_SLICE))
		ret->uncountable = true;
	return pod->claims.count || ret->request_count || ret->uncountable;
}
