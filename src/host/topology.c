#include "host/topology.h"

#include <stdio.h>
#include <unistd.h>

#include "base/file.h"
#include "base/mem.h"

#define KIB INT64_C(1024)
/* Every other CPU of the largest machine. */
#define CPU_LIST_MAX_BYTES (32 << 10)

static int read_list(int dir, const char *path, struct cpuset *out, struct err *err)
{
	AUTO_BUF struct buf text = BUF(CPU_LIST_MAX_BYTES);
	int rc = file_read(dir, path, &text, err);
	if (rc < 0)
		return rc;
	if (cpuset_parse(buf_cstr(&text), text.len, out, err) < 0)
		return err_wrap(err, "%s", path);
	return 0;
}

struct cpuset topology_read_isolated(const char *sysfs)
{
	AUTO_FREE char *path = xasprintf("%s/devices/system/cpu/isolated", sysfs);
	struct cpuset isolated;
	struct err err;

	return read_list(AT_FDCWD, path, &isolated, &err) < 0 ? (struct cpuset){ 0 } : isolated;
}

int topology_read_online(const char *sysfs, struct cpuset *out, struct err *err)
{
	AUTO_FREE char *path = xasprintf("%s/devices/system/cpu/online", sysfs);
	struct cpuset online;
	int rc = read_list(AT_FDCWD, path, &online, err);
	if (rc < 0)
		return rc;
	if (cpuset_is_empty(&online))
		return err_set(err, EINVAL, "%s names no CPU", path);
	*out = online;
	return 0;
}

/* Numbers things from 0 in the order that they first appear. */
struct numbering {
	VEC(int64_t) keys;
};

static void numbering_drop(struct numbering *numbering)
{
	free(numbering->keys.at);
}

static int number_of(struct numbering *numbering, int64_t key)
{
	for (size_t i = 0; i < numbering->keys.len; i++)
		if (numbering->keys.at[i] == key)
			return (int)i;
	*VEC_PUSH(&numbering->keys) = key;
	return (int)numbering->keys.len - 1;
}

/* core_id repeats across sockets and dies, so a core goes by its first thread. */
static int read_place(int sys, int cpu, int64_t *first_thread, int64_t *package, struct err *err)
{
	char path[96];
	struct cpuset threads;

	snprintf(path, sizeof(path), "devices/system/cpu/cpu%d/topology/thread_siblings_list", cpu);
	int rc = read_list(sys, path, &threads, err);
	if (rc < 0)
		return rc;
	cpuset_add(&threads, cpu);
	*first_thread = cpuset_next(&threads, 0);
	snprintf(path, sizeof(path), "devices/system/cpu/cpu%d/topology/physical_package_id", cpu);
	return file_read_int(sys, path, package, err);
}

static int read_cpus(int sys, const struct cpuset *online, struct topology *topology, struct err *err)
{
	__attribute__((cleanup(numbering_drop))) struct numbering cores = { 0 }, sockets = { 0 };
	char path[64];

	/* Some sandboxed kernels list their CPUs and say nothing more of them. */
	snprintf(path, sizeof(path), "devices/system/cpu/cpu%d/topology", cpuset_next(online, 0));
	bool flat = faccessat(sys, path, F_OK, 0) < 0 && errno == ENOENT;

	topology->cpus = xcalloc((size_t)cpuset_count(online), sizeof(*topology->cpus));
	CPUSET_EACH (id, online) {
		int64_t first_thread = id, package = 0;
		int rc = flat ? 0 : read_place(sys, id, &first_thread, &package, err);
		if (rc < 0)
			return rc;
		topology->cpus[topology->n_cpus++] = (struct topology_cpu){
			.id = id,
			.core = number_of(&cores, first_thread),
			.socket = number_of(&sockets, package),
		};
	}
	topology->n_cores = (int)cores.keys.len;
	topology->n_sockets = (int)sockets.keys.len;
	topology->smt = cores.keys.len < topology->n_cpus;
	return 0;
}

