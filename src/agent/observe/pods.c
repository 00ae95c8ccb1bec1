#include "agent/observe/pods.h"

#include <stdio.h>

#include "host/kubepods.h"

struct node_pod *pods_find(const struct pods *pods, const char *uid)
{
	return map_get(&pods->by_uid, str_of(uid));
}

bool pod_is_live(const struct node_pod *pod)
{
	return pod->spec && pod->spec->phase != POD_FINISHED;
}

bool pod_runs_batch(const struct node_pod *pod)
{
	return pod->batch && pod->cgroup_path;
}

bool pods_run_batch(const struct pods *pods)
{
	const struct node_pod *pod;

	MAP_EACH (pod, &pods->by_uid)
		if (pod_runs_batch(pod))
			return true;
	return false;
}

bool pod_is_evictable(const struct node_pod *pod)
{
	return pod->batch || (pod->spec && pod->spec->eviction_enabled);
}

bool pod_has_run(const struct node_pod *pod)
{
	return pod->cpu_at_ns && pod->cpu_ns;
}

const char *pod_label(const struct node_pod *pod, char text[POD_LABEL_SIZE])
{
	if (pod->spec)
		snprintf(text, POD_LABEL_SIZE, "%s/%s", pod->spec->namespace, pod->spec->name);
	else
		str_copy(text, POD_LABEL_SIZE, str_of(pod->uid));
	return text;
}

const struct container *pod_container_of(const struct node_pod *pod, const char *cgroup_name)
{
	char id[CONTAINER_ID_SIZE];

	return pod->spec && kubepods_container_id(str_of(cgroup_name), id)
	               ? pod_container_by_id(pod->spec, id)
	               : NULL;
}
