/* Eviction for files: the amount, the kubelet's pages, and the rule on the fake node. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "agent/evict/disk_rule.h"
#include "agent_rig.h"

static void only_what_helps_is_released(void **state)
{
	static const struct {
		const char *name;
		int64_t left, held, release;
	} cases[] = {
		{ "at the margin", 50, 500, 0 },
		{ "inside it, to two points past it", 49, 500, 21 },
		{ "past the kubelet's threshold", -30, 500, 100 },
		{ "full of images", 40, 40, 0 },
		{ "mostly images: until batch pods hold less than is left", 10, 30, 10 },
		{ "the kubelet would act all the same", -30, 30, 0 },
		{ "just enough to spare it that", -30, 31, 31 },
		{ "nothing held", 0, 0, 0 },
		{ "absurd", -INT64_MAX, INT64_MAX, 0 },
	};

	for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
		int64_t release = disk_release((struct disk_space){ 1000, cases[i].left, 5 }, cases[i].held);

		if (release != cases[i].release)
			fail_msg("%s: %" PRId64, cases[i].name, release);
	}
}

static struct jv parsed(struct jv_parser *parser, const char *text)
{
	AUTO_FREE char *json = requoted(text);
	struct jv root;

	assert_int_equal(jv_parse(parser, str_of(json), &root, NULL), 0);
	return root;
}

#define SMALL "{'capacityBytes': 1000, 'availableBytes': 500}"
#define SMALL_TOO "{'capacityBytes': 1000, 'availableBytes': 900}"

static void files_count_on_the_file_system_that_has_them(void **state)
{
	static const struct {
		const char *runtime;
		int64_t on_node, on_images;
	} cases[] = {
		{ "{'imageFs': " SMALL "}", 100, 100 },
		{ "{'imageFs': " SMALL_TOO "}", 70, 30 },
		{ "{'imageFs': " SMALL_TOO ", 'containerFs': " SMALL "}", 100, 0 },
		{ "{}", 70, 0 },
	};
	AUTO_JV_PARSER struct jv_parser *parser = jv_parser_new();

	for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
		AUTO_FREE char *text =
			xasprintf("{'node': {'fs': " SMALL
		                  ", 'runtime': %s}, 'pods': [{'podRef': {'uid': 'unmeasured'}},"
		                  " {'podRef': {'uid': 'u'}, 'ephemeral-storage': {'usedBytes': 100},"
		                  "  'containers': [{'rootfs': {'usedBytes': 10}}, {'rootfs': {'usedBytes': "
		                  "20}}, {}]}]}",
		                  cases[i].runtime);
		struct disk_summary summary;

		assert_int_equal(disk_summary_parse(parsed(parser, text), &summary, NULL), 0);
		assert_int_equal(summary.pods.len, 1);
		assert_int_equal(summary.pods.at->held[FS_NODE][DISK_BYTES], cases[i].on_node);
		assert_int_equal(summary.pods.at->held[FS_IMAGE][DISK_BYTES], cases[i].on_images);
		assert_int_equal(summary.of[FS_NODE].capacity[DISK_INODES], UNSET);
		free(summary.pods.at);
	}
}

static void the_higher_of_the_kubelets_thresholds_counts(void **state)
{
	AUTO_JV_PARSER struct jv_parser *parser = jv_parser_new();
	struct jv config = parsed(
		parser,
		"{'kubeletconfig': {'evictionHard': {'nodefs.available': '10%', 'imagefs.available': '100%',"
		" 'nodefs.inodesFree': '7.5%'}, 'evictionSoft': {'nodefs.available': '1Ki'}}}");
	struct disk_thresholds found;
	struct err err;

	assert_int_equal(disk_thresholds_parse(config, &found, &err), 0);
	assert_int_equal(disk_threshold_amount(found.of[FS_NODE][DISK_BYTES], 2000), 1024);
	assert_int_equal(disk_threshold_amount(found.of[FS_NODE][DISK_BYTES], 20000), 2000);
	assert_int_equal(disk_threshold_amount(found.of[FS_NODE][DISK_INODES], 1000), 75);
	assert_int_equal(disk_threshold_amount(found.of[FS_IMAGE][DISK_BYTES], 1000), 0);
	config = parsed(parser, "{'kubeletconfig': {'evictionSoft': {'imagefs.inodesFree': 'x%'}}}");
	assert_int_equal(disk_thresholds_parse(config, &found, &err), -EINVAL);
	assert_string_equal(err.text, "evictionSoft imagefs.inodesFree: not a percentage");
}

/* A rule of the test's own, to which it plays the kubelet. The disk has 10,000 MiB, and as many inodes. */
static struct {
	struct evict_record record;
	struct evict_plan plan;
	struct disk_watch watch;
	int64_t mib[ARRAY_LEN(rig.pods)], inodes[ARRAY_LEN(rig.pods)];
} disk;

