/*
 * Limits and weights are written to the cgroup at StartContainer, and stay out of the adjustment. The runtime
 * would keep them: it would put them back after `gleaner reset`, and report them to the kubelet, which would
 * show a batch pod as requesting ordinary CPU.
 */
#include "agent/nri/calls.h"

#include "agent/nri/inject.h"

bool call_is_early(const struct node_view *view, const struct nri_call *call)
{
	const struct node_pod *pod = pods_find(&view->pods, call->pod_uid);

	return call->kind == NRI_CREATE_CONTAINER && call->from_api_server && view->pods_live &&
	       !(pod && pod->spec);
}

static void choose_cpus(struct enforcer *enforcer, const struct node_pod *pod, const char *name,
                        struct nri_adjustment *out)
{
	VEC_EACH (container, &pod->spec->containers) {
		if (strcmp(container->name, name) != 0)
			continue;
		AUTO_FREE char *cpus = enforcer_cpus_for(enforcer, pod, container);

		if (cpus)
			out->cpus = arena_strdup(&out->arena, cpus);
	}
}

bool call_handle(struct enforcer *enforcer, struct device_grants *grants, const struct nri_call *call,
                 struct nri_adjustment *out)
{
	const struct node_view *view = grants->context->view;
	const struct node_pod *pod = pods_find(&view->pods, call->pod_uid);
	bool adjusts = call->kind == NRI_CREATE_CONTAINER || call->kind == NRI_UPDATE_CONTAINER;

	if (call->kind == NRI_CREATE_CONTAINER) {
		grants_review(grants);
		inject_devices(grants, pod, call, out);
	}
	if (!pod || !pod->cgroup_path)
		return true;
	if (!adjusts) {
		bool written =
			enforcer_sync_now(enforcer, pod, call->container_id[0] ? call->container_id : NULL,
		                          call->container_name);

		return written || call->kind != NRI_START_CONTAINER;
	}
	/* Two plugins that set one field fail the container. StartContainer replaces another's cpuset. */
	if (pod->spec && !call->has_cpus)
		choose_cpus(enforcer, pod, call->container_name, out);
	return true;
}
