#include "host/sched_ext.h"

#include <bpf/bpf.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "base/timestamp.h"
#include "bpf/sched_ext.h"
#include "host/bpf_object.h"
#include "host/topology.h"

extern const unsigned char sched_ext_object[], sched_ext_6_12_object[];
extern const unsigned int sched_ext_object_len, sched_ext_6_12_object_len;

#define HURRY_EVERY_NS (3 * NS_PER_S)

enum {
	WEIGHT_MIN = 10,
	WEIGHT_MAX = 1000 * 1000,
	/* BPF_F_LINK and BPF_STRUCT_OPS, which Debian 12's kernel headers predate. */
	MAP_NEEDS_LINK = 1 << 13,
	ATTACH_STRUCT_OPS = 44,
};

struct sched_ext {
	struct loaded_bpf bpf;
	int link; /* unless libbpf holds it */
	int pods, status;
	uint64_t escapes, vacancies;
	int64_t hurried_ns;
};

enum sched_ext_slot sched_ext_slot(void)
{
	struct str text;
	char space[64];

	if (file_peek(AT_FDCWD, "/sys/kernel/sched_ext/state", space, sizeof(space), &text, NULL) < 0)
		return SCHED_EXT_ABSENT;
	if (str_is(text, "disabled"))
		return SCHED_EXT_FREE;
	bool ours = str_is(text, "enabled") &&
	            file_peek(AT_FDCWD, "/sys/kernel/sched_ext/root/ops", space, sizeof(space), &text,
	                      NULL) == 0 &&
	            str_is(text, SCHED_EXT_NAME);
	return ours ? SCHED_EXT_OURS : SCHED_EXT_TAKEN;
}

static int link_siblings(struct sched_ext *scheduler, struct err *err)
{
	int map = bpf_map__fd(loaded_bpf_map(&scheduler->bpf, "cpus"));
	struct topology topology;
	int r = topology_read("/sys", "/proc", &topology, err);

	if (r < 0)
		return r;
	for (const struct topology_cpu *cpu = topology.cpus; r == 0 && cpu < topology.cpus + topology.n_cpus;
	     cpu++) {
		struct cpuset core = topology_cpus_of(&topology, TOPOLOGY_CORE, cpu->core);
		int next = cpuset_next(&core, cpu->id + 1);
		struct sched_ext_cpu state = { .next_sibling = next >= 0 ? next : cpuset_next(&core, 0) };
		uint32_t key = cpu->id;

		if (bpf_map_update_elem(map, &key, &state, BPF_ANY) < 0)
			r = err_sys(err, "tell the scheduler of CPU %d", cpu->id);
	}
	topology_clear(&topology);
	return r;
}

static int read_status(const struct sched_ext *scheduler, struct sched_ext_status *status, struct err *err)
{
	if (bpf_map_lookup_elem(scheduler->status, &(uint32_t){ 0 }, status) < 0)
		return err_sys(err, "read the scheduler's status");
	if (!status->ended)
		return 0;
	return err_set(err, ECANCELED, "the kernel has unloaded the scheduler: %.*s%s%.*s",
	               (int)sizeof(status->reason), status->reason, status->message[0] ? ": " : "",
	               (int)sizeof(status->message), status->message);
}

/* Without a link the scheduler would stay loaded after our death. libbpf makes one only from 1.2 on. */
static int enable(struct sched_ext *scheduler, struct err *err)
{
	struct bpf_map *operations = loaded_bpf_map(&scheduler->bpf, "scheduler");
	struct bpf_link *link = bpf_map__attach_struct_ops(operations);

	if (!link)
		return err_sys(err, "enable the scheduler");
	*VEC_PUSH(&scheduler->bpf.links) = link;
	if (libbpf_major_version() > 1 || libbpf_minor_version() >= 2)
		return 0;
	scheduler->link =
		bpf_link_create(bpf_map__fd(operations), 0, (enum bpf_attach_type)ATTACH_STRUCT_OPS, NULL);
	return scheduler->link < 0 ? err_sys(err, "enable the scheduler") : 0;
}