static void on_answered(void *arg, const struct eviction_answer *answer)
{
}

static int answer(const struct kubelet_call *call, const char *text)
{
	AUTO_FREE char *json = requoted(text), *padded = xasprintf("%s%*s", json, JV_PADDING, "");
	struct err err;

	return call->page->take(call->ctx, (struct str){ padded, strlen(json) }, &err);
}

static int set_up_rule(void **state)
{
	set_up(true);
	start_agent("{}");
	memset(&disk, 0, sizeof(disk));
	disk.plan.api = (struct evict_api){ rig.agent.context, &disk.record, on_answered };
	disk_watch_init(&disk.watch, rig.agent.context);
	return answer(&disk.watch.config_call, "{'kubeletconfig': {'evictionHard': {'nodefs.available': "
	                                       "'10%', 'nodefs.inodesFree': '5%'}}}");
}

static int tear_down_rule(void **state)
{
	disk_watch_clear(&disk.watch);
	evict_api_clear(&disk.plan.api);
	evict_record_clear(&disk.record);
	return tear_down(state);
}

static struct fake_pod *holding(struct fake_pod *pod, int64_t mib, int64_t inodes)
{
	disk.mib[pod - rig.pods] = mib;
	disk.inodes[pod - rig.pods] = inodes;
	return pod;
}

static enum rule_state judged(void)
{
	disk_rule_run(&disk.plan, &disk.watch, fake.now_ns);
	pass_seconds(1);
	return disk.plan.reports[EVICT_BATCH_DISK].state;
}

static void summarise(int64_t free_mib, int64_t free_inodes)
{
	AUTO_BUF struct buf text = BUF(1 << 16);

	buf_printf(&text,
	           "{'node': {'fs': {'capacityBytes': %" PRId64 ", 'availableBytes': %" PRId64
	           ", 'inodes': 10000, 'inodesFree': %" PRId64 "}}, 'pods': [{}",
	           10000 * MIB, free_mib * MIB, free_inodes);
	for (size_t i = 0; i < rig.n_pods; i++)
		if (disk.mib[i])
			buf_printf(&text,
			           ", {'podRef': {'uid': '%s'}, 'ephemeral-storage': {'usedBytes': %" PRId64
			           ", 'inodesUsed': %" PRId64 "}}",
			           rig.pods[i].uid, disk.mib[i] * MIB, disk.inodes[i]);
	buf_puts(&text, "]}");
	assert_int_equal(answer(&disk.watch.summary_call, text.at), 0);
}

static void the_largest_batch_pod_goes_whatever_its_priority(void **state)
{
	struct fake_pod *service = holding(add_service(.mcpu = 10), 5000, 1);
	struct fake_pod *small = holding(add_batch_pod(.mcpu = 10), 400, 1);
	struct fake_pod *large = holding(add_batch_pod(.priority = 5999), 900, 1);

	summarise(1500, 9000);
	assert_int_equal(judged(), RULE_WATCHING);
	summarise(1499, 9000);
	assert_int_equal(judged(), RULE_EVICTING);
	assert_int_equal(judged(), RULE_WAITING);
	assert_true(was_evicted(large));
	assert_int_equal(times_said("201.0 MiB must go, and the pod holds 900.0 MiB", large->uid), 1);
	assert_false(was_evicted(small) || was_evicted(service));
}

