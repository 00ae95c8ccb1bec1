/* Each control, through one sync of a pod on a fake cgroup tree. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <sched.h>
#include <signal.h>
#include <sys/wait.h>
#include <sys/xattr.h>

#include "enforce/pod_sync.h"
#include "fake_pod.h"
#include "host/cpuset_narrowing.h"

static struct {
	struct cgroupfs fs;
	struct procfs proc;
	struct kernel_features kernel;
	struct control_settings settings;
	struct fake_pod pod;
	struct pod_state state;
	struct sync_request request;
	pid_t child;
} rig;

static int set_up(bool v2)
{
	struct err err;

	fake_node_make(v2);
	memset(&rig, 0, sizeof(rig));
	AUTO_FREE char *mount = xasprintf("%s/cgroup", fake.dir);
	assert_int_equal(cgroupfs_open(mount, &rig.fs, &err), 0);
	assert_int_equal(procfs_open("/proc", &rig.proc, &err), 0);
	rig.kernel = (struct kernel_features){ .cpu_idle = true, .cpu_quota = true, .memory_limit = true };
	rig.settings = (struct control_settings){ .batch_limits = true, .ceiling_mcpu = NO_LIMIT };
	rig.pod = (struct fake_pod){ ASKS_BATCH("500", "64Mi"), .qos = QOS_BEST_EFFORT };
	fake_pod_make(&rig.pod, NULL);
	rig.request = (struct sync_request){ &rig.fs,
		                             &rig.proc,
		                             &rig.kernel,
		                             &rig.settings,
		                             .spec = fake_pod_spec(&rig.pod),
		                             .qos = QOS_BEST_EFFORT,
		                             .share_mcpu = NO_LIMIT,
		                             .processes = true };
	return 0;
}

static int set_up_v1(void **state)
{
	return set_up(false);
}

static int set_up_v2(void **state)
{
	return set_up(true);
}

static int tear_down(void **state)
{
	if (rig.child && kill(rig.child, SIGKILL) == 0)
		waitpid(rig.child, NULL, 0);
	pod_free((struct pod *)rig.request.spec);
	pod_state_clear(&rig.state);
	procfs_close(&rig.proc);
	cgroupfs_close(&rig.fs);
	fake_node_remove();
	return 0;
}

static struct sync_result sync_now(void)
{
	rig.request.now_ns = fake.now_ns;
	pod_state_list(&rig.state, (struct cgroup){ &rig.fs, rig.pod.cgroup }, NULL, fake.now_ns);
	struct sync_result result = pod_sync(&rig.state, &rig.request);
	if (result.err.code)
		fail_msg("%s", result.err.text);
	return result;
}

static void undo(void)
{
	rig.settings = CONTROL_SETTINGS_OFF;
	sync_now();
}

static void respecify(const char *resources)
{
	pod_free((struct pod *)rig.request.spec);
	rig.pod.resources = resources;
	rig.request.spec = resources ? fake_pod_spec(&rig.pod) : NULL;
}

static void start_process(void)
{
	rig.child = fork();
	if (rig.child == 0) {
		alarm(60);
		pause();
		_exit(0);
	}
	set_process(rig.pod.container, rig.child);
}

static int64_t oom_score(void)
{
	int64_t score = 0;

	assert_int_equal(proc_get_oom_score(&rig.proc, rig.child, &score), 0);
	return score;
}

static void a_second_sync_writes_nothing_and_a_repair_is_counted(void **state)
{
	assert_int_equal(sync_now().repairs, 0);
	fake.writes = 0;
	assert_int_equal(sync_now().writes, 0);
	assert_int_equal(fake.writes, 0);
	set_memory_limit(rig.pod.container, 900);
	assert_int_equal(sync_now().repairs, 1);
}

static void memory_limit(void **state)
{
	sync_now();
	assert_int_equal(memory_limit_of(rig.pod.cgroup), 64 * MIB);
	assert_int_equal(memory_limit_of(rig.pod.container), 64 * MIB);
	undo();
	assert_int_equal(memory_limit_of(rig.pod.cgroup), NO_LIMIT);
	assert_int_equal(memory_limit_of(rig.pod.container), NO_LIMIT);
}

static void a_memory_limit_never_goes_below_what_reclaim_can_free(void **state)
{
	set_memory(rig.pod.cgroup, 100, 0, 0);
	sync_now();
	assert_int_equal(memory_limit_of(rig.pod.cgroup), 108 * MIB);
	assert_true(pod_state_over_limit(&rig.state));
	set_memory(rig.pod.cgroup, 10, 0, 0);
	sync_now();
	assert_int_equal(memory_limit_of(rig.pod.cgroup), 64 * MIB);
	assert_false(pod_state_over_limit(&rig.state));
}

static void count_deferred(void *count, const struct slow_write *write)
{
	assert_string_equal(write->path, rig.pod.cgroup);
	++*(int *)count;
}

static void a_write_that_reclaims_is_deferred_and_goes_in_steps(void **state)
{
	int deferred = 0;

	set_memory(rig.pod.cgroup, 10, 290, 0);
	rig.request.defer = count_deferred;
	rig.request.ctx = &deferred;
	sync_now();
	assert_int_equal(deferred, 1);
	assert_int_equal(memory_limit_of(rig.pod.cgroup), NO_LIMIT);
	rig.request.defer = NULL;
	sync_now();
	assert_int_equal(memory_limit_of(rig.pod.cgroup), (300 - 64) * MIB);
}

static void a_pod_with_no_memory_limit_is_capped(void **state)
{
	respecify("{'limits': {'kubernetes.io/batch-cpu': '500'}}");
	rig.settings.cap_pct = 90;
	rig.request.cap = (struct memory_cap_input){ 90, 70, 1000 * MIB, .node_used_bytes = 400 * MIB };
	sync_now();
	assert_int_equal(memory_limit_of(rig.pod.cgroup), 500 * MIB);
	assert_int_equal(memory_limit_of(rig.pod.container), NO_LIMIT);
}

static void the_kubelets_tighter_limits_stay(void **state)
{
	respecify("{'limits': {'kubernetes.io/batch-cpu': '500', 'kubernetes.io/batch-memory': '64Mi',"
	          " 'cpu': '200m', 'memory': '32Mi'}}");
	set_memory_limit(rig.pod.container, 32);
	put(rig.pod.container, by_version("cpu.cfs_quota_us", "cpu.max"), "%s",
	    by_version("20000", "20000 100000"));
	rig.request.qos = QOS_BURSTABLE;
	sync_now();
	assert_int_equal(memory_limit_of(rig.pod.container), 32 * MIB);
	undo();
	assert_int_equal(memory_limit_of(rig.pod.container), 32 * MIB);
	assert_int_equal(quota_us_of(rig.pod.container), 20000);
}

static void cpu_idle(void **state)
{
	rig.settings.cpu_idle = true;
	sync_now();
	assert_string_equal(get(rig.pod.cgroup, "cpu.idle"), "1");
	assert_string_equal(get(rig.pod.container, "cpu.idle"), "0");
	undo();
	assert_string_equal(get(rig.pod.cgroup, "cpu.idle"), "0");

	rig.settings.cpu_idle = true;
	rig.request.qos = QOS_BURSTABLE;
	sync_now();
	assert_string_equal(get(rig.pod.cgroup, "cpu.idle"), "0");
}

/* The kubelet writes a new pod's weight and reads it back, and cpu.idle would make that fail. */
static void a_new_pod_is_not_made_idle_until_the_kubelet_is_done(void **state)
{
	remove_cgroup(rig.pod.container);
	rig.settings.cpu_idle = true;
	assert_true(sync_now().unfinished);
	assert_int_equal(quota_us_of(rig.pod.cgroup), 50000);
	fake.now_ns += 900 * NS_PER_MS;
	sync_now();
	assert_string_equal(get(rig.pod.cgroup, "cpu.idle"), "0");
	fake.now_ns += 100 * NS_PER_MS;
	sync_now();
	assert_string_equal(get(rig.pod.cgroup, "cpu.idle"), "1");
}

