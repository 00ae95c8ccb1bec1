#include "cli/machine.h"

#include <unistd.h>

#include "agent/koordinator/gpu_view.h"
#include "agent/koordinator/json.h"
#include "agent/options.h"
#include "base/timestamp.h"
#include "host/bpf_object.h"
#include "host/gpu_monitor.h"
#include "host/programs.h"
#include "host/topology.h"

/* Starting NVML on eight sleeping cards takes several seconds. */
#define NVML_PATIENCE_NS (20 * NS_PER_S)

const char *const machine_controller_names[CTRL_COUNT] = {
	[CTRL_CPU] = "cpu",       [CTRL_CPUACCT] = "cpuacct",       [CTRL_CPUSET] = "cpuset",
	[CTRL_MEMORY] = "memory", [CTRL_PRESSURE] = "pressure",     [CTRL_IO] = "io",
	[CTRL_PIDS] = "pids",     [CTRL_PERF_EVENT] = "perf_event",
};

static int read_gpus(const struct agent_options *paths, struct gpu_set *gpus, struct err *err)
{
	struct gpu_timing timing = { .scan_ns = NVML_PATIENCE_NS, .hang_ns = NVML_PATIENCE_NS };
	struct gpu_monitor *monitor;

	int rc = gpu_monitor_start(&(struct gpu_paths){ paths->sysfs, paths->procfs }, timing, &monitor, err);
	if (rc < 0)
		return rc;
	struct gpu_scan *scan = gpu_monitor_wait(monitor);
	/* Whether an XID is a fault is the agent's setting, and one look is too short to see any. */
	scan->xids.len = 0;
	gpu_set_update(gpus, scan, &(struct gpu_rules){ 0 }, 0);
	gpu_scan_free(scan);
	gpu_monitor_stop(monitor, NS_PER_S);
	return 0;
}

/* On v2 no cgroup has the cpu controller's files until someone enables it, as a kubelet or `run` would. */
static void infer_cpu_support(const struct procfs *proc, struct machine *machine)
{
	struct str names = { 0 };
	char space[256];

	(void)file_peek(machine->cgroupfs.fd[CTRL_CPU], "cgroup.controllers", space, sizeof(space), &names,
	                NULL);
	for (struct str name; str_word(&names, &name);) {
		if (!str_is(name, "cpu"))
			continue;
		machine->support.cpu_idle = strverscmp(machine->kernel_release, "5.15") >= 0;
		machine->support.cpu_quota =
			faccessat(proc->dir, "sys/kernel/sched_cfs_bandwidth_slice_us", F_OK, 0) == 0;
	}
}

static void read_cgroups(const struct agent_options *paths, const struct procfs *proc,
                         struct machine *machine)
{
	struct err err;

	if (cgroupfs_open(paths->cgroupfs, &machine->cgroupfs, &err) < 0) {
		machine->cgroup_error = machine->kubepods_error = err;
		return;
	}
	if (kubepods_find(&machine->cgroupfs, paths->kubelet_cgroup_root, &machine->kubepods, &err) < 0)
		machine->kubepods_error = err;
	machine->support = kernel_probe(&machine->cgroupfs, machine->kubepods.path[QOS_GUARANTEED], proc);
	if (machine->cgroupfs.mode == CGROUP_V2 && !machine->support.cpu_idle && !machine->support.cpu_quota)
		infer_cpu_support(proc, machine);
	machine->isolation = isolation_with(programs_expected(PROGRAM_SCHED_EXT), machine->support);
}

int machine_read(const struct agent_options *paths, struct machine *out, struct err *err)
{
	struct procfs proc;
	struct str release = { 0 };
	struct err problem;
	char space[sizeof(out->kernel_release)];

	*out = (struct machine){ 0 };
	int rc = procfs_open(paths->procfs, &proc, err);
	if (rc < 0)
		return rc;
	rc = topology_read(paths->sysfs, paths->procfs, &out->topology, err);
	if (rc == 0)
		rc = read_gpus(paths, &out->gpus, err);
	if (rc < 0) {
		topology_clear(&out->topology);
		procfs_close(&proc);
		return rc;
	}
	(void)file_peek(proc.dir, "sys/kernel/osrelease", space, sizeof(space), &release, &problem);
	str_copy(out->kernel_release, sizeof(out->kernel_release), release);
	if (kubelet_cpus_refresh(&out->kubelet, paths->kubelet_dir, &problem) < 0)
		out->kubelet_error = problem;
	read_cgroups(paths, &proc, out);
	procfs_close(&proc);
	return 0;
}

void machine_clear(struct machine *machine)
{
	topology_clear(&machine->topology);
	kubelet_cpus_clear(&machine->kubelet);
	gpu_set_clear(&machine->gpus);
	kubepods_clear(&machine->kubepods);
	if (!machine->cgroup_error.code)
		cgroupfs_close(&machine->cgroupfs);
}

