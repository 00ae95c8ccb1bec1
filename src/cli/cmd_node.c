#include "agent/koordinator/gpu_view.h"
#include "cli/agent_flags.h"
#include "cli/commands.h"
#include "cli/flags.h"
#include "cli/gpu_table.h"
#include "cli/machine.h"
#include "cli/probe_report.h"
#include "cli/table.h"
#include "model/quantity.h"

#define DRAWING_COLUMNS 100

static const char *plural(size_t count)
{
	return count == 1 ? "" : "s";
}

/* One core's threads, as "[4 12*]". Returns its width. */
static size_t draw_core(struct buf *out, const struct cpuset *threads, const struct cpuset *pinned)
{
	size_t start = out->len, invisible = 0;

	CPUSET_EACH (cpu, threads) {
		bool is_pinned = cpuset_has(pinned, cpu);
		const char *on = is_pinned ? output_colour(COLOUR_YELLOW) : "",
			   *off = is_pinned ? output_colour(COLOUR_NONE) : "";
		buf_printf(out, "%s%s%d%s%s", out->len == start ? " [" : " ", on, cpu, is_pinned ? "*" : "",
		           off);
		invisible += strlen(on) + strlen(off);
	}
	buf_putc(out, ']');
	return out->len - start - invisible;
}

static void draw_cores(const struct machine *machine, struct cpuset cpus)
{
	size_t column = 0;

	for (int cpu; (cpu = cpuset_next(&cpus, 0)) >= 0;) {
		struct cpuset threads = topology_cpus_of(&machine->topology, TOPOLOGY_CORE,
		                                         topology_cpu(&machine->topology, cpu)->core);
		AUTO_BUF struct buf core = BUF(1 << 20);
		size_t width = draw_core(&core, &threads, &machine->kubelet.pinned);
		if (column == 0 || column + width > DRAWING_COLUMNS) {
			printf("%s     ", column ? "\n" : "");
			column = 5;
		}
		fputs(buf_cstr(&core), stdout);
		column += width;
		cpuset_subtract(&cpus, &threads);
	}
	if (column)
		putchar('\n');
}

static void draw_numa_node(const struct machine *machine, const struct topology_node *node,
                           struct cpuset cpus)
{
	AUTO_FREE char *list = cpuset_format(&cpus);
	AUTO_BUF struct buf extras = BUF(4096);
	int64_t huge_bytes = add_saturating(node->hugepages_2mi_bytes, node->hugepages_1gi_bytes);
	char bytes[QUANTITY_TEXT_SIZE];

	if (huge_bytes)
		buf_printf(&extras, " (%s in huge pages)", bytes_format(huge_bytes, bytes));
	if (list[0])
		buf_printf(&extras, ", CPUs %.1000s", list);
	for (size_t i = 0; i < machine->gpus.n_gpus; i++)
		if (machine->gpus.gpus[i].card.numa_node == node->id)
			buf_printf(&extras, ", GPU %d", machine->gpus.gpus[i].card.minor);
	output_line("    NUMA node %d: %s%s", node->id, bytes_format(node->memory_bytes, bytes),
	            buf_cstr(&extras));
	draw_cores(machine, cpus);
}

/* Socket -1 stands for the NUMA nodes that have no CPUs. */
static void draw_socket(const struct machine *machine, int socket)
{
	const struct topology *topology = &machine->topology;
	struct cpuset of_socket = topology_cpus_of(topology, TOPOLOGY_SOCKET, socket);
	bool titled = false;

	for (size_t i = 0; i < topology->n_nodes; i++) {
		struct cpuset cpus = topology_cpus_of(topology, TOPOLOGY_NODE, topology->nodes[i].id);
		bool memory_only = cpuset_is_empty(&cpus);
		cpuset_intersect(&cpus, &of_socket);
		if (socket < 0 ? !memory_only : cpuset_is_empty(&cpus))
			continue;
		if (!titled && socket < 0)
			output_line("  Memory without CPUs");
		else if (!titled)
			output_line("  Socket %d", socket);
		titled = true;
		draw_numa_node(machine, &topology->nodes[i], cpus);
	}
}

static void print_cpus(const struct machine *machine)
{
	const struct topology *topology = &machine->topology;

	output_line("CPUs: %zu on %d core%s in %d socket%s, SMT %s%s%s", topology->n_cpus, topology->n_cores,
	            plural((size_t)topology->n_cores), topology->n_sockets,
	            plural((size_t)topology->n_sockets), topology->smt ? "on" : "off",
	            topology->model[0] ? "; " : "", topology->model);
	for (int socket = 0; socket < topology->n_sockets; socket++)
		draw_socket(machine, socket);
	draw_socket(machine, -1);
}

static void print_pinned(const struct machine *machine)
{
	const struct kubelet_cpus *cpus = &machine->kubelet;
	AUTO_FREE char *list = cpuset_format(&cpus->pinned);
	AUTO_TABLE struct table table = { .indent = 2 };

	if (!cpus->known) {
		output_line("Pinned CPUs: %s",
		            machine->kubelet_error.code == ENOENT ? "no kubelet found" : "unknown");
		output_line("  %s", machine->kubelet_error.text);
		return;
	}
	output_line("Pinned CPUs%s: %s, under the kubelet's policy \"%s\"", list[0] ? " (*)" : "",
	            list[0] ? list : "none", cpus->policy);
	if (cpus->n_pods)
		table_header(&table, "POD UID\tCPUS");
	for (size_t i = 0; i < cpus->n_pods; i++) {
		table_cell(&table, "%s", cpus->pods[i].uid);
		table_cell(&table, "%s", cpus->pods[i].cpus);
		table_end_row(&table);
	}
	table_print(&table);
}

