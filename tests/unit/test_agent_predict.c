/* The predictor, the mid offer and the look-ahead, on a fake node. test_prediction.c has the formulas' cases.
 */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "agent/predict/predictor.h"
#include "agent/predict/state.h"
#include "agent_rig.h"

#define QUICK "trainingIntervalSeconds: 2, coldStartSeconds: 10, publishMidResources: true"
#define CONFIG(colocation, prediction)                                                                       \
	"{colocation: {metricAggregateDurationSeconds: 1, " colocation                                       \
	"}, gleaner: {prediction: {" prediction "}}}"
#define NODE "'cpu': '4', 'memory': '1000Mi'"
#define ASKS_MID "{'requests': {'kubernetes.io/mid-cpu': '300', 'kubernetes.io/mid-memory': '30Mi'}}"
#define HOUR_NS (3600 * NS_PER_S)

static void finish_files(void)
{
	if (rig.agent.predictor->keeper.worker)
		worker_finish(rig.agent.predictor->keeper.worker);
}

static void pass(int seconds)
{
	for (int i = 0; i < seconds; i++) {
		finish_files();
		pass_seconds(1);
	}
	finish_files();
}

static void restart(const char *config)
{
	stop_agent();
	rig.options.state_dir = fake.dir;
	start_agent(config);
}

static bool exists(const char *name)
{
	AUTO_FREE char *path = xasprintf("%s/%s", fake.dir, name);

	return access(path, F_OK) == 0;
}

static void set_usage(const struct fake_pod *service, int64_t mib)
{
	set_memory(service->cgroup, mib, 0, 0);
	set_meminfo(mib + 50, 0);
}

/* It requests 3 cores and 600 MiB, and uses half a core and 100 MiB. The system uses 50 MiB. */
static struct fake_pod *add_roomy_service(void)
{
	struct fake_pod *service =
		add_service(.resources = "{'requests': {'cpu': '3', 'memory': '600Mi'}}", .mcpu = 500);

	set_usage(service, 100);
	return service;
}

/* The buckets of the pod, the system and the empty class end at 539m, 25m and 25m; and a tenth is added. */
#define RECLAIMABLE_MCPU (3000 - 647)

static void a_service_lends_what_it_leaves_unused_once_it_is_warm(void **state)
{
	struct fake_pod *service = add_roomy_service();

	start_agent(CONFIG("", QUICK));
	pass(6);
	assert_int_equal(offer()->mid[AMOUNT_CPU].published, 0);
	assert_int_equal(offer_mid_computed(offer(), AMOUNT_CPU), UNSET);
	pass(14);
	assert_int_equal(offer()->mid[AMOUNT_CPU].mid_terms.offer, RECLAIMABLE_MCPU);
	assert_in_range(offer()->mid[AMOUNT_CPU].published, RECLAIMABLE_MCPU * 0.9, RECLAIMABLE_MCPU);
	assert_in_range(offer()->mid[AMOUNT_MEMORY].published, 400 * MIB, 430 * MIB);

	/* Batch work gives way, so the CPU that it takes is still there to lend. */
	add_batch_pod(.mcpu = 3400, .resources = ASKS_BATCH("100", "10Mi"));
	pass(3);
	assert_int_equal(offer()->mid[AMOUNT_CPU].mid_terms.unused, 3500);

	add_pod_at((struct fake_pod){ ASKS_MID, .priority = 7500, .qos = QOS_BEST_EFFORT }, NULL);
	remove_pod(service);
	pass(8);
	assert_int_equal(offer()->mid[AMOUNT_CPU].level, 0);
	assert_int_equal(offer()->mid[AMOUNT_CPU].published, 300);
	assert_int_equal(offer()->mid[AMOUNT_MEMORY].published, 30 * MIB);
	assert_int_equal(rig.agent.predictor->keeper.history->pods.len, 2);
}