void machine_protections(const struct machine *machine, struct protection out[PROTECTIONS])
{
	const struct kernel_features *has = &machine->support;
	enum sched_ext_slot slot = sched_ext_slot();
	const struct protection all[PROTECTIONS] = {
		{ "schedExt", "sched_ext", "runs batch threads in a class below all services",
		  "CONFIG_SCHED_CLASS_EXT, with no other scheduler loaded",
		  slot == SCHED_EXT_FREE || slot == SCHED_EXT_OURS },
		{ "bpf", "BPF", "loads that scheduler, or else preempts batch threads",
		  "CAP_BPF, CAP_PERFMON and the kernel's BTF", bpf_check_allowed(NULL) == 0 },
		{ "cpuIdle", "cpu.idle", "gives batch pods the least weight there is", "Linux 5.15",
		  has->cpu_idle },
		{ "longSlice", "time slices", "make batch threads give up a CPU sooner", "Linux 6.12",
		  has->slices },
		{ "cpuQuota", "CPU quota", "holds batch work to its limits and budget",
		  "CONFIG_CFS_BANDWIDTH", has->cpu_quota },
		{ "memoryLimit", "memory limit", "holds batch pods to their batch-memory",
		  "the memory controller", has->memory_limit },
		{ "cpuset", "cpuset", "keeps batch work to chosen CPUs", "the cpuset controller",
		  has->cpuset },
		{ "cgroupPressure", "cgroup pressure", "shows how long each service waits",
		  "PSI and a v2 hierarchy", has->cgroup_pressure },
		{ "threadStats", "thread statistics", "show how long each thread waits", "CONFIG_SCHED_INFO",
		  has->thread_stats },
	};

	memcpy(out, all, sizeof(all));
}

static json_t *list_json(struct cpuset cpus)
{
	AUTO_FREE char *list = cpuset_format(&cpus);
	return json_string(list);
}

static json_t *cpu_json(const struct topology *topology)
{
	json_t *detail = json_array();

	for (size_t i = 0; i < topology->n_cpus; i++) {
		const struct topology_cpu *cpu = &topology->cpus[i];
		json_array_append_new(detail, json_pack("{sisisisi}", "id", cpu->id, "core", cpu->core,
		                                        "socket", cpu->socket, "node", cpu->node));
	}
	return json_pack(
		"{sosososisisbsoso}", "model", report_optional_text(topology->model), "vendor",
		report_optional_text(topology->vendor), "online", list_json(topology_online(topology)),
		"sockets", topology->n_sockets, "cores", topology->n_cores, "smt", topology->smt, "turbo",
		topology->turbo == TURBO_UNKNOWN ? json_null() : json_boolean(topology->turbo == TURBO_ON),
		"detail", detail);
}

static json_t *numa_json(const struct topology *topology)
{
	json_t *nodes = json_array();

	for (size_t i = 0; i < topology->n_nodes; i++) {
		const struct topology_node *node = &topology->nodes[i];
		json_array_append_new(
			nodes, json_pack("{sisosIsIsI}", "id", node->id, "cpus",
		                         list_json(topology_cpus_of(topology, TOPOLOGY_NODE, node->id)),
		                         "memoryBytes", (json_int_t)node->memory_bytes, "hugePages2MiBytes",
		                         (json_int_t)node->hugepages_2mi_bytes, "hugePages1GiBytes",
		                         (json_int_t)node->hugepages_1gi_bytes));
	}
	return nodes;
}

static json_t *kubelet_json(const struct machine *machine)
{
	const struct kubelet_cpus *cpus = &machine->kubelet;
	json_t *pods = cpus->known ? json_array() : json_null();

	for (size_t i = 0; i < cpus->n_pods; i++)
		json_array_append_new(
			pods, json_pack("{ssss}", "uid", cpus->pods[i].uid, "cpus", cpus->pods[i].cpus));
	return json_pack("{sosososo}", "cpuManagerPolicy", report_optional_text(cpus->policy), "pinnedCPUs",
	                 cpus->known ? list_json(cpus->pinned) : json_null(), "pinnedPods", pods, "error",
	                 report_optional_text(machine->kubelet_error.text));
}

static json_t *cgroups_json(const struct machine *machine)
{
	const struct kubepods *pods = &machine->kubepods;
	bool known = !machine->cgroup_error.code;
	json_t *mounts = json_object();

	for (enum cgroup_ctrl ctrl = 0; known && ctrl < CTRL_COUNT; ctrl++)
		json_object_set_new(mounts, machine_controller_names[ctrl],
		                    report_optional_text(machine->cgroupfs.mount[ctrl]));
	const char *driver = machine->kubepods_error.code ? NULL : pods->systemd ? "systemd" : "cgroupfs";
	return json_pack("{ss?soss?sosososo}", "mode",
	                 known ? cgroup_mode_name(machine->cgroupfs.mode) : NULL, "mounts", mounts, "driver",
	                 driver, "kubepods", report_optional_text(pods->path[QOS_GUARANTEED]), "burstable",
	                 report_optional_text(pods->path[QOS_BURSTABLE]), "bestEffort",
	                 report_optional_text(pods->path[QOS_BEST_EFFORT]), "error",
	                 report_optional_text(machine->kubepods_error.text));
}

static json_t *protections_json(const struct machine *machine)
{
	struct protection protections[PROTECTIONS];

	if (machine->cgroup_error.code)
		return json_null();
	json_t *out = json_pack("{ss}", "isolation", isolation_name(machine->isolation));
	machine_protections(machine, protections);
	for (size_t i = 0; i < PROTECTIONS; i++)
		json_object_set_new(out, protections[i].key, json_boolean(protections[i].available));
	return out;
}

json_t *machine_json(const struct machine *machine)
{
	return json_pack("{sososososososo}", "kernel", report_optional_text(machine->kernel_release), "cpu",
	                 cpu_json(&machine->topology), "numaNodes", numa_json(&machine->topology), "kubelet",
	                 kubelet_json(machine), "gpus", gpu_view_json(&machine->gpus), "cgroups",
	                 cgroups_json(machine), "protections", protections_json(machine));
}
