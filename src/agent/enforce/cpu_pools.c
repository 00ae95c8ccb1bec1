#include "agent/enforce/cpu_pools.h"

#include "config/koordlet.h"

bool kubelet_is_ignored(const struct context *context)
{
	return context->options->koordlet && context->options->koordlet->kubelet_ignored;
}

struct cpuset reserved_cpus(const struct topology *topology, const char *list, int64_t mcpu)
{
	if (list && list[0])
		return cpuset_of(list);
	return topology_take_packed(topology, (int)CLAMP(add_saturating(mcpu, 999) / 1000, 0, INT32_MAX));
}

/* Without Koordinator, only the pod's author can have written the annotation. */
const char *scheduled_cpus(const struct context *context, const struct node_pod *pod)
{
	bool trusted = config_trusts_annotations(context->config) || context->options->koordlet;

	return trusted && pod_is_live(pod) ? pod->spec->cpus.list : NULL;
}

bool stays_pinned(const struct context *context, const struct pinned_pod *pinned)
{
	const struct node_pod *pod = pods_find(&context->view->pods, pinned->uid);

	if (kubelet_is_ignored(context))
		return false;
	if (!pod || !pod->spec)
		return true;
	return pod->spec->raw_qos != KOORD_QOS_LS && pod->spec->raw_qos != KOORD_QOS_BE &&
	       !scheduled_cpus(context, pod);
}

static void subtract(struct cpuset *from, struct cpuset cpus)
{
	cpuset_subtract(from, &cpus);
}

/* The CPUs that are the scheduler's to give out. */
static struct cpuset schedulable_cpus(const struct context *context)
{
	const struct node_view *view = context->view;
	struct cpuset cpus = topology_online(&view->topology);

	subtract(&cpus, reserved_cpus(&view->topology, view->node->reserved_cpus,
	                              view->node->reservation[AMOUNT_CPU]));
	subtract(&cpus, cpuset_of(view->node->exclusive_system_cpus));
	for (size_t i = 0; i < view->kubelet_cpus.n_pods; i++)
		if (stays_pinned(context, &view->kubelet_cpus.pods[i]))
			subtract(&cpus, cpuset_of(view->kubelet_cpus.pods[i].cpus));
	return cpus;
}

bool cpu_pools_find(const struct context *context, struct cpu_pools *out)
{
	const struct node_pod *pod;

	if (!context->view->node || context->view->node->problem)
		return false;
	out->shared = out->batch = schedulable_cpus(context);
	MAP_EACH (pod, &context->view->pods.by_uid) {
		const char *list = scheduled_cpus(context, pod);

		if (list)
			subtract(&out->shared, cpuset_of(list));
		if (list && pod->spec->raw_qos == KOORD_QOS_LSE)
			subtract(&out->batch, cpuset_of(list));
	}
	return true;
}

/* By what the kubelet says, which a pod's author cannot write. */
static bool came_first(const struct pod *a, const struct pod *b)
{
	int64_t a_s = a->started_unix_s ?: INT64_MAX, b_s = b->started_unix_s ?: INT64_MAX;

	return a_s != b_s ? a_s < b_s : strcmp(a->uid, b->uid) < 0;
}

int scheduled_cpus_check(const struct context *context, const struct node_pod *pod, struct err *err)
{
	const char *list = scheduled_cpus(context, pod);
	struct cpuset cpus = cpuset_of(list), online = topology_online(&context->view->topology);
	const struct node_pod *other;

	cpuset_intersect(&cpus, &online);
	if (cpuset_is_empty(&cpus))
		return err_set(err, ENODEV, "none of CPUs %s is online", list);
	struct cpuset taken = cpus;
	subtract(&taken, schedulable_cpus(context));
	if (!cpuset_is_empty(&taken))
		return err_set(err, EBUSY, "CPU %d is reserved, or pinned by the kubelet",
		               cpuset_next(&taken, 0));
	MAP_EACH (other, &context->view->pods.by_uid) {
		if (!scheduled_cpus(context, other) || !came_first(other->spec, pod->spec))
			continue;
		taken = cpuset_of(other->spec->cpus.list);
		cpuset_intersect(&taken, &cpus);
		if (!cpuset_is_empty(&taken))
			return err_set(err, EBUSY, "an earlier pod has CPU %d", cpuset_next(&taken, 0));
	}
	return 0;
}

struct cpuset kubelet_cpus_for(const struct node_view *view, const struct node_pod *pod)
{
	const struct kubelet_cpus *kubelet = &view->kubelet_cpus;

	for (size_t i = 0; i < kubelet->n_pods; i++)
		if (strcmp(kubelet->pods[i].uid, pod->uid) == 0)
			return cpuset_of(kubelet->pods[i].cpus);
	return cpuset_is_empty(&kubelet->shared) ? topology_online(&view->topology) : kubelet->shared;
}
