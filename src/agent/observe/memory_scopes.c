#include "agent/observe/memory_scopes.h"

#include <stdio.h>

#include "host/cgroup_limits.h"

static void forget(struct scope_reader *reader, size_t index)
{
	if (reader->at[index].path)
		cgroup_meter_close(&reader->at[index].meter);
	free(TAKE(reader->at[index].path));
}

void scope_reader_clear(struct scope_reader *reader)
{
	for (size_t i = 0; i < MEMORY_SCOPES_MAX; i++)
		forget(reader, i);
}

/* A limit that is no lower than the node's memory is never the one that is reached. */
static void add_if_limited(struct scope_reader *reader, struct node_view *view, struct cgroup cg,
                           unsigned classes)
{
	int64_t limit_bytes = cgroup_memory_ceiling(cg);
	size_t index = view->memory.len;

	if (limit_bytes <= 0 || limit_bytes >= view->sample.capacity[AMOUNT_MEMORY] ||
	    index == MEMORY_SCOPES_MAX)
		return;
	if (!str_is(str_of(reader->at[index].path), cg.path)) {
		forget(reader, index);
		reader->at[index].path = xstrdup(cg.path);
		reader->at[index].meter = CGROUP_METER;
	}
	struct memory_scope *scope = &view->memory.at[view->memory.len++];
	*scope = (struct memory_scope){ .classes = classes, .capacity_bytes = limit_bytes };
	snprintf(scope->name, sizeof(scope->name), "cgroup /%s", cgroup_is_root(cg) ? "" : cg.path);
}

static void add_cgroups(struct scope_reader *reader, struct node_view *view)
{
	struct cgroup cg = class_cgroup(view, QOS_GUARANTEED);
	char path[CGROUP_PATH_SIZE];

	add_if_limited(reader, view, class_cgroup(view, QOS_BEST_EFFORT), 1 << QOS_BEST_EFFORT);
	add_if_limited(reader, view, class_cgroup(view, QOS_BURSTABLE), 1 << QOS_BURSTABLE);
	add_if_limited(reader, view, cg, ALL_CLASSES);
	while (!cgroup_is_root(cg)) {
		cg = cgroup_parent(cg, path);
		add_if_limited(reader, view, cg, ALL_CLASSES);
	}
}

/* The kubelet's MemoryQoS sets memory.min. A pod's counts only as far as its ancestors have one too. */
static void find_protected_cache(struct scope_reader *reader, const struct node_view *view)
{
	const struct node_pod *pod;
	int64_t min_bytes = 0;

	for (size_t i = 0; i < view->memory.len; i++)
		reader->at[i].protected_bytes = 0;
	if (!view_has_kubepods(view) ||
	    knob_read_int(class_cgroup(view, QOS_GUARANTEED), KNOB_MEMORY_MIN, &min_bytes, NULL) < 0 ||
	    !min_bytes)
		return;
	MAP_EACH (pod, &view->pods.by_uid) {
		if (!pod->cgroup_path || pod->with_cache_bytes <= pod->used[AMOUNT_MEMORY] ||
		    knob_read_int(pod_cgroup(view, pod), KNOB_MEMORY_MIN, &min_bytes, NULL) < 0)
			continue;
		int64_t bytes = CLAMP(min_bytes - pod->unreclaimable_bytes, 0,
		                      pod->with_cache_bytes - pod->used[AMOUNT_MEMORY]);
		for (size_t i = 0; i < view->memory.len; i++)
			if (scope_holds(&view->memory.at[i], pod))
				reader->at[i].protected_bytes =
					add_saturating(reader->at[i].protected_bytes, bytes);
	}
}

static void set_usage(const struct scope_reader *reader, struct node_view *view, size_t index, int64_t bytes)
{
	view->memory.at[index].used_bytes =
		bytes == UNSET ? UNSET : add_saturating(bytes, reader->at[index].protected_bytes);
}

static void read_cgroups(struct scope_reader *reader, struct node_view *view)
{
	for (size_t i = 1; i < view->memory.len; i++) {
		struct memory_usage usage = { UNSET, UNSET };

		cgroup_memory((struct cgroup){ &view->cgroupfs, reader->at[i].path }, &reader->at[i].meter,
		              &usage, NULL);
		set_usage(reader, view, i, unreclaimable_bytes(usage));
	}
}

void memory_scopes_find(struct scope_reader *reader, struct node_view *view)
{
	view->memory.at[0] =
		(struct memory_scope){ "the node", .capacity_bytes = view->sample.capacity[AMOUNT_MEMORY] };
	view->memory.len = 1;
	if (view_has_kubepods(view) && view->kernel.memory_limit)
		add_cgroups(reader, view);
	for (size_t i = view->memory.len; i < MEMORY_SCOPES_MAX; i++)
		forget(reader, i);
	find_protected_cache(reader, view);
	set_usage(reader, view, 0, view->sample.used[AMOUNT_MEMORY]);
	read_cgroups(reader, view);
}

void memory_scopes_read(struct scope_reader *reader, struct node_view *view)
{
	struct host_memory memory = { UNSET, UNSET, UNSET };

	proc_memory(&view->proc, &memory, NULL);
	view->memory.at[0].capacity_bytes = memory.total_bytes;
	set_usage(reader, view, 0, memory.used_bytes);
	read_cgroups(reader, view);
}