static void cpu_weight(void **state)
{
	int64_t least = weight_of(rig.pod.cgroup);

	sync_now();
	assert_int_equal(weight_of(rig.pod.container), fake.v2 ? 20 : 512);
	assert_int_equal(weight_of(rig.pod.cgroup), least);
	undo();
	assert_int_equal(weight_of(rig.pod.container), least);
}

/* As runc checks on an update. */
static void a_weight_that_was_just_written_reads_back(void **state)
{
	sync_now();
	int64_t ours = weight_of(rig.pod.container);
	put(rig.pod.container, by_version("cpu.shares", "cpu.weight"), "7");
	assert_true(sync_now().unfinished);
	fake.now_ns += 249 * NS_PER_MS;
	sync_now();
	assert_int_equal(weight_of(rig.pod.container), 7);
	fake.now_ns += NS_PER_MS;
	sync_now();
	assert_int_equal(weight_of(rig.pod.container), ours);
}

/* The fake v1 fails the test if a parent and its child are written in the wrong order. */
static void cpu_quota(void **state)
{
	sync_now();
	assert_int_equal(quota_us_of(rig.pod.cgroup), 50000);
	assert_int_equal(quota_us_of(rig.pod.container), 50000);
	rig.request.share_mcpu = 100;
	sync_now();
	assert_int_equal(quota_us_of(rig.pod.cgroup), 10000);
	rig.request.share_mcpu = NO_LIMIT;
	sync_now();
	assert_int_equal(quota_us_of(rig.pod.container), 50000);
	undo();
	assert_int_equal(quota_us_of(rig.pod.cgroup), NO_LIMIT);
	assert_int_equal(quota_us_of(rig.pod.container), NO_LIMIT);
}

