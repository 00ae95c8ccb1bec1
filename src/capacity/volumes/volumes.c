#include "capacity/volumes/plan.h"

void plan_doubt(struct volume_plan *plan, int64_t sure, const char *format, ...)
{
	AUTO_BUF struct buf sentence = BUF(PTRDIFF_MAX);
	va_list args;

	va_start(args, format);
	buf_vprintf(&sentence, format, args);
	va_end(args);
	query_leave_out_beyond(plan->query, sure, UNCOUNTED_VOLUMES, buf_cstr(&sentence));
}

bool plan_knows(struct volume_plan *plan, enum cluster_kind kind, bool expected)
{
	if (cluster_incomplete(plan->cluster, kind)) {
		query_lack(plan->query, kind);
		return false;
	}
	if (!expected || cluster_has_seen(plan->cluster, kind))
		return true;
	plan_doubt(plan, 0, "The snapshot has no %s.", cluster_kinds[kind].plural);
	return false;
}

void plan_narrow(struct volume_plan *plan, const struct node_set *nodes, struct fit_limit limit)
{
	struct query *query = plan->query;

	if (nodes == plan->sets.open)
		return;
	uint8_t *mask = ARENA_NEW(plan->arena, uint8_t, query->slots);
	node_set_mark(nodes, mask);
	query_narrow(query, mask, query_cause(query, limit.reason, limit.resource, limit.detail));
}

const struct csi_node **plan_csi_nodes(struct volume_plan *plan)
{
	const struct stored *object;

	if (plan->csi_nodes)
		return plan->csi_nodes;
	plan->csi_nodes = ARENA_NEW(plan->arena, const struct csi_node *, MAX(plan->query->slots, 1));
	STORE_EACH (object, plan->cluster, KIND_CSI_NODE)
		plan->csi_nodes[intern_find(&plan->cluster->nodes, str_of(object->name))] = object->record;
	plan->csi_nodes[0] = NULL;
	return plan->csi_nodes;
}

/* A snapshot that has one storage object was made with the storage kinds. */
static bool has_storage_kinds(const struct cluster *cluster)
{
	for (enum cluster_kind kind = KIND_PERSISTENT_VOLUME; kind <= KIND_VOLUME_ATTACHMENT; kind++)
		if (cluster_has_seen(cluster, kind) || cluster_incomplete(cluster, kind))
			return true;
	return false;
}

static void resolve_claims(struct volume_plan *plan)
{
	const struct workload *pod = &plan->query->pod;

	for (size_t i = 0; i < pod->volumes.claims.count; i++)
		*ARENA_PUSH(plan->arena, plan->shared, plan->shared_count) =
			claim_resolve(plan, pod->volumes.claims.items[i], NULL);
	for (size_t i = 0; i < pod->volumes.template_count; i++) {
		const struct claim_template *template = &pod->volumes.templates[i];
		const char *made = arena_printf(plan->arena, "%s-%s", pod->name ?: "", template->name);

		/* A survey is about a pod that exists, whose ephemeral claims have been made. */
		if (plan->query->surveying && template->ephemeral &&
		    store_find(plan->cluster, KIND_VOLUME_CLAIM, pod->namespace, made))
			*ARENA_PUSH(plan->arena, plan->shared, plan->shared_count) =
				claim_resolve(plan, made, template);
		else
			*ARENA_PUSH(plan->arena, plan->own, plan->own_count) =
				claim_resolve(plan, NULL, template);
	}
}

void limit_by_volumes(struct query *query)
{
	const struct pod_volumes *volumes = &query->pod.volumes;

	if (!volumes->claims.count && !volumes->template_count && !volumes->disk_count)
		return;

	struct volume_plan *plan = query->volumes = ARENA_NEW(&query->arena, struct volume_plan, 1);
	*plan = (struct volume_plan){ .query = query, .cluster = query->cluster, .arena = &query->arena };
	if (query->pod.node_name) {
		plan_doubt(plan, 0,
		           "Nothing checks the volumes of a pod that names its node before it is bound.");
		return;
	}
	node_sets_begin(&plan->sets, query);
	if (has_storage_kinds(query->cluster))
		resolve_claims(plan);
	else if (volumes->claims.count || volumes->template_count)
		plan_doubt(plan, 0, "The snapshot has no storage objects.");
	find_own_supplies(plan);
	find_ordinals(plan);
	admit_claims(plan);
	limit_by_conflicts(plan);
	limit_by_attachments(plan);
	limit_by_own_claims(plan);
	limit_by_shared_claims(plan);
	warn_of_multi_attach(plan);
	warn_of_missing_drivers(plan);

	node_sets_end(&plan->sets);
	map_free(&plan->reaches);
	map_free(&plan->promised);
	map_free(&plan->reserved_bytes);
}
