#include "agent/enforce/standing.h"

#include "agent/enforce/enforced_pod.h"
#include "base/prom.h"

struct control_use enforcer_control_use(const struct enforcer *enforcer, enum control_id id)
{
	struct control_use use = { control_is_supported(&controls[id], &enforcer->context->view->kernel),
		                   .writes = enforcer->writes_of[id] };
	const struct enforced_pod *enforced;

	MAP_EACH (enforced, &enforcer->pods.by_uid) {
		bool failing = enforced->state.failed >> id & 1;

		use.pods += enforced->state.wanted >> id & 1;
		use.failing_pods += failing;
		use.problem = failing ? enforced->problem : use.problem;
	}
	return use;
}

static void write_series(const struct enforcer *enforcer, enum control_id id, const char *name,
                         const char *help, struct buf *out)
{
	const char *node = enforcer->context->options->node_name;
	const struct enforced_pod *enforced;

	prom_family(out, name, PROM_GAUGE, help);
	MAP_EACH (enforced, &enforcer->pods.by_uid) {
		const struct pod *pod = enforced->state.wanted >> id & 1 ? pod_of(enforced)->spec : NULL;

		for (size_t i = 1; pod && i < enforced->state.cgroups.len; i++) {
			const struct control_state *control = &enforced->state.cgroups.at[i].controls[id];
			const struct container *container =
				cgroup_container(&enforced->state.cgroups.at[i], pod);

			/* An earlier run of the container may still have a cgroup. */
			if (!container || !control->reason ||
			    strcmp(container->id, enforced->state.cgroups.at[i].id) != 0)
				continue;
			AUTO_FREE char *full_id = xasprintf("%s://%s", container->runtime, container->id);
			bool by_id = controls[id].read;
			if (!by_id || (control->is_settled && control->settled != NO_LIMIT))
				prom_int(out, name,
				         PROM_LABELS("node", node, "pod_namespace", pod->namespace,
				                     "pod_name", pod->name, "container_name", container->name,
				                     by_id ? "container_id" : "pod_uid",
				                     by_id ? full_id : pod->uid),
				         by_id ? control->settled : control->desired);
		}
	}
}

void enforcer_metrics(const struct enforcer *enforcer, struct buf *out)
{
	write_series(enforcer, CONTROL_CPU_BURST, "koordlet_container_scaled_cfs_burst_us",
	             "The CPU time that a container may save up.", out);
	write_series(enforcer, CONTROL_SERVICE_QUOTA, "koordlet_container_scaled_cfs_quota_us",
	             "A container's CPU quota, where burst or normalization has set it.", out);
	write_series(enforcer, CONTROL_SERVICE_OOM_SCORE, "koordlet_container_oom_score_adj",
	             "The OOM score that a container has asked for.", out);
}
