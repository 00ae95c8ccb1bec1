/* The facet is a struct standing, the name of the class if the pod has no priority of its own, and an
 * outline. */
#include "capacity/standing.h"

#include "capacity/outline.h"
#include "model/field.h"

#define IS(text, literal) str_equal(text, STR(literal))

static int parse_budget_status(struct arena *arena, struct jv status, struct disruption_budget *budget,
                               struct err *err)
{
	int64_t healthy = 0, desired = 0;
	struct str name;
	struct jv since;

	if (field_int(status, "disruptionsAllowed", 0, INT32_MAX, &budget->allowed, err) < 0 ||
	    field_int(status, "currentHealthy", 0, INT32_MAX, &healthy, err) < 0 ||
	    field_int(status, "desiredHealthy", 0, INT32_MAX, &desired, err) < 0)
		return field_within(err, "status");
	budget->spares_unready |= desired > 0 && healthy >= desired;
	JV_EACH_MEMBER (name, since, jv_get(status, "disruptedPods"))
		*ARENA_PUSH(arena, budget->disrupted.items, budget->disrupted.count) =
			arena_strdup(arena, name.at);
	return 0;
}

int standing_parse_budget(enum cluster_kind kind, struct jv object, struct stored *into, struct err *err)
{
	struct disruption_budget *budget = ARENA_NEW(&into->arena, struct disruption_budget, 1);
	struct jv spec, status;

	(void)kind;
	into->record = budget;
	if (field_object(object, "spec", &spec, err) < 0 || field_object(object, "status", &status, err) < 0)
		return -EINVAL;
	if (selector_parse(&into->arena, spec, "selector", &budget->pods, err) < 0)
		return field_within(err, "spec");
	budget->spares_unready = IS(jv_str(jv_get(spec, "unhealthyPodEvictionPolicy")), "AlwaysAllow");
	return parse_budget_status(&into->arena, status, budget, err);
}

static uint32_t flags_of_owners(struct jv references)
{
	struct jv reference;

	JV_EACH (reference, references) {
		struct str kind = jv_str(jv_get(reference, "kind"));

		if (jv_true(jv_get(reference, "controller")))
			return IS(kind, "DaemonSet") ? STANDING_DAEMON
			       : IS(kind, "Node")    ? STANDING_MIRROR
			                             : 0;
	}
	return STANDING_BARE;
}

static uint32_t flags_of(struct jv pod)
{
	struct jv metadata = jv_get(pod, "metadata"), value;
	uint32_t flags = flags_of_owners(jv_get(metadata, "ownerReferences"));
	struct str key;

	JV_EACH_MEMBER (key, value, jv_get(metadata, "annotations")) {
		if (IS(key, "kubernetes.io/config.mirror"))
			flags |= STANDING_MIRROR;
		if ((IS(key, "cluster-autoscaler.kubernetes.io/safe-to-evict") &&
		     IS(jv_str(value), "false")) ||
		    (IS(key, "karpenter.sh/do-not-disrupt") && IS(jv_str(value), "true")))
			flags |= STANDING_PROTECTED;
	}
	JV_EACH (value, jv_get(jv_get(pod, "status"), "conditions"))
		if (IS(jv_str(jv_get(value, "type")), "Ready"))
			return flags | (IS(jv_str(jv_get(value, "status")), "False") ? STANDING_UNREADY : 0);
	return flags;
}

static void pack_head(struct buf *facet, struct jv spec, uint32_t flags)
{
	struct jv priority = jv_get(spec, "priority");
	int64_t value = jv_int(priority, 0);
	const char *class = jv_present(priority) ? "" : jv_cstr(jv_get(spec, "priorityClassName"));

	buf_add(facet, &(struct standing){ (int32_t)CLAMP(value, INT32_MIN, INT32_MAX), flags },
	        sizeof(struct standing));
	buf_add(facet, class, strlen(class) + 1);
}

/* Leaves out the two that admission gives every pod, and would give it again. */
static void pack_tolerations(struct buf *facet, struct jv tolerations)
{
	struct jv toleration;

	outline_open(facet, "tolerations", '[');
	JV_EACH (toleration, tolerations) {
		struct str key = jv_str(jv_get(toleration, "key"));

		if (!(IS(key, "node.kubernetes.io/not-ready") || IS(key, "node.kubernetes.io/unreachable")) ||
		    !IS(jv_str(jv_get(toleration, "effect")), "NoExecute"))
			outline_add(facet, NULL, toleration);
	}
	outline_close(facet);
}

void standing_pack_pod(struct buf *facet, struct jv pod)
{
	struct jv spec = jv_get(pod, "spec"), value;
	uint32_t flags = flags_of(pod);
	struct str key;

	pack_head(facet, spec, flags);
	if (flags & STANDING_OF_NODE)
		return;
	JV_EACH_MEMBER (key, value, spec) {
		if (IS(key, "tolerations"))
			pack_tolerations(facet, value);
		else if (IS(key, "nodeSelector") || IS(key, "affinity") ||
		         IS(key, "topologySpreadConstraints") || IS(key, "resourceClaims") ||
		         (IS(key, "schedulerName") && !IS(jv_str(value), "default-scheduler")))
			outline_add(facet, key.at, value);
	}
}