/* The number after `key` in a meminfo file, whose lines may begin "Node 0". */
static int64_t meminfo_bytes(struct str text, const char *key)
{
	struct str word;
	int64_t kib;

	while (str_word(&text, &word))
		if (str_is(word, key))
			return str_word(&text, &word) && str_to_int(word, &kib) ? mul_saturating(kib, KIB)
			                                                        : -1;
	return -1;
}

static int64_t hugepage_bytes(int sys, const char *dir, int page_kib)
{
	AUTO_FREE char *path = xasprintf("%s/hugepages/hugepages-%dkB/nr_hugepages", dir, page_kib);
	struct err ignored;
	int64_t pages;

	if (file_read_int(sys, path, &pages, &ignored) < 0 || pages < 0)
		return 0;
	return mul_saturating(pages, page_kib * KIB);
}

static int add_node(int sys, int meminfo_dir, const char *meminfo, const char *dir, int id,
                    struct topology *topology, struct err *err)
{
	char space[256];
	struct str text;
	int rc = file_peek(meminfo_dir, meminfo, space, sizeof(space), &text, err);
	if (rc < 0)
		return rc;
	struct topology_node node = {
		.id = id,
		.memory_bytes = meminfo_bytes(text, "MemTotal:"),
		.hugepages_2mi_bytes = hugepage_bytes(sys, dir, 2 << 10),
		.hugepages_1gi_bytes = hugepage_bytes(sys, dir, 1 << 20),
	};
	if (node.memory_bytes < 0)
		return err_set(err, EINVAL, "%s has no MemTotal", meminfo);
	topology->nodes = xrealloc(topology->nodes, topology->n_nodes + 1, sizeof(node));
	topology->nodes[topology->n_nodes++] = node;
	return 0;
}

static int read_node(int sys, int id, struct topology *topology, struct err *err)
{
	AUTO_FREE char *dir = xasprintf("devices/system/node/node%d", id);
	AUTO_FREE char *cpulist = xasprintf("%s/cpulist", dir);
	AUTO_FREE char *meminfo = xasprintf("%s/meminfo", dir);
	struct cpuset cpus;

	int rc = read_list(sys, cpulist, &cpus, err);
	if (rc < 0)
		return rc;
	for (size_t i = 0; i < topology->n_cpus; i++)
		if (cpuset_has(&cpus, topology->cpus[i].id))
			topology->cpus[i].node = id;
	return add_node(sys, sys, meminfo, dir, id, topology, err);
}

static int read_nodes(int sys, const char *procfs, struct topology *topology, struct err *err)
{
	AUTO_DIR DIR *dir = dir_open(sys, "devices/system/node");
	if (!dir && errno != ENOENT)
		return err_sys(err, "open devices/system/node");

	struct cpuset ids = { 0 };
	for (const char *entry; dir && (entry = dir_next_dir(dir));) {
		struct str name = str_of(entry);
		int64_t id;
		if (str_skip(&name, "node") && str_to_int(name, &id))
			cpuset_add(&ids, (int)CLAMP(id, -1, CPUSET_MAX_CPUS));
	}
	if (cpuset_is_empty(&ids)) {
		AUTO_FREE char *meminfo = xasprintf("%s/meminfo", procfs);
		return add_node(sys, AT_FDCWD, meminfo, "kernel/mm", 0, topology, err);
	}
	CPUSET_EACH (id, &ids) {
		int rc = read_node(sys, id, topology, err);
		if (rc < 0)
			return rc;
	}
	return 0;
}

void firmware_text_clean(char *text)
{
	for (; *text; text++)
		if (*text < ' ' || *text > '~')
			*text = '?';
}