static void the_mid_keys_alone_publish_nothing(void **state)
{
	start_agent(CONFIG("midReclaimMode: static, midStaticCPUReservedPercent: 25", ""));
	pass(3);
	assert_false(offer()->has_mid);
	assert_int_equal(times_said("mid-cpu", ""), 0);
	struct control_report report = predictor_report(rig.agent.predictor);
	assert_non_null(strstr(report.text, "nothing without publishMidResources"));

	restart(CONFIG("midReclaimMode: static, midStaticCPUReservedPercent: 25",
	               "enable: false, publishMidResources: true"));
	pass(2);
	assert_int_equal(offer()->mid[AMOUNT_CPU].published, 1000);
	assert_int_equal(predictor_report(rig.agent.predictor).standing, STANDING_OFF);
	stop_agent();
	assert_false(exists(HISTORY_FILE));
}

static void the_history_outlives_a_restart_but_not_a_long_absence(void **state)
{
	add_roomy_service();
	restart(CONFIG("", QUICK));
	pass(14);
	restart(CONFIG("", QUICK));
	pass(2);
	assert_int_equal(offer()->mid[AMOUNT_CPU].published, RECLAIMABLE_MCPU);

	stop_agent();
	fake.now_ns += 25 * HOUR_NS;
	restart(CONFIG("", QUICK));
	pass(2);
	assert_int_equal(offer()->mid[AMOUNT_CPU].published, 0);
}

static void memory_that_was_needed_at_this_hour_yesterday_is_not_offered(void **state)
{
	const char *config = CONFIG("", "trainingIntervalSeconds: 2, memoryLookAheadMinutes: 60");
	struct fake_pod *service = add_roomy_service();

	restart(config);
	pass(4);
	fake.now_ns += HOUR_NS / 2;
	set_usage(service, 400);
	pass(4);
	set_usage(service, 100);
	fake.now_ns += 47 * HOUR_NS / 2;
	restart(config);
	pass(2);
	/* Of the rise of 300 MiB, 50 fit between the offer's 65% and eviction's 70%. */
	assert_int_equal(offer()->of[AMOUNT_MEMORY].terms.offer, 500 * MIB);
	assert_int_equal(offer()->of[AMOUNT_MEMORY].published, 250 * MIB);
	assert_int_equal(times_said("batch-memory 500", ""), 0);

	fake.now_ns += 2 * HOUR_NS;
	pass(3);
	assert_int_equal(offer()->of[AMOUNT_MEMORY].level, 500 * MIB);
}

static void by_peak_the_memory_stays_kept_back_at_any_hour(void **state)
{
	struct fake_pod *service = add_roomy_service();

	set_usage(service, 400);
	start_agent(CONFIG("", "trainingIntervalSeconds: 2, memoryOffer: peak"));
	pass(4);
	set_usage(service, 100);
	fake.now_ns += 5 * HOUR_NS;
	pass(6);
	/* With the system it was 450 MiB, in a bucket that ends at 451.6. */
	assert_int_equal(offer()->of[AMOUNT_MEMORY].level / MIB, 700 - 452);
}

static void a_host_application_counts_against_the_tiers_below_it(void **state)
{
	static const struct {
		const char *priority;
		int64_t batch_mib, mid_mib;
	} rows[] = { { "koord-prod", 550, 900 }, { "koord-mid", 550, 940 }, { "koord-batch", 590, 940 } };

	make_cgroup("apps");
	set_memory("apps", 40, 0, 0);
	for (size_t i = 0; i < ARRAY_LEN(rows); i++) {
		AUTO_FREE char *config = xasprintf("{colocation: {midUnallocatedPercent: 100}, gleaner: "
		                                   "{prediction: {enable: false, publishMidResources: true}},"
		                                   " hostApplications: [{name: a, priority: %s, cgroupPath: "
		                                   "{base: CgroupRoot, relativePath: apps}}]}",
		                                   rows[i].priority);

		restart(config);
		pass(2);
		assert_int_equal(offer()->of[AMOUNT_MEMORY].terms.offer, rows[i].batch_mib * MIB);
		assert_int_equal(offer()->mid[AMOUNT_MEMORY].mid_terms.offer / MIB, rows[i].mid_mib);
	}
}