static void pack_members(struct buf *facet, const char *key, struct jv object, const char *const *members)
{
	outline_open(facet, key, '{');
	for (; *members; members++)
		outline_add(facet, *members, jv_get(object, *members));
	outline_close(facet);
}

static void pack_containers(struct buf *facet, const char *key, struct jv containers)
{
	struct jv container;

	outline_open(facet, key, '[');
	JV_EACH (container, containers)
		pack_members(facet, NULL, container,
		             CHOICES("name", "resources", "ports", "restartPolicy", "restartPolicyRules"));
	outline_close(facet);
}

/* Leaves out those that the kubelet makes on any node. One of them has another name in every pod. */
static void pack_volumes(struct buf *facet, struct jv volumes)
{
	struct jv volume;

	outline_open(facet, "volumes", '[');
	JV_EACH (volume, volumes) {
		const char *const *local =
			CHOICES("projected", "configMap", "secret", "downwardAPI", "emptyDir");

		while (*local && !jv_present(jv_get(volume, *local)))
			local++;
		if (!*local)
			outline_add(facet, NULL, volume);
	}
	outline_close(facet);
}

void standing_pack_pending(struct buf *facet, struct jv pod)
{
	struct jv spec = jv_get(pod, "spec"), status = jv_get(pod, "status"), value;
	struct str key;

	pack_head(facet, spec, flags_of(pod));
	pack_members(facet, "metadata", jv_get(pod, "metadata"), CHOICES("labels", "deletionTimestamp"));
	outline_open(facet, "spec", '{');
	JV_EACH_MEMBER (key, value, spec) {
		if (IS(key, "containers") || IS(key, "initContainers"))
			pack_containers(facet, key.at, value);
		else if (IS(key, "volumes"))
			pack_volumes(facet, value);
		else if (!IS(key, "hostname"))
			outline_add(facet, key.at, value);
	}
	outline_close(facet);
	pack_members(facet, "status", status, CHOICES("nominatedNodeName", "resourceClaimStatuses"));
	JV_EACH (value, jv_get(status, "conditions"))
		if (IS(jv_str(jv_get(value, "type")), "PodScheduled"))
			outline_add(facet, "message", jv_get(value, "message"));
}

void standing_pack_reserved(struct buf *facet, const struct query *query)
{
	/* With no outline, nothing says where it could move. */
	struct standing standing = { (int32_t)CLAMP(query->priority.value, INT32_MIN, INT32_MAX),
		                     STANDING_PROTECTED };

	buf_add(facet, &standing, sizeof(standing));
	buf_putc(facet, '\0');
}

bool standing_class_value(const struct cluster *cluster, const char *class, int32_t *ret)
{
	struct priority found;

	if (cluster_priority(cluster, class, &found))
		*ret = (int32_t)CLAMP(found.value, INT32_MIN, INT32_MAX);
	else if (strcmp(class, "system-cluster-critical") == 0)
		*ret = 2000000000;
	else if (strcmp(class, "system-node-critical") == 0)
		*ret = 2000001000;
	else
		return false;
	return true;
}

struct standing standing_of(const struct cluster *cluster, const struct pod_row *row)
{
	struct str facet = pod_facet(cluster, row, FACET_STANDING);
	struct standing standing = { 0 };

	if (!facet.len)
		return standing;
	memcpy(&standing, facet.at, sizeof(standing));
	const char *class = facet.at + sizeof(standing);
	if (*class && !standing_class_value(cluster, class, &standing.priority))
		standing.flags |= STANDING_NO_PRIORITY;
	return standing;
}

struct priorities priorities_begin(struct arena *arena, const struct cluster *cluster)
{
	return (struct priorities){ cluster, ARENA_NEW(arena, int64_t, intern_bound(&cluster->facets)) };
}

int32_t priorities_of(struct priorities *priorities, const struct pod_row *row)
{
	const int64_t shift = INT64_C(1) << 32;
	int64_t *known = &priorities->by_facet[row->facets[FACET_STANDING]];

	if (!*known) {
		struct standing standing = standing_of(priorities->cluster, row);
		bool guessed = standing.flags & STANDING_NO_PRIORITY;

		priorities->guessed |= guessed;
		*known = shift + (guessed ? INT32_MIN : standing.priority);
	}
	return (int32_t)(*known - shift);
}

json_t *standing_outline(const struct cluster *cluster, const struct pod_row *row)
{
	struct str facet = pod_facet(cluster, row, FACET_STANDING);
	size_t head =
		facet.len ? sizeof(struct standing) + strlen(facet.at + sizeof(struct standing)) + 1 : 0;

	return outline_json((struct str){ facet.at + head, facet.len - head });
}
