/* Eviction, from the files of a fake node. test_evict_policy.c has the rules' own cases. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <signal.h>
#include <sys/wait.h>

#include "agent_rig.h"

static struct fake_pod *holding(struct fake_pod *pod, int64_t mib)
{
	set_memory(pod->cgroup, mib, 0, 0);
	return pod;
}

static void past_the_threshold_only_enough_batch_work_goes(void **state)
{
	struct fake_pod *service = holding(add_service(.mcpu = 10), 400);
	struct fake_pod *small = holding(add_batch_pod(.mcpu = 10), 30),
			*large = holding(add_batch_pod(.mcpu = 10), 90);

	set_meminfo(690, 0);
	start_agent("{}");
	pass_seconds(2);
	assert_int_equal(times_said("would remove", ""), 0);
	set_meminfo(720, 0);
	pass_seconds(10);
	assert_true(was_evicted(large));
	assert_false(was_evicted(small) || was_evicted(service));
}

static void hugepages_are_no_pressure(void **state)
{
	struct fake_pod *pod = holding(add_batch_pod(.mcpu = 10), 30);

	set_meminfo(130, 800);
	start_agent("{}");
	pass_seconds(3);
	assert_false(was_evicted(pod));
	set_meminfo(150, 800);
	pass_seconds(1);
	assert_true(was_evicted(pod));
}

static void the_cache_of_zfs_is_no_pressure(void **state)
{
	struct fake_pod *pod = holding(add_batch_pod(.mcpu = 10), 30);

	put_host("proc/spl/kstat/zfs/arcstats",
	         "name type data\nc_min 4 104857600\nsize 4 524288000\nl2_size 4 9\n");
	set_meminfo(950, 0);
	start_agent("{}");
	pass_seconds(3);
	assert_false(was_evicted(pod));
	assert_int_equal(rig.seen->view.memory.at[0].used_bytes, 550 * MIB);
}

static void a_limit_above_the_pods_has_its_own_threshold(void **state)
{
	struct fake_pod *pod = holding(add_batch_pod(.mcpu = 10), 50);

	set_memory_limit(KUBEPODS, 200);
	set_memory(KUBEPODS, 130, 70, 0);
	start_agent("{}");
	pass_seconds(3);
	assert_false(was_evicted(pod));
	/* It may grow until kubepods, not the node, is 95% full; but the cap keeps a margin over its size. */
	assert_in_range(memory_limit_of(pod->cgroup), 50 * MIB, 200 * MIB);

	set_memory(KUBEPODS, 145, 55, 0);
	pass_seconds(1);
	assert_int_equal(times_said("cgroup /kubepods uses 145", pod->uid), 1);
}

static void only_pods_under_the_full_cgroup_go(void **state)
{
	struct fake_pod *inside = holding(add_batch_pod(.mcpu = 10), 20);
	struct fake_pod *beside = holding(add_service(.labelled_batch = true, .mcpu = 10), 90);

	set_memory_limit(BEST_EFFORT, 100);
	set_memory(BEST_EFFORT, 99, 0, 0);
	start_agent("{}");
	pass_seconds(10);
	assert_true(was_evicted(inside));
	assert_false(was_evicted(beside));
}

static void a_victim_is_worth_its_kernel_memory_too(void **state)
{
	struct fake_pod *plain = holding(add_batch_pod(.mcpu = 10), 50), *pipes = add_batch_pod(.mcpu = 10);

	set_memory(pipes->cgroup, 10, 0, 100);
	set_meminfo(710, 0);
	start_agent("{}");
	pass_seconds(2);
	assert_int_equal(was_evicted(pipes), fake.v2);
	assert_int_equal(was_evicted(plain), !fake.v2);
}

static void cache_that_memory_min_protects_is_pressure(void **state)
{
	struct fake_pod *service = add_service(.mcpu = 10), *pod = holding(add_batch_pod(.mcpu = 10), 30);

	set_memory(service->cgroup, 100, 600, 0);
	set_meminfo(300, 0);
	start_agent("{}");
	pass_seconds(2);
	assert_false(was_evicted(pod));
	put(KUBEPODS, "memory.min", "%" PRId64, 550 * MIB);
	put(service->cgroup, "memory.min", "%" PRId64, 550 * MIB);
	pass_seconds(1);
	assert_int_equal(was_evicted(pod), fake.v2);
}

/* Replaces the pod as soon as it is evicted, as a controller and the scheduler would. Returns how often. */
static int losses_in(int seconds, const char *owner, bool pod_causes_it)
{
	struct fake_pod *pod = holding(add_batch_pod(.owner = owner, .mcpu = 10), 5);
	int losses = 0;

	for (int second = 0; second < seconds; second++) {
		set_meminfo(800, 0);
		pass_seconds(1);
		if (!was_evicted(pod))
			continue;
		losses++;
		remove_pod(pod);
		set_meminfo(pod_causes_it ? 100 : 800, 0);
		pass_seconds(1);
		pod = holding(add_batch_pod(.owner = owner, .mcpu = 10), 5);
	}
	return losses;
}

static void under_lasting_pressure_replacements_go_ever_more_slowly(void **state)
{
	start_agent("{}");
	/* After 0, 10, 30, 70 and 150 seconds. They have no owner in common, and no name. */
	assert_int_equal(losses_in(200, NULL, false), 5);
}

static void so_do_those_of_an_owner_whose_pods_cause_the_pressure(void **state)
{
	start_agent("{}");
	assert_int_equal(losses_in(200, "job", true), 5);
}