static void a_corrupt_file_is_set_aside_and_no_offer_grows(void **state)
{
	const char *config = CONFIG("", QUICK);

	add_roomy_service();
	put_host(HISTORY_FILE, "gleaner-prediction 1\nsaved 1\nfnv1a 0123456789abcdef\n");
	/* The rig's first Node has no offer, so the predictor starts only once there is one. */
	restart(CONFIG("", QUICK ", enable: false"));
	set_node(NODE ", 'kubernetes.io/batch-memory': '200Mi'",
	         NODE ", 'kubernetes.io/batch-memory': '200Mi'");
	((struct config *)rig.agent.context->config)->gleaner.prediction.enable = true;
	pass(3);
	assert_int_equal(times_said("set aside", "checksum"), 1);
	assert_true(exists(HISTORY_SET_ASIDE));
	assert_int_equal(offer()->of[AMOUNT_MEMORY].level, 200 * MIB);
	assert_int_equal(offer()->mid[AMOUNT_MEMORY].level, 0);

	restart(config);
	pass(2);
	assert_int_equal(times_said("set aside", ""), 0);
	assert_int_equal(offer()->of[AMOUNT_MEMORY].level, 200 * MIB);
	pass(10);
	assert_int_equal(offer()->of[AMOUNT_MEMORY].level, 500 * MIB);
}

static void a_dry_run_leaves_the_state_directory_alone(void **state)
{
	put_host(HISTORY_FILE, "rubbish");
	rig.options.dry_run = true;
	restart(CONFIG("", QUICK ", checkpointIntervalSeconds: 1"));
	pass(4);
	assert_int_equal(times_said("would be set aside", ""), 1);
	stop_agent();
	AUTO_FREE char *path = xasprintf("%s/" HISTORY_FILE, fake.dir);
	assert_string_equal(word_at(path), "rubbish");
	assert_false(exists(HISTORY_SET_ASIDE));
}

static void a_failing_save_is_said_once_and_tried_again(void **state)
{
	AUTO_FREE char *draft = xasprintf("%s/" HISTORY_FILE ".tmp", fake.dir);

	assert_int_equal(mkdir(draft, 0700), 0);
	restart(CONFIG("", QUICK ", checkpointIntervalSeconds: 1"));
	pass(4);
	assert_int_equal(predictor_report(rig.agent.predictor).standing, STANDING_FAILING);
	assert_int_equal(times_said("prediction: write", ""), 1);
	assert_int_equal(rmdir(draft), 0);
	pass(2);
	assert_int_equal(predictor_report(rig.agent.predictor).standing, STANDING_IN_FORCE);
	assert_true(exists(HISTORY_FILE));
}

static void batch_cpu_is_normalised_and_mid_cpu_is_not(void **state)
{
	start_agent(CONFIG("midUnallocatedPercent: 100", QUICK));
	rig.seen->view.node->cpu_normalization = 1.5;
	pass(1);
	assert_int_equal(offer()->of[AMOUNT_CPU].terms.offer, 3600);
	assert_int_equal(offer()->of[AMOUNT_MEMORY].terms.offer, 550 * MIB);
	assert_int_equal(offer()->mid[AMOUNT_CPU].mid_terms.offer, 4000);
}

#define on_v2(test) cmocka_unit_test_setup_teardown(test, set_up_v2, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		on_v1_and_v2(a_service_lends_what_it_leaves_unused_once_it_is_warm),
		on_v2(the_mid_keys_alone_publish_nothing),
		on_v2(the_history_outlives_a_restart_but_not_a_long_absence),
		on_v2(memory_that_was_needed_at_this_hour_yesterday_is_not_offered),
		on_v2(by_peak_the_memory_stays_kept_back_at_any_hour),
		on_v2(a_host_application_counts_against_the_tiers_below_it),
		on_v2(a_corrupt_file_is_set_aside_and_no_offer_grows),
		on_v2(a_dry_run_leaves_the_state_directory_alone),
		on_v2(a_failing_save_is_said_once_and_tried_again),
		on_v2(batch_cpu_is_normalised_and_mid_cpu_is_not),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
