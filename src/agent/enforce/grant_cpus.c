#include "agent/enforce/grant_cpus.h"

static void give(struct grant *grant, struct cpuset cpus, const char *reason)
{
	grant->cpus = cpuset_format(&cpus);
	grant->cpus_reason = reason;
}

static struct cpuset on_numa_nodes(const struct topology *topology, struct cpuset pool, uint64_t nodes)
{
	struct cpuset cpus = { 0 };

	for (size_t i = 0; i < topology->n_cpus; i++) {
		const struct topology_cpu *cpu = &topology->cpus[i];

		if (cpu->node >= 0 && cpu->node < 64 && nodes >> cpu->node & 1 && cpuset_has(&pool, cpu->id))
			cpuset_add(&cpus, cpu->id);
	}
	return cpus;
}

/* A label alone does not make a pod the system's: it also needs a priority that the cluster guards. */
static bool is_systems(const struct node_view *view, const struct node_pod *pod)
{
	return pod->spec->raw_qos == KOORD_QOS_SYSTEM && view->node->system_cpus && !pod->batch &&
	       (!view->node->exclusive_system_cpus || pod->spec->priority > 0 || pod->spec->critical);
}

static void give_shared(const struct context *context, const struct cpu_pools *pools,
                        const struct node_pod *pod, struct grant *grant)
{
	const struct node_view *view = context->view;
	bool best_effort = pod->batch || (pod->qos == QOS_BEST_EFFORT && pod->spec->raw_qos != KOORD_QOS_LS);
	bool by_numa = !pod->batch || context->config->gleaner.features[FEATURE_BE_CPU_MANAGER];
	bool is_static = !cpuset_is_empty(&view->kubelet_cpus.shared) && !kubelet_is_ignored(context);
	struct cpuset pool = best_effort ? pools->batch : pools->shared,
		      kubelets = kubelet_cpus_for(view, pod);
	struct cpuset near = on_numa_nodes(&view->topology, pool, by_numa ? pod->spec->cpus.numa_nodes : 0);

	if (!cpuset_is_empty(&near)) {
		give(grant, near, "the shared CPUs of its NUMA nodes");
		return;
	}
	if (is_systems(view, pod)) {
		give(grant, cpuset_of(view->node->system_cpus), "the system's CPUs");
		return;
	}
	/* A pod that the kubelet has pinned is outside the pool, and stays where it is. */
	if (is_static && pod->spec->raw_qos != KOORD_QOS_LS)
		cpuset_intersect(&pool, &kubelets);
	bool as_kubelet = cpuset_is_empty(&pool) || cpuset_equal(&pool, &kubelets);
	if (!as_kubelet)
		give(grant, pool, best_effort ? "the CPUs that batch work may share" : "the shared CPUs");
	else if (!is_static || cpuset_equal(&kubelets, &view->kubelet_cpus.shared))
		give(grant, kubelets, NULL);
}

/* The `cpuset` policy writes the CPUs of these pods' containers, and keeps them off others' own. */
static bool is_suppressed(const struct config *config, const struct node_pod *pod)
{
	return pod->qos == QOS_BEST_EFFORT && config->threshold.enable &&
	       config->threshold.suppress_policy == SUPPRESS_CPUSET &&
	       config->gleaner.features[FEATURE_BE_CPU_SUPPRESS];
}

int grant_cpus(const struct context *context, const struct cpu_pools *pools, const struct node_pod *pod,
               struct grant *grant, struct err *err)
{
	const struct config *config = context->config;
	const struct pod_cpus *placed = &pod->spec->cpus;
	int r = 0;

	if (!config->gleaner.features[FEATURE_CPUSET_ALLOCATOR] || !config_trusts_annotations(config)) {
		if (!is_suppressed(config, pod))
			give(grant, kubelet_cpus_for(context->view, pod), NULL);
		return 0;
	}
	if (placed->problem)
		r = err_set(err, EINVAL, "%s", placed->problem);
	else if (scheduled_cpus(context, pod))
		r = scheduled_cpus_check(context, pod, err);
	if (r == 0 && placed->list) {
		give(grant, cpuset_of(placed->list), "the scheduler's placement");
		grant->unthrottled = !config->gleaner.keep_pinned_quota;
	} else if (pools && !is_suppressed(config, pod)) {
		give_shared(context, pools, pod, grant);
	}
	return r;
}
