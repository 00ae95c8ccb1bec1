#include "agent/observe/pod_table.h"

#include "base/clock.h"

static void forget_cgroup(struct node_pod *pod)
{
	cgroup_meter_close(&pod->meter);
	container_cgroups_clear(&pod->outside);
	free(TAKE(pod->cgroup_path));
	pod->used[AMOUNT_CPU] = pod->used[AMOUNT_MEMORY] = UNSET;
	pod->with_cache_bytes = pod->unreclaimable_bytes = UNSET;
	pod->cpu_at_ns = pod->memory_at_ns = pod->misplaced_ns = 0;
	pod->misplaced = pod->lost = false;
}

static struct node_pod *find_or_add(struct pods *pods, const char *uid, bool add)
{
	struct node_pod *pod = pods_find(pods, uid);

	if (pod || !add)
		return pod;
	pod = xcalloc(1, sizeof(*pod));
	str_copy(pod->uid, sizeof(pod->uid), str_of(uid));
	pod->seen_ns = clock_mono_ns();
	pod->meter = CGROUP_METER;
	pod->note = (struct batch_note){ 0, NO_LIMIT };
	forget_cgroup(pod);
	map_put(&pods->by_uid, str_of(pod->uid), pod);
	return pod;
}

void pods_tell_of(struct observation *seen, const struct node_pod *pod)
{
	seen->view.pods.generation++;
	if (seen->hooks.pod_changed)
		seen->hooks.pod_changed(seen->hooks.ctx, pod);
}

static void changed(struct observation *seen, struct node_pod *pod)
{
	pod->placement_checked = false;
	pods_tell_of(seen, pod);
	if (!pod->spec && !pod->cgroup_path)
		free(map_remove(&seen->view.pods.by_uid, str_of(pod->uid)));
}

/* The wall clock is consulted once, for a pod that was running before we saw it. */
static int64_t start_of(const struct node_pod *pod, const struct pod *spec)
{
	const int64_t long_ago_s = 3600;
	int64_t age_s = 0;

	if (!pod->spec && spec->started_unix_s)
		age_s = CLAMP(clock_wall_ns() / NS_PER_S - spec->started_unix_s, 0, long_ago_s);
	return (clock_mono_ns() - age_s * NS_PER_S) | 1;
}

void pods_set_spec(struct observation *seen, const char *uid, struct pod *spec)
{
	struct node_pod *pod = find_or_add(&seen->view.pods, uid, spec != NULL);

	if (!pod)
		return;
	if (spec) {
		if (spec->problem && !(pod->spec && pod->spec->problem))
			journal_add(seen->journal, LEVEL_WARN, "limits",
			            "cannot read the resources of %s/%s: %s", spec->namespace, spec->name,
			            spec->problem);
		if (!spec->problem)
			pod->note = (struct batch_note){ spec->demand.batch_request[AMOUNT_CPU],
				                         spec->demand.batch_limit[AMOUNT_CPU] };
		if (spec->phase == POD_RUNNING && !pod->started_ns)
			pod->started_ns = start_of(pod, spec);
		pod->batch |= spec->batch;
		pod->listed = pod->named = true;
		pod->critical = spec->critical;
	}
	pod_free(pod->spec);
	pod->spec = spec;
	changed(seen, pod);
}

void pods_set_cgroup(struct observation *seen, const char *uid, enum kube_qos qos, const char *path)
{
	struct node_pod *pod = find_or_add(&seen->view.pods, uid, path != NULL);

	if (!pod)
		return;
	pod->scanned = path != NULL;
	if (str_equal(str_of(path), str_of(pod->cgroup_path)))
		return;
	forget_cgroup(pod);
	pod->cgroup_path = path ? xstrdup(path) : NULL;
	pod->cgroup_serial = seen->view.pods.generation + 1;
	pod->qos = qos;
	if (path && !pod->batch)
		pod->batch = batch_note_read(pod_cgroup(&seen->view, pod), &pod->note);
	changed(seen, pod);
}

typedef VEC(struct node_pod *) pod_list;

/* A copy, since dropping a pod changes the map. */
static pod_list all_pods(const struct pods *pods)
{
	pod_list list = { 0 };
	struct node_pod *pod;

	MAP_EACH (pod, &pods->by_uid)
		*VEC_PUSH(&list) = pod;
	return list;
}

void pods_drop_unlisted(struct observation *seen)
{
	pod_list list = all_pods(&seen->view.pods);

	VEC_EACH (pod, &list)
		if ((*pod)->spec && !(*pod)->listed)
			pods_set_spec(seen, (*pod)->uid, NULL);
	free(list.at);
}

void pods_drop_unscanned(struct observation *seen)
{
	pod_list list = all_pods(&seen->view.pods);

	VEC_EACH (pod, &list)
		if ((*pod)->cgroup_path && !(*pod)->scanned)
			pods_set_cgroup(seen, (*pod)->uid, (*pod)->qos, NULL);
	free(list.at);
}

void pods_free(struct pods *pods)
{
	struct node_pod *pod;

	MAP_EACH (pod, &pods->by_uid) {
		forget_cgroup(pod);
		pod_free(pod->spec);
		free(pod);
	}
	map_free(&pods->by_uid);
}
