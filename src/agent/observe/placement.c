#include "agent/observe/placement.h"

#include "agent/observe/pod_table.h"
#include "base/timestamp.h"

#define SEARCH_FIRST_NS NS_PER_S
#define SEARCH_LONGEST_NS (60 * NS_PER_S)
/* The status goes on calling a container running for a few seconds after it has ended. */
#define LOST_AFTER_NS (10 * NS_PER_S)

static bool is_outside(const struct node_pod *pod, const char *id)
{
	VEC_EACH (container, &pod->outside)
		if (strcmp(container->id, id) == 0)
			return true;
	return false;
}

static bool has_misplaced_container(const struct node_view *view, const struct node_pod *pod)
{
	AUTO_DIR DIR *children = cgroup_list(pod_cgroup(view, pod), CTRL_CPU);
	size_t unplaced = 0;

	VEC_EACH (container, &pod->spec->containers)
		unplaced += container->running && container->id[0] && !is_outside(pod, container->id);
	for (const char *name; children && unplaced && (name = dir_next_dir(children));) {
		char id[CONTAINER_ID_SIZE];
		const struct container *container =
			container_id_within(str_of(name), id) ? pod_container_by_id(pod->spec, id) : NULL;

		unplaced -= container && container->running;
	}
	return children && unplaced;
}

/* Without a spec they stay: a pod that was deleted by force may still be running. */
static bool drop_ended(struct node_pod *pod)
{
	size_t kept = 0;
	size_t before = pod->outside.len;

	VEC_EACH (container, &pod->outside) {
		if (pod_container_by_id(pod->spec, container->id)) {
			pod->outside.at[kept++] = *container;
		} else {
			cgroup_meter_close(&container->meter);
			free(container->path);
		}
	}
	pod->outside.len = kept;
	return kept != before;
}

static void on_found(void *ctx, const char *id, const char *path)
{
	struct observation *seen = ctx;
	struct node_pod *pod;

	MAP_EACH (pod, &seen->view.pods.by_uid) {
		const struct container *container =
			pod->misplaced_ns && pod->spec ? pod_container_by_id(pod->spec, id) : NULL;
		char label[POD_LABEL_SIZE];
		bool known = false;

		VEC_EACH (outside, &pod->outside)
			known |= strcmp(outside->path, path) == 0;
		if (!container || known)
			continue;
		struct container_cgroup *found = VEC_PUSH(&pod->outside);
		*found = (struct container_cgroup){ .path = xstrdup(path), .meter = CGROUP_METER };
		memcpy(found->id, container->id, sizeof(found->id));
		pod->cpu_at_ns = 0; /* its counter jumps */
		journal_add(seen->journal, LEVEL_WARN, "limits",
		            "container %s of %s is outside its pod's cgroup, at /%s; do the kubelet and the "
		            "runtime "
		            "use the same cgroup driver?",
		            container->name, pod_label(pod, label), path);
	}
}

static void check_pod(struct observation *seen, struct node_pod *pod, int64_t now_ns)
{
	bool dropped = drop_ended(pod);
	bool misplaced = has_misplaced_container(&seen->view, pod);

	pod->placement_checked = true;
	pod->cpu_at_ns = dropped ? 0 : pod->cpu_at_ns;
	pod->misplaced_ns = misplaced ? pod->misplaced_ns ?: now_ns : 0;

	/* A sandboxed runtime has no cgroup for each container, but runs them all in the pod's. */
	int64_t own_cpu_ns = 0;
	if (misplaced)
		cgroup_cpu_ns(pod_cgroup(&seen->view, pod), &pod->meter, &own_cpu_ns, NULL);
	misplaced = misplaced && !own_cpu_ns;
	bool lost = misplaced && (pod->lost || seen->view.pods_live) &&
	            now_ns - pod->misplaced_ns >= LOST_AFTER_NS;
	bool changed = dropped || misplaced != pod->misplaced || lost != pod->lost;
	pod->misplaced = misplaced;
	pod->lost = lost;
	if (changed)
		pods_tell_of(seen, pod);
}

static bool is_sought(const struct node_pod *pod, int64_t now_ns)
{
	return pod->misplaced || (pod->misplaced_ns && now_ns - pod->misplaced_ns < LOST_AFTER_NS);
}

void placement_check(struct placement *placement, struct observation *seen, int64_t now_ns)
{
	struct node_view *view = &seen->view;
	bool any = false;
	struct node_pod *pod;

	MAP_EACH (pod, &view->pods.by_uid) {
		if (!pod_runs_batch(pod) || !pod->spec || (pod->placement_checked && !is_sought(pod, now_ns)))
			continue;
		check_pod(seen, pod, now_ns);
		if (pod->misplaced_ns == now_ns)
			*placement = (struct placement){ 0 };
		any |= is_sought(pod, now_ns);
	}
	if (!any || now_ns < placement->next_search_ns || !view_has_kubepods(view))
		return;
	placement->next_search_ns =
		now_ns + backoff_next(&placement->searches, SEARCH_FIRST_NS, SEARCH_LONGEST_NS);
	container_cgroups_search(&view->cgroupfs, view->kubepods.path[QOS_GUARANTEED], on_found, seen);
	MAP_EACH (pod, &view->pods.by_uid) {
		if (!pod->misplaced_ns || !pod->spec || !pod->outside.len)
			continue;
		check_pod(seen, pod, now_ns);
		pods_tell_of(seen, pod);
	}
}