static void add_pair(struct table *table, const char *name, const char *value)
{
	table_cell(table, "%s", name);
	table_cell(table, "%s", value);
	table_end_row(table);
}

static void print_cgroups(const struct machine *machine)
{
	const struct cgroupfs *fs = &machine->cgroupfs;
	AUTO_TABLE struct table table = { .indent = 2 };

	if (machine->kubepods_error.code)
		output_line("Cgroups: %s", cgroup_mode_name(fs->mode));
	else
		output_line("Cgroups: %s, with the kubelet's %s driver", cgroup_mode_name(fs->mode),
		            machine->kubepods.systemd ? "systemd" : "cgroupfs");
	if (fs->mode == CGROUP_V2)
		add_pair(&table, "mount", fs->mount[CTRL_CPU]);
	for (enum cgroup_ctrl ctrl = 0; fs->mode != CGROUP_V2 && ctrl < CTRL_COUNT; ctrl++)
		add_pair(&table, machine_controller_names[ctrl], fs->mount[ctrl] ?: "not mounted");
	add_pair(&table, "pods", machine->kubepods.path[QOS_GUARANTEED] ?: machine->kubepods_error.text);
	table_print(&table);
}

static void print_protections(const struct machine *machine)
{
	struct protection protections[PROTECTIONS];
	AUTO_TABLE struct table table = { .indent = 2 };

	output_line("Isolation: %s, the best that Linux %s allows", isolation_name(machine->isolation),
	            machine->kernel_release);
	machine_protections(machine, protections);
	table_header(&table, "PROTECTION\tAVAILABLE\tWHAT FOR");
	for (const struct protection *each = protections; each < protections + PROTECTIONS; each++) {
		table_cell(&table, "%s", each->name);
		table_cell(&table, "%s%s", each->available ? "yes" : "no: needs ",
		           each->available ? "" : each->needs);
		table_colour(&table, each->available ? COLOUR_GREEN : COLOUR_YELLOW);
		table_cell(&table, "%s", each->use);
		table_end_row(&table);
	}
	table_print(&table);
}

static void print_machine(const struct machine *machine)
{
	json_t *gpus = gpu_view_json(&machine->gpus);

	print_cpus(machine);
	putchar('\n');
	print_pinned(machine);
	putchar('\n');
	gpu_table_print(gpus);
	json_decref(gpus);
	putchar('\n');
	if (machine->cgroup_error.code) {
		output_line("Cgroups and isolation: unknown");
		output_line("  %s", machine->cgroup_error.text);
		return;
	}
	print_cgroups(machine);
	putchar('\n');
	print_protections(machine);
}

static int probe_machine(const struct agent_options *paths, const struct machine *machine,
                         struct probe *probe, struct err *err)
{
	struct procfs proc;

	*err = machine->cgroup_error;
	if (err->code || procfs_open(paths->procfs, &proc, err) < 0)
		return -err->code;
	fputs("Measuring for about 20 s, with every CPU busy.\n", stderr);
	int r = probe_run(&machine->cgroupfs, &proc, probe, err);
	procfs_close(&proc);
	return r;
}

/* `probe` is NULL if there was none. */
static int report(const struct machine *machine, const struct probe *probe, enum output_format format,
                  struct err *err)
{
	if (format == OUTPUT_TABLE) {
		if (probe)
			probe_print(probe, machine->kernel_release);
		else
			print_machine(machine);
		return 0;
	}
	json_t *document = machine_json(machine);
	if (probe)
		json_object_set_new(document, "probe", probe_json(probe));
	int r = output_document(format, document, err);
	json_decref(document);
	return r;
}

int cmd_node(int argc, char **argv)
{
	struct agent_options paths = agent_default_options();
	enum output_format format = OUTPUT_TABLE;
	bool measure = false;
	const struct flag flags[] = {
		OUTPUT_FLAG(&format),
		{ "probe", 0, NULL, "Measure each isolation here: 20 s, as root, with every CPU busy",
		  .on = &measure },
		AGENT_HOST_FLAGS(&paths),
		{ 0 },
	};
	const struct usage usage = {
		.synopsis = "gleaner node [flags]",
		.description = "Shows this machine: sockets, NUMA nodes and cores, the CPUs that the\n"
			       "kubelet has pinned, GPUs, the cgroup layout, and which protections its\n"
			       "kernel allows. It needs no cluster, and only reads unless it is to probe.",
		.examples = "  gleaner node\n  sudo gleaner node --probe\n  gleaner node -o json | jq "
			    ".gpus.cards",
		.flags = { flags },
	};
	struct machine machine;
	struct probe probe;
	struct err err;

	int rc = flags_parse(&usage, argc, argv);
	if (rc <= 0)
		return flags_exit(rc);
	if (machine_read(&paths, &machine, &err) < 0)
		return output_error("%s", err.text);
	rc = measure ? probe_machine(&paths, &machine, &probe, &err) : 0;
	if (rc == 0)
		rc = report(&machine, measure ? &probe : NULL, format, &err);
	machine_clear(&machine);
	return rc < 0 ? output_error("%s", err.text) : EXIT_YES;
}
