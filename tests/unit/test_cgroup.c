#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "host/cgroup_limits.h"
#include "host/cgroup_usage.h"
#include "host/kubepods.h"
#include "host/proc.h"
#include "host/threads.h"
#include "scratch.h"

#define UID "07450722-5000-4afc-a8c6-8ff157bff179"
#define SLICE_UID "07450722_5000_4afc_a8c6_8ff157bff179"

static struct cgroupfs open_v2(const char *dir)
{
	struct cgroupfs fs = { 0 };

	scratch_write("cpu memory\n", "%s/cgroup.controllers", dir);
	assert_int_equal(cgroupfs_open(dir, &fs, NULL), 0);
	assert_int_equal(fs.mode, CGROUP_V2);
	return fs;
}

static void the_mounts_tell_v1_from_hybrid(void **state)
{
	const char *dir = *state;
	struct cgroupfs fs;

	assert_int_equal(cgroupfs_open(dir, &fs, NULL), -ENOENT);
	for (enum cgroup_mode mode = CGROUP_V1; mode <= CGROUP_HYBRID; mode++) {
		scratch_write("", "%s/%s/cgroup.procs", dir, mode == CGROUP_V1 ? "cpu" : "unified");
		assert_int_equal(cgroupfs_open(dir, &fs, NULL), 0);
		assert_int_equal(fs.mode, mode);
		assert_null(knob_file(&fs, KNOB_MEMORY_LIMIT));
		cgroupfs_close(&fs);
	}
}

static void expect_layout(const struct cgroupfs *fs, const char *root, const char *best_effort)
{
	struct kubepods pods = { 0 };

	assert_int_equal(kubepods_find(fs, root, &pods, NULL), 0);
	assert_string_equal(pods.path[QOS_BEST_EFFORT], best_effort);
	kubepods_clear(&pods);
}

static void the_kubelets_tree_is_found_under_any_root(void **state)
{
	static const char *const sliced =
		"a.slice/a-my_node.slice/a-my_node-kubepods.slice/a-my_node-kubepods-besteffort.slice";
	const char *dir = *state;
	struct cgroupfs fs = open_v2(dir);
	struct kubepods pods;

	assert_int_equal(kubepods_find(&fs, NULL, &pods, NULL), -ENOENT);
	scratch_write("", "%s/%s/cpu.max", dir, sliced);
	expect_layout(&fs, NULL, sliced);
	expect_layout(&fs, "/a/my-node", sliced);
	expect_layout(&fs, "/a.slice/a-my_node.slice/", sliced);
	assert_int_equal(kubepods_find(&fs, "/", &pods, NULL), -ENOENT);

	scratch_write("", "%s/kubepods/cpu.max", dir);
	expect_layout(&fs, NULL, "kubepods/besteffort");

	/* A change of driver leaves the old tree, empty. */
	scratch_write("", "%s/kubepods.slice/kubepods-pod" SLICE_UID ".slice/cpu.max", dir);
	expect_layout(&fs, "/", "kubepods.slice/kubepods-besteffort.slice");
	scratch_write("", "%s/kubepods/burstable/pod" UID "/cpu.max", dir);
	assert_int_equal(kubepods_find(&fs, NULL, &pods, NULL), -ENOTUNIQ);
	cgroupfs_close(&fs);
}

static void names_give_pods_and_containers(void **state)
{
	static const char *const pods[] = { "pod" UID, "kubepods-pod" SLICE_UID ".slice",
		                            "k-kubepods-burstable-pod" SLICE_UID ".slice" };
	static const char *const containers[] = { "ab12", "crio-ab12", "cri-containerd-ab12.scope",
		                                  "crio-ab12.scope", "docker-ab12.scope" };
	static const char *const neither[] = { "burstable", "kubepods-besteffort.slice", "pod",
		                               "crio-conmon-ab12.scope", "" };
	char uid[POD_UID_SIZE];
	char id[CONTAINER_ID_SIZE];
	struct str name;

	for (size_t i = 0; i < ARRAY_LEN(pods); i++)
		assert_true(kubepods_pod_uid(str_of(pods[i]), uid) && strcmp(uid, UID) == 0);
	for (size_t i = 0; i < ARRAY_LEN(containers); i++)
		assert_true(kubepods_container_id(str_of(containers[i]), id) && strcmp(id, "ab12") == 0);
	for (size_t i = 0; i < ARRAY_LEN(neither); i++)
		assert_false(kubepods_pod_uid(str_of(neither[i]), uid) ||
		             kubepods_container_id(str_of(neither[i]), id));

	struct str mounts = STR("9 1 8:1 /k/pods/" UID "/etc-hosts /etc/hosts rw\n9 1 8:1 /k/pods/" UID
	                        "/containers/app/1f /dev/termination-log rw\n");
	assert_true(kubepods_container_name(mounts, UID, &name) && str_is(name, "app"));
	assert_false(kubepods_container_name(mounts, "another", &name));
}