static void thread_class(void **state)
{
	start_process();
	rig.settings.threads = THREAD_SHORT_SLICE;
	sync_now();
	assert_int_equal(sched_getscheduler(rig.child), SCHED_BATCH);
	undo();
	assert_int_equal(sched_getscheduler(rig.child), SCHED_OTHER);
}

static void oom_score_adj(void **state)
{
	start_process();
	assert_int_equal(proc_set_oom_score(&rig.proc, rig.child, 998, NULL), 0);
	rig.settings.oom_first = true;
	sync_now();
	assert_int_equal(oom_score(), 1000);
	undo();
	assert_int_equal(oom_score(), 998);
}

static void a_control_that_the_kernel_lacks_is_left_out(void **state)
{
	rig.kernel.memory_limit = false;
	sync_now();
	assert_int_equal(memory_limit_of(rig.pod.cgroup), NO_LIMIT);
	assert_int_equal(quota_us_of(rig.pod.cgroup), 50000);
}

static void every_container_of_a_large_pod_is_reached(void **state)
{
	struct pod *spec = (struct pod *)rig.request.spec;
	char path[512];

	for (int i = 0; i < 600; i++) {
		struct container container = spec->containers.at[0];

		container.name = xasprintf("c%d", i);
		snprintf(container.id, sizeof(container.id), "f%063d", i);
		snprintf(path, sizeof(path), "%s/%s", rig.pod.cgroup, container.id);
		make_cgroup(path);
		*VEC_PUSH(&spec->containers) = container;
	}
	sync_now();
	VEC_EACH (container, &spec->containers) {
		snprintf(path, sizeof(path), "%s/%s", rig.pod.cgroup, container->id);
		assert_int_equal(memory_limit_of(path), 64 * MIB);
	}
}

/* Written as bytes, not through our own code: these are what format version 1 stored. */
static void stored(const char *cgroup, const char *name, const char *text)
{
	AUTO_FREE char *path = cgroup_file(cgroup, "cpu.x");

	*strrchr(path, '/') = '\0';
	assert_int_equal(setxattr(path, name, text, strlen(text), 0), 0);
}

static void the_notes_of_format_version_1_open(void **state)
{
	struct cpuset_job job = { rig.fs, BEST_EFFORT };
	struct batch_note note;

	start_process();
	respecify(NULL);
	stored(rig.pod.cgroup, "user.gleaner.batch", "1 250 700");
	sync_now();
	assert_int_equal(quota_us_of(rig.pod.cgroup), 70000);
	stored(rig.pod.cgroup, "user.gleaner.batch", "1 250 -1");
	assert_true(batch_note_read((struct cgroup){ &rig.fs, rig.pod.cgroup }, &note));
	assert_true(note.request_mcpu == 250 && note.limit_mcpu == NO_LIMIT);

	assert_int_equal(proc_set_oom_score(&rig.proc, rig.child, 1000, NULL), 0);
	stored(rig.pod.container, "user.gleaner.oom", "997");
	undo();
	assert_int_equal(oom_score(), 997);

	put(rig.pod.container, "cpuset.cpus", "2");
	stored(rig.pod.container, "user.gleaner.cpuset", "1-3;2;2-3");
	cpuset_job_run(&job);
	assert_string_equal(get(rig.pod.container, "cpuset.cpus"), "1-3");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		on_v1_and_v2(a_second_sync_writes_nothing_and_a_repair_is_counted),
		on_v1_and_v2(memory_limit),
		on_v1_and_v2(a_memory_limit_never_goes_below_what_reclaim_can_free),
		on_v1_and_v2(a_write_that_reclaims_is_deferred_and_goes_in_steps),
		on_v1_and_v2(a_pod_with_no_memory_limit_is_capped),
		on_v1_and_v2(the_kubelets_tighter_limits_stay),
		on_v1_and_v2(cpu_idle),
		on_v1_and_v2(a_new_pod_is_not_made_idle_until_the_kubelet_is_done),
		on_v1_and_v2(cpu_weight),
		on_v1_and_v2(a_weight_that_was_just_written_reads_back),
		on_v1_and_v2(cpu_quota),
		on_v1_and_v2(thread_class),
		on_v1_and_v2(oom_score_adj),
		on_v1_and_v2(a_control_that_the_kernel_lacks_is_left_out),
		on_v1_and_v2(every_container_of_a_large_pod_is_reached),
		on_v1_and_v2(the_notes_of_format_version_1_open),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