static void a_large_replacement_is_not_spared_near_the_end_of_memory(void **state)
{
	struct fake_pod *first = holding(add_batch_pod(.owner = "job", .mcpu = 10), 100);

	set_meminfo(800, 0);
	start_agent("gleaner: {memoryEvictCoolTimeSeconds: 0}");
	assert_true(was_evicted(first));
	remove_pod(first);
	pass_seconds(1);
	struct fake_pod *second = holding(add_batch_pod(.owner = "job", .mcpu = 10), 100);
	pass_seconds(2);
	assert_false(was_evicted(second));
	set_meminfo(850, 0);
	pass_seconds(1);
	assert_true(was_evicted(second));
}

static void under_pressure_the_offer_is_what_pods_hold(void **state)
{
	add_batch_pod(.resources = ASKS_BATCH("300", "10Mi"), .priority = 2000001000);
	start_agent("{}");
	pass_seconds(2);
	assert_int_equal(offer()->of[AMOUNT_CPU].published, 2400);
	set_meminfo(700, 0);
	pass_seconds(2);
	assert_int_equal(offer()->of[AMOUNT_CPU].published, 300);
	assert_int_equal(offer()->of[AMOUNT_MEMORY].published, 10 * MIB);
	set_meminfo(690, 0);
	pass_seconds(2);
	assert_non_null(offer()->closed);
	set_meminfo(600, 0);
	pass_seconds(2);
	assert_int_equal(offer()->of[AMOUNT_CPU].published, 2400);
}

static void settings_that_make_a_loop_are_warned_of_once(void **state)
{
	start_agent("{}");
	pass_seconds(1);
	assert_int_equal(times_said("get evicted", ""), 0);
	stop_agent();
	start_agent("colocation: {cpuReclaimThresholdPercent: 200}\n"
	            "resourceUsedThresholdWithBE: {memoryEvictThresholdPercent: 60, "
	            "cpuEvictBESatisfactionLowerPercent: 60,"
	            " cpuEvictBESatisfactionUpperPercent: 80}");
	pass_seconds(3);
	assert_int_equal(
		times_said("memoryEvictThresholdPercent (60) is below memoryReclaimThresholdPercent (65)",
	                   ""),
		1);
	assert_int_equal(times_said("cpuEvictBESatisfactionLowerPercent (60)", ""), 1);
}

static void a_pod_past_its_limit_is_stopped_at_its_size_and_evicted(void **state)
{
	struct fake_pod *pod =
		holding(add_batch_pod(.resources = ASKS_BATCH("100", "32Mi"), .mcpu = 10), 100);

	set_memory(pod->container, 100, 0, 0);
	start_agent("{}");
	assert_int_equal(memory_limit_of(pod->cgroup), 108 * MIB);
	assert_int_equal(memory_limit_of(pod->container), 108 * MIB);
	pass_seconds(1);
	assert_true(was_evicted(pod));
	assert_int_equal(times_said("holding", pod->uid), 0);
}

static void an_emergency_kills_a_pod_that_was_deleted_by_force(void **state)
{
	struct fake_pod *pod =
		holding(add_batch_pod(.resources = ASKS_BATCH("100", "500Mi"), .mcpu = 10), 100);
	pid_t child = fork();
	int status;

	if (child == 0) {
		alarm(60);
		pause();
		_exit(0);
	}
	set_process(pod->container, child);
	start_agent("gleaner: {memoryKillPercent: 90}");
	pods_set_spec(rig.seen, pod->uid, NULL);
	pass_seconds(1);
	assert_int_equal(quota_us_of(pod->cgroup), 10000);

	set_meminfo(950, 0);
	pass_seconds(1);
	assert_int_equal(waitpid(child, &status, 0), child);
	assert_int_equal(WTERMSIG(status), SIGKILL);
	/* The fake cgroup still lists the process, as a real one does until it has exited. */
	assert_int_equal(quota_us_of(pod->cgroup), NO_LIMIT);
	assert_int_equal(memory_limit_of(pod->cgroup), 500 * MIB);
	put(pod->container, "cgroup.procs", "\n");
	settle();
	assert_int_equal(quota_us_of(pod->cgroup), 10000);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		on_v1_and_v2(past_the_threshold_only_enough_batch_work_goes),
		on_v1_and_v2(hugepages_are_no_pressure),
		on_v1_and_v2(the_cache_of_zfs_is_no_pressure),
		on_v1_and_v2(a_limit_above_the_pods_has_its_own_threshold),
		on_v1_and_v2(only_pods_under_the_full_cgroup_go),
		on_v1_and_v2(a_victim_is_worth_its_kernel_memory_too),
		on_v1_and_v2(cache_that_memory_min_protects_is_pressure),
		on_v1_and_v2(under_lasting_pressure_replacements_go_ever_more_slowly),
		on_v1_and_v2(so_do_those_of_an_owner_whose_pods_cause_the_pressure),
		on_v1_and_v2(a_large_replacement_is_not_spared_near_the_end_of_memory),
		on_v1_and_v2(under_pressure_the_offer_is_what_pods_hold),
		on_v1_and_v2(settings_that_make_a_loop_are_warned_of_once),
		on_v1_and_v2(a_pod_past_its_limit_is_stopped_at_its_size_and_evicted),
		on_v1_and_v2(an_emergency_kills_a_pod_that_was_deleted_by_force),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
