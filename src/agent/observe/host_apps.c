#include "agent/observe/host_apps.h"

#include <stdio.h>

#include "host/cgroup_usage.h"

static const char *base_of(const struct node_view *view, const struct host_app_spec *spec)
{
	switch (spec->base) {
	case BASE_KUBEPODS:
		return view->kubepods.path[QOS_GUARANTEED];
	case BASE_BURSTABLE:
		return view->kubepods.path[QOS_BURSTABLE];
	case BASE_BEST_EFFORT:
		return view->kubepods.path[QOS_BEST_EFFORT];
	default:
		return "";
	}
}

/* It is "" for a path that leaves the hierarchy, or would count pods a second time. */
static void find_path(const struct node_view *view, const struct host_app_spec *spec,
                      char path[CGROUP_PATH_SIZE])
{
	const char *by_qos = spec->qos == KOORD_QOS_BE                    ? "host-best-effort"
	                     : spec->qos && spec->qos != KOORD_QOS_SYSTEM ? "host-latency-sensitive"
	                                                                  : "";
	bool has_path = spec->base || spec->parent[0] || spec->relative[0];
	AUTO_FREE char *whole =
		has_path ? xasprintf("%s/%s/%s", base_of(view, spec), spec->parent, spec->relative)
			 : xasprintf("%s/%s", by_qos, spec->name);
	AUTO_BUF struct buf clean = BUF(CGROUP_PATH_SIZE - 2);
	char uid[POD_UID_SIZE];
	bool valid = true;

	for (struct str rest = str_of(whole), name; str_next(&rest, '/', &name);) {
		valid &= !str_is(name, "..") && !kubepods_pod_uid(name, uid);
		if (name.len && !str_is(name, "."))
			buf_printf(&clean, "%.*s/", STR_ARG(name));
	}
	for (enum kube_qos qos = 0; qos < KUBE_QOS_CLASSES; qos++) {
		AUTO_FREE char *of_pods = xasprintf("%s/", view->kubepods.path[qos]);

		valid &= !str_starts(str_of(of_pods), buf_cstr(&clean));
	}
	str_copy(path, CGROUP_PATH_SIZE,
	         valid && !clean.overflowed ? (struct str){ clean.at, clean.len - 1 } : STR(""));
}

static void sample_app(const struct node_view *view, struct host_app *app)
{
	__attribute__((cleanup(cgroup_meter_close))) struct cgroup_meter meter = CGROUP_METER;
	struct cgroup cg = { &view->cgroupfs, app->path };
	struct memory_usage memory = { UNSET, UNSET };
	int64_t cpu_ns = 0, now_ns = view->sample.at_ns;
	bool counted = cgroup_cpu_ns(cg, &meter, &cpu_ns, NULL) == 0;

	app->used[AMOUNT_CPU] = counted && app->cpu_at_ns && now_ns > app->cpu_at_ns
	                                ? rate_mcpu(app->cpu_ns, cpu_ns, now_ns - app->cpu_at_ns)
	                                : UNSET;
	app->cpu_ns = cpu_ns;
	app->cpu_at_ns = counted ? now_ns : 0;
	cgroup_memory(cg, &meter, &memory, NULL);
	app->used[AMOUNT_MEMORY] = memory.used_bytes;
	app->with_cache_bytes = memory.with_cache_bytes;
}

void host_apps_sample(struct node_view *view, const struct host_app_list *specs)
{
	size_t count = view_has_kubepods(view) ? specs->count : 0;

	while (view->host_apps.len < count)
		VEC_PUSH(&view->host_apps);
	view->host_apps.len = count;
	for (size_t i = 0; i < count; i++) {
		struct host_app *app = &view->host_apps.at[i];
		char path[CGROUP_PATH_SIZE];

		find_path(view, &specs->at[i], path);
		for (size_t earlier = 0; earlier < i; earlier++)
			if (strcmp(path, view->host_apps.at[earlier].path) == 0)
				path[0] = '\0';
		if (strcmp(path, app->path) != 0)
			app->cpu_at_ns = 0;
		app->spec = specs->at[i];
		str_copy(app->path, sizeof(app->path), str_of(path));
		sample_app(view, app);
	}
}