static void quotas_and_weights_stay_in_the_kernels_range(void **state)
{
	const struct cgroupfs v1 = { CGROUP_V1 };
	const struct cgroupfs v2 = { CGROUP_V2 };

	assert_int_equal(quota_us_for(5, 100000), 1000);
	assert_int_equal(quota_us_for(1500, 20000), 30000);
	assert_int_equal(quota_us_for(INT64_MAX - 1, 100000), NO_LIMIT);
	assert_int_equal(quota_us_for(NO_LIMIT, 1000), NO_LIMIT);
	assert_int_equal(cgroup_weight_for(&v1, 0), 2);
	assert_int_equal(cgroup_weight_for(&v1, 500), 512);
	assert_int_equal(cgroup_weight_for(&v2, 1000), 39);
	assert_int_equal(cgroup_weight_for(&v2, INT64_MAX), 10000);
}

static void clean_cache_is_not_usage_and_tmpfs_is(void **state)
{
	struct memory_usage usage;
	struct host_memory host;

	assert_true(memory_stat_parse(STR("anon 1\nshmem 30\ninactive_anon 30\nactive_anon 1\ninactive_file "
	                                  "500\nactive_file 7000\nunevictable 2\n"),
	                              CGROUP_V2, &usage));
	assert_true(usage.used_bytes == 33 && usage.with_cache_bytes == 7533);
	assert_false(memory_stat_parse(STR("inactive_anon 30\nactive_anon 1\n"), CGROUP_V2, &usage));
	assert_true(
		proc_meminfo_parse(STR("MemTotal:  16 kB\nMemFree:  1 kB\nMemAvailable:  13 kB\n"), &host));
	assert_true(host.used_bytes == 3072 && host.with_cache_bytes == 15360);
	assert_false(proc_meminfo_parse(STR("MemTotal:  16 kB\nMemFree:  1 kB\n"), &host));
}

static void cpu_time_and_pressure(void **state)
{
	struct pressure pressure;
	struct host_cpu cpu;

	assert_true(proc_stat_parse(STR("cpu  1 2 4 8 16 32 64 128 256 512\ncpu0 9"), &cpu));
	assert_true(cpu.busy_ns == 1030000000 && cpu.idle_ns == 240000000 && cpu.steal_ns == 1280000000);
	assert_false(proc_stat_parse(STR("cpu  1 2 4"), &cpu));
	assert_true(proc_thread_stat_says_runnable(STR("7 (a) S b) R 1 7")));
	assert_false(proc_thread_stat_says_runnable(STR("7 (a) R b) S 1 7")));
	assert_true(pressure_parse(STR("some avg10=1.25 avg60=0.00 avg300=100.00 total=77"), &pressure));
	assert_true(!pressure.has_full && pressure.some.percent[0] == 1.25 && pressure.some.total_us == 77);
	assert_false(pressure_parse(STR("some avg10=1.25 avg60=0.00 avg300=0.00 total=77\nfull avg10="),
	                            &pressure));
}

static void a_process_of_another_namespace_is_not_taken_for_us(void **state)
{
	const char *dir = *state;
	struct cgroupfs fs = open_v2(dir);
	pid_list processes = { 0 };

	scratch_write("0\n12\n-1\n", "%s/pod/cgroup.procs", dir);
	scratch_write("34\n5", "%s/pod/container/cgroup.procs", dir);
	assert_int_equal(cgroup_members((struct cgroup){ &fs, "pod" }, KNOB_PROCESSES, &processes, NULL), 0);
	assert_true(processes.len == 2 && processes.at[0] == 12 && processes.at[1] == 34);
	assert_true(cgroup_gone(
		cgroup_members((struct cgroup){ &fs, "gone" }, KNOB_PROCESSES, &processes, NULL)));
	free(processes.at);
	cgroupfs_close(&fs);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(the_mounts_tell_v1_from_hybrid),
		scratch_test(the_kubelets_tree_is_found_under_any_root),
		scratch_test(names_give_pods_and_containers),
		scratch_test(quotas_and_weights_stay_in_the_kernels_range),
		scratch_test(clean_cache_is_not_usage_and_tmpfs_is),
		scratch_test(cpu_time_and_pressure),
		scratch_test(a_process_of_another_namespace_is_not_taken_for_us),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