/* None of these is needed, and many machines have none of them. */
static void read_basics(int sys, const char *procfs, struct topology *topology)
{
	AUTO_FREE char *cpuinfo = xasprintf("%s/cpuinfo", procfs);
	char space[1024];
	struct str text = { 0 }, line, key;
	struct err ignored;
	int64_t value;

	(void)file_peek(AT_FDCWD, cpuinfo, space, sizeof(space), &text, &ignored);
	while (str_next(&text, '\n', &line) && str_next(&line, ':', &key)) {
		if (str_is(str_trim(key), "model name") || str_is(str_trim(key), "Model Name"))
			str_copy(topology->model, sizeof(topology->model), str_trim(line));
		else if (str_is(str_trim(key), "vendor_id"))
			str_copy(topology->vendor, sizeof(topology->vendor), str_trim(line));
	}
	firmware_text_clean(topology->model);
	firmware_text_clean(topology->vendor);
	if (file_peek(sys, "fs/resctrl/info/L3/cbm_mask", space, sizeof(space), &text, &ignored) >= 0)
		str_copy(topology->l3_mask, sizeof(topology->l3_mask), text);
	if (file_read_int(sys, "devices/system/cpu/intel_pstate/no_turbo", &value, &ignored) >= 0)
		topology->turbo = value ? TURBO_OFF : TURBO_ON;
	else if (file_read_int(sys, "devices/system/cpu/cpufreq/boost", &value, &ignored) >= 0)
		topology->turbo = value ? TURBO_ON : TURBO_OFF;
}

int topology_read(const char *sysfs, const char *procfs, struct topology *out, struct err *err)
{
	struct cpuset online;
	int rc = topology_read_online(sysfs, &online, err);
	if (rc < 0)
		return rc;
	AUTO_FD int sys = open(sysfs, O_PATH | O_DIRECTORY | O_CLOEXEC);
	if (sys < 0)
		return err_sys(err, "open %s", sysfs);

	struct topology topology = { 0 };
	if (read_cpus(sys, &online, &topology, err) < 0 || read_nodes(sys, procfs, &topology, err) < 0) {
		topology_clear(&topology);
		return err_wrap(err, "%s", sysfs);
	}
	read_basics(sys, procfs, &topology);
	*out = topology;
	return 0;
}

bool topology_refresh_memory(const char *sysfs, const char *procfs, struct topology *topology)
{
	AUTO_FD int sys = open(sysfs, O_PATH | O_DIRECTORY | O_CLOEXEC);
	struct topology fresh = { 0 };
	struct err ignored;
	bool changed = false;

	if (sys >= 0 && read_nodes(sys, procfs, &fresh, &ignored) == 0) {
		for (size_t i = 0; i < MIN(fresh.n_nodes, topology->n_nodes); i++) {
			struct topology_node *node = &topology->nodes[i], *now = &fresh.nodes[i];
			if (node->id != now->id)
				break;
			changed |= node->memory_bytes != now->memory_bytes ||
			           node->hugepages_2mi_bytes != now->hugepages_2mi_bytes ||
			           node->hugepages_1gi_bytes != now->hugepages_1gi_bytes;
			*node = *now;
		}
	}
	topology_clear(&fresh);
	return changed;
}

int64_t topology_node_used_bytes(const char *sysfs, int node)
{
	static const char *const available[] = { "MemFree:", "Active(file):", "Inactive(file):",
		                                 "SReclaimable:" };
	AUTO_FREE char *path = xasprintf("%s/devices/system/node/node%d/meminfo", sysfs, node);
	char space[4096];
	struct str text;
	struct err ignored;

	if (file_peek(AT_FDCWD, path, space, sizeof(space), &text, &ignored) < 0)
		return -1;
	int64_t used_bytes = meminfo_bytes(text, "MemTotal:");
	for (size_t i = 0; i < ARRAY_LEN(available); i++) {
		int64_t bytes = meminfo_bytes(text, available[i]);
		if (used_bytes < 0 || bytes < 0)
			return -1;
		used_bytes = MAX(0, used_bytes - bytes);
	}
	return used_bytes;
}