static void inodes_choose_their_own_victim(void **state)
{
	struct fake_pod *bulky = holding(add_batch_pod(.mcpu = 10), 900, 20);
	struct fake_pod *many = holding(add_batch_pod(.mcpu = 10), 1, 8000);

	summarise(8000, 900);
	assert_int_equal(judged(), RULE_EVICTING);
	assert_true(was_evicted(many));
	assert_false(was_evicted(bulky));
}

static void files_that_await_removal_cost_no_second_pod(void **state)
{
	struct fake_pod *gone = holding(add_batch_pod(.mcpu = 10), 900, 1);
	struct fake_pod *other = holding(add_batch_pod(.mcpu = 10), 800, 1);

	summarise(1400, 9000);
	assert_int_equal(judged(), RULE_EVICTING);
	remove_pod(holding(gone, 0, 0));
	assert_int_equal(judged(), RULE_WAITING);
	pass_seconds(60);
	summarise(1400, 9000);
	assert_int_equal(judged(), RULE_WAITING);
	assert_false(was_evicted(other));
	pass_seconds(20);
	summarise(1400, 9000);
	assert_int_equal(judged(), RULE_EVICTING);
	assert_true(was_evicted(other));
}

static void nobody_goes_in_vain(void **state)
{
	holding(add_batch_pod(.mcpu = 10), 10, 1);
	summarise(1001, 9000);
	assert_int_equal(judged(), RULE_WATCHING);

	holding(add_batch_pod(.mcpu = 10), 300, 1);
	summarise(1400, 9000);
	assert_int_equal(judged(), RULE_WATCHING);
	summarise(600, 9000);
	assert_int_equal(judged(), RULE_BLOCKED);
	assert_int_equal(times_said("would remove", ""), 0);
}

static void nobody_goes_in_place_of_a_shielded_pod(void **state)
{
	struct fake_pod *shielded = holding(add_batch_pod(.mcpu = 10), 5000, 1);

	holding(add_batch_pod(.mcpu = 10), 100, 1);
	pods_find(&rig.seen->view.pods, shielded->uid)->spec->eviction_policy =
		xstrdup("[\"BEMemoryEvict\"]");
	summarise(1400, 9000);
	assert_int_equal(judged(), RULE_BLOCKED);
	assert_int_equal(times_said("would remove", ""), 0);
}

static void nobody_goes_on_what_is_not_known(void **state)
{
	struct fake_pod *pod = holding(add_batch_pod(.mcpu = 10), 900, 1);

	assert_int_equal(judged(), RULE_UNKNOWN);
	assert_int_equal(answer(&disk.watch.summary_call, "{'node': {'fs': {'capacityBytes': 1000}}}"),
	                 -EINVAL);
	assert_int_equal(judged(), RULE_UNKNOWN);

	summarise(1400, 9000);
	pass_seconds(21);
	assert_int_equal(judged(), RULE_UNKNOWN);

	summarise(1400, 9000);
	disk.watch.summary_call.page->failed(&disk.watch, "refused");
	assert_int_equal(judged(), RULE_UNKNOWN);
	assert_string_equal(disk.plan.reports[EVICT_BATCH_DISK].text, "no summary from the kubelet: refused");

	summarise(1400, 9000);
	rig.seen->view.pods_live = false;
	assert_int_equal(judged(), RULE_BLOCKED);
	assert_false(was_evicted(pod));
	rig.seen->view.pods_live = true;
	assert_int_equal(judged(), RULE_EVICTING);
}

#define rule_test(name) cmocka_unit_test_setup_teardown(name, set_up_rule, tear_down_rule)

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(only_what_helps_is_released),
		cmocka_unit_test(files_count_on_the_file_system_that_has_them),
		cmocka_unit_test(the_higher_of_the_kubelets_thresholds_counts),
		rule_test(the_largest_batch_pod_goes_whatever_its_priority),
		rule_test(inodes_choose_their_own_victim),
		rule_test(files_that_await_removal_cost_no_second_pod),
		rule_test(nobody_goes_in_vain),
		rule_test(nobody_goes_in_place_of_a_shielded_pod),
		rule_test(nobody_goes_on_what_is_not_known),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
