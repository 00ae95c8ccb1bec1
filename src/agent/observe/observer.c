#include "agent/observe/observer.h"

#include "agent/observe/memory_scopes.h"
#include "agent/observe/placement.h"
#include "agent/observe/pod_cgroups.h"
#include "agent/observe/pod_table.h"
#include "agent/observe/reach.h"
#include "agent/observe/sample.h"
#include "host/topology.h"

struct observer {
	struct observation seen;
	struct cluster_watch *watch;
	struct pod_cgroups *pod_cgroups;
	struct sampler sampler;
	struct scope_reader scopes;
	struct placement placement;
	struct reach_reader reach;
	struct complaint checkpoint;
};

int observer_read_topology(struct observer *observer, struct err *err)
{
	const struct agent_options *options = observer->seen.options;
	struct node_view *view = &observer->seen.view;
	struct cpuset known = topology_online(&view->topology);
	struct topology topology;
	struct cpuset online;
	int r = topology_read_online(options->sysfs, &online, err);

	if (r < 0 || cpuset_equal(&online, &known))
		return r;
	r = topology_read(options->sysfs, options->procfs, &topology, err);
	if (r < 0)
		return r;
	topology_clear(&view->topology);
	view->topology = topology;
	view->topology_generation++;
	observer->reach = (struct reach_reader){ topology_read_isolated(options->sysfs) };
	return 0;
}

int observer_refresh_host(struct observer *observer, struct err *err)
{
	struct node_view *view = &observer->seen.view;
	int r = observer_read_topology(observer, err);
	struct err unread;

	view->topology_reads += r == 0;
	view->topology_failures += r < 0;
	bool failed =
		kubelet_cpus_refresh(&view->kubelet_cpus, observer->seen.options->kubelet_dir, &unread) < 0;
	journal_complain(observer->seen.journal, &observer->checkpoint, "agent", failed ? unread.text : NULL);
	pod_cgroups_tick(observer->pod_cgroups);
	return r;
}

void observer_sample(struct observer *observer, int64_t now_ns)
{
	struct node_view *view = &observer->seen.view;

	placement_check(&observer->placement, &observer->seen, now_ns);
	sample_take(&observer->sampler, view, now_ns);
	memory_scopes_find(&observer->scopes, view);
	view->reach = cpu_reach_find(&observer->reach, view);
}

void observer_read_memory(struct observer *observer)
{
	memory_scopes_read(&observer->scopes, &observer->seen.view);
}

void observer_read_pod_memory(struct observer *observer)
{
	struct node_pod *pod;

	MAP_EACH (pod, &observer->seen.view.pods.by_uid)
		if (pod->cgroup_path && pod_is_evictable(pod))
			sample_pod_memory(&observer->seen.view, pod);
}

bool observer_read_numa_memory(struct observer *observer)
{
	const struct agent_options *options = observer->seen.options;

	return topology_refresh_memory(options->sysfs, options->procfs, &observer->seen.view.topology);
}

void observer_watch(struct observer *observer, struct kube_client *client, bool from_cache)
{
	observer->watch = cluster_watch_new(&observer->seen, client, from_cache);
}

void observer_unwatch(struct observer *observer)
{
	cluster_watch_free(TAKE(observer->watch));
}

struct kube_informer_status observer_watch_status(const struct observer *observer, enum watched kind)
{
	return cluster_watch_status(observer->watch, kind);
}

void observer_note_nodeslo_known(struct observer *observer)
{
	const struct observer_hooks *hooks = &observer->seen.hooks;

	observer->seen.view.nodeslo_known = true;
	if (hooks->cluster_changed)
		hooks->cluster_changed(hooks->ctx);
}

const struct err *observer_cgroups_trouble(const struct observer *observer)
{
	return pod_cgroups_trouble(observer->pod_cgroups);
}

struct observation *observer_state(struct observer *observer)
{
	return &observer->seen;
}

int observer_new(const struct agent_options *options, struct event_base *base, struct journal *journal,
                 struct observer **out, struct err *err)
{
	struct observer *observer = xcalloc(1, sizeof(*observer));
	struct node_view *view = &observer->seen.view;

	observer->seen.options = options;
	observer->seen.journal = journal;
	observer->sampler = SAMPLER;
	view->proc = PROCFS_CLOSED;
	view->reach.quota_mcpu = NO_LIMIT;
	if (procfs_open(options->procfs, &view->proc, err) < 0 ||
	    cgroupfs_open(options->cgroupfs, &view->cgroupfs, err) < 0 ||
	    pod_cgroups_new(&observer->seen, base, &observer->pod_cgroups, err) < 0) {
		observer_free(observer);
		return -err->code;
	}
	*out = observer;
	return 0;
}

void observer_free(struct observer *observer)
{
	if (!observer)
		return;
	struct node_view *view = &observer->seen.view;
	cluster_watch_free(observer->watch);
	pod_cgroups_free(observer->pod_cgroups);
	cgroup_meter_close(&observer->sampler.meter);
	scope_reader_clear(&observer->scopes);
	pods_free(&view->pods);
	free(view->host_apps.at);
	node_free(view->node);
	kubelet_cpus_clear(&view->kubelet_cpus);
	topology_clear(&view->topology);
	kubepods_clear(&view->kubepods);
	cgroupfs_close(&view->cgroupfs);
	procfs_close(&view->proc);
	free(observer);
}