static int start(struct sched_ext *scheduler, bool avoid_busy_siblings, struct err *err)
{
	struct loaded_bpf *bpf = &scheduler->bpf;
	struct sched_ext_status status;
	struct timespec jiffy;

	clock_getres(CLOCK_MONOTONIC_COARSE, &jiffy);
	struct sched_ext_settings settings = { MAX(libbpf_num_possible_cpus(), 1), avoid_busy_siblings,
		                               jiffy.tv_nsec };
	if (bpf_check_allowed(err) < 0)
		return -err->code;
	bool renamed = kernel_has_function("scx_bpf_dsq_move");
	if (loaded_bpf_open(bpf, renamed ? sched_ext_object : sched_ext_6_12_object,
	                    renamed ? sched_ext_object_len : sched_ext_6_12_object_len, &settings,
	                    sizeof(settings), err) < 0)
		return -err->code;
	bpf_map__set_map_flags(loaded_bpf_map(bpf, "scheduler"), MAP_NEEDS_LINK);
	bpf_program__set_flags(bpf_object__find_program_by_name(bpf->object, "init"), BPF_F_SLEEPABLE);
	loaded_bpf_use(bpf, "on_switch", avoid_busy_siblings);
	if (loaded_bpf_load(bpf, err) < 0 || (avoid_busy_siblings && link_siblings(scheduler, err) < 0))
		return -err->code;
	scheduler->pods = bpf_map__fd(loaded_bpf_map(bpf, "pods"));
	scheduler->status = bpf_map__fd(loaded_bpf_map(bpf, ".data.status"));
	if (enable(scheduler, err) < 0 || loaded_bpf_attach(bpf, err) < 0)
		return -err->code;
	/* The kernel reports a failure to start as it would a later one. */
	return read_status(scheduler, &status, err);
}

int sched_ext_start(bool avoid_busy_siblings, struct sched_ext **out, struct err *err)
{
	struct sched_ext *scheduler = xcalloc(1, sizeof(*scheduler));

	scheduler->link = -1;
	int r = start(scheduler, avoid_busy_siblings, err);
	if (r < 0)
		sched_ext_stop(scheduler);
	else
		*out = scheduler;
	return r;
}

void sched_ext_stop(struct sched_ext *scheduler)
{
	if (!scheduler)
		return;
	fd_drop(&scheduler->link);
	loaded_bpf_close(&scheduler->bpf);
	free(scheduler);
}

int sched_ext_check(struct sched_ext *scheduler, int64_t now_ns, struct err *err)
{
	struct sched_ext_status status;
	int r = read_status(scheduler, &status, err);

	if (r < 0)
		return r;
	if (now_ns - scheduler->hurried_ns >= HURRY_EVERY_NS) {
		scheduler->hurried_ns = now_ns;
		/* If this fails, the kernel's watchdog may unload the scheduler, and we report that. */
		bpf_prog_test_run_opts(bpf_program__fd(bpf_object__find_program_by_name(scheduler->bpf.object,
		                                                                        "hurry_overdue")),
		                       &(struct bpf_test_run_opts){ .sz = sizeof(struct bpf_test_run_opts) });
	}
	bool escaped = status.escapes != scheduler->escapes;
	scheduler->escapes = status.escapes;
	scheduler->vacancies = status.vacancies;
	return escaped;
}

int64_t sched_ext_vacancies(const struct sched_ext *scheduler)
{
	return (int64_t)scheduler->vacancies;
}

int sched_ext_set_pod(struct sched_ext *scheduler, struct sched_ext_entry *entry, struct cgroup cg,
                      int64_t request_mcpu, struct err *err)
{
	struct sched_ext_pod pod = { CLAMP(request_mcpu, WEIGHT_MIN, WEIGHT_MAX), entry->escapes };
	struct stat directory;

	if (entry->weight == pod.weight)
		return 0;
	/* A cgroup's id is the inode number of its directory. */
	if (fstatat(cg.fs->fd[CTRL_CPU], cg.path, &directory, 0) < 0)
		return err_sys(err, "find cgroup %s", cg.path);
	entry->cgroup_id = directory.st_ino;
	if (bpf_map_update_elem(scheduler->pods, &entry->cgroup_id, &pod, BPF_ANY) < 0)
		return err_sys(err, "tell the scheduler of cgroup %s", cg.path);
	entry->weight = pod.weight;
	return 0;
}

void sched_ext_forget_pod(struct sched_ext *scheduler, struct sched_ext_entry *entry)
{
	if (scheduler && entry->weight)
		bpf_map_delete_elem(scheduler->pods, &entry->cgroup_id);
	*entry = (struct sched_ext_entry){ 0 };
}

bool sched_ext_pod_escaped(struct sched_ext *scheduler, struct sched_ext_entry *entry)
{
	struct sched_ext_pod pod;

	if (!entry->weight || bpf_map_lookup_elem(scheduler->pods, &entry->cgroup_id, &pod) < 0 ||
	    pod.escapes == entry->escapes)
		return false;
	entry->escapes = pod.escapes;
	return true;
}
