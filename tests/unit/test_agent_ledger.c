/* The ledger's series, from the files of a fake node. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <math.h>

#include "agent/ledger/accounts.h"
#include "agent/ledger/turn.h"
#include "agent_rig.h"

#define OF_KIND(kind) "kind=\"" kind "\""

/* The sum of the series with this name whose lines hold both texts; NAN if there is none. */
static double sum_of(const char *name, const char *text, const char *other_text)
{
	AUTO_BUF struct buf page = BUF(1 << 20);
	double sum = NAN;

	ledger_metrics(rig.agent.ledger, &page);
	for (struct str rest = buf_str(&page), each; str_next(&rest, '\n', &each);) {
		AUTO_FREE char *line = str_dup(each);

		if (str_starts(each, name) && strstr(line, text) && strstr(line, other_text))
			sum = (isnan(sum) ? 0 : sum) + strtod(strrchr(line, ' '), NULL);
	}
	return sum;
}

#define assert_near(value, expected) assert_true(near(value, expected))
#define cpu_s(kind) sum_of(SERIES_CPU, OF_KIND(kind), "")
#define memory_mib_s(kind) (sum_of(SERIES_MEMORY, OF_KIND(kind), "") / MIB)
#define seconds() sum_of(SERIES_SECONDS, "", "")

static bool near(double value, double expected)
{
	if (fabs(value - expected) < 0.002)
		return true;
	print_error("%g is not %g\n", value, expected);
	return false;
}

/* Until the ledger's first sample, which counts no time. */
static void start_counting(const char *config)
{
	start_agent(config);
	for (int i = 0; i < 5 && isnan(seconds()); i++)
		pass_seconds(1);
	assert_near(seconds(), 0);
}

static void requests_and_use_add_up_by_kind(void **state)
{
	set_memory(add_service(.mcpu = 300, .resources = "{'requests': {'cpu': '2', 'memory': '200Mi'}}")
	                   ->cgroup,
	           50, 400, 0);
	set_memory(add_batch_pod(.mcpu = 700, .resources = ASKS_BATCH("900", "64Mi"))->cgroup, 20, 0, 0);
	start_counting("{}");
	set_node("'cpu': '4', 'memory': '1000Mi'",
	         "'cpu': '3', 'memory': '900Mi', '" BATCH_CPU_NAME "': '1500'");
	pass_seconds(10);

	assert_near(seconds(), 10);
	assert_near(cpu_s("allocatable"), 30);
	assert_near(cpu_s("offered"), 15);
	assert_near(cpu_s("services_requested"), 20);
	assert_near(cpu_s("services_used"), 3);
	assert_near(cpu_s("batch_requested"), 9);
	assert_near(sum_of(SERIES_CPU, OF_KIND("harvested"), "pod_namespace=\"test\""), 7);
	assert_near(cpu_s("lost"), 0);
	assert_near(memory_mib_s("offered"), 0);
	assert_near(memory_mib_s("services_requested"), 2000);
	assert_near(memory_mib_s("services_used"), 500);
	assert_near(memory_mib_s("batch_requested"), 640);
	assert_near(memory_mib_s("harvested"), 200);
}

static void a_restart_does_not_count_the_past_again(void **state)
{
	add_batch_pod(.mcpu = 1000);
	start_counting("{}");
	pass_seconds(20);
	stop_agent();
	start_counting("{}");
	pass_seconds(3);
	assert_near(cpu_s("harvested"), 3);
}

static void a_short_pod_is_counted_from_its_start_to_its_end(void **state)
{
	add_service(.mcpu = 500);
	start_counting("{}");
	struct fake_pod *pod = add_batch_pod(.mcpu = 1000);
	pass_seconds(1);
	/* It runs for 0.6 s more, and its cgroup goes before the next sample. */
	rig.pods_ns += 600 * NS_PER_MS;
	remove_pod(pod);
	pass_seconds(3);
	assert_near(cpu_s("harvested"), 1.6);
	assert_near(cpu_s("services_used"), 2);
}

static void so_is_one_that_no_sample_saw(void **state)
{
	start_counting("{}");
	struct fake_pod *pod = add_batch_pod(.mcpu = 0);
	rig.pods_ns += 400 * NS_PER_MS;
	remove_cgroup(pod->cgroup);
	settle();
	pass_seconds(2);
	assert_near(cpu_s("harvested"), 0.4);
}

static void and_one_that_the_api_server_has_dropped_by_then(void **state)
{
	start_counting("{}");
	struct fake_pod *pod = add_batch_pod(.mcpu = 0);
	rig.pods_ns += 400 * NS_PER_MS;
	remove_pod(pod);
	pass_seconds(2);
	assert_near(sum_of(SERIES_CPU, OF_KIND("harvested"), "pod_namespace=\"test\""), 0.4);
}

static void a_pod_deleted_before_its_first_sample_keeps_its_namespace(void **state)
{
	start_counting("{}");
	pods_set_spec(rig.seen, add_batch_pod(.mcpu = 1000)->uid, NULL);
	pass_seconds(2);
	assert_near(sum_of(SERIES_CPU, OF_KIND("harvested"), "pod_namespace=\"test\""), 2);
}

static void a_pod_that_never_had_a_cgroup_shares_no_ones_use(void **state)
{
	start_counting("{}");
	struct fake_pod *ran = add_batch_pod(.mcpu = 0);
	pods_set_spec(rig.seen, "pending", fake_pod_spec(add_service(.mcpu = 0)));
	pods_set_spec(rig.seen, "pending", NULL);
	rig.pods_ns += 400 * NS_PER_MS;
	remove_pod(ran);
	pass_seconds(2);
	assert_near(cpu_s("harvested"), 0.4);
}

static void use_waits_for_the_pod_to_be_named(void **state)
{
	start_counting("{}");
	struct observation *seen = TAKE(rig.seen);
	struct fake_pod *late = add_batch_pod(.mcpu = 1000);
	add_service(.mcpu = 100);
	rig.seen = seen;
	settle();
	pass_seconds(4);
	pods_set_spec(rig.seen, late->uid, fake_pod_spec(late));
	pass_seconds(36);
	assert_near(sum_of(SERIES_CPU, OF_KIND("harvested"), "pod_namespace=\"test\""), 40);
	assert_near(sum_of(SERIES_CPU, OF_KIND("services_used"), "pod_namespace=\"\""), 4);
}

static void series_go_when_their_pods_have_long_gone(void **state)
{
	struct fake_pod *pod = add_batch_pod(.mcpu = 1000);

	start_counting("{}");
	pass_seconds(2);
	remove_pod(pod);
	for (int minutes = 1; minutes <= 20; minutes++) {
		fake.now_ns += 58 * NS_PER_S;
		pass_seconds(2);
		if (minutes == 14)
			assert_near(cpu_s("harvested"), 2);
	}
	assert_true(isnan(cpu_s("harvested")));
	assert_near(seconds(), 1202);
}

static void a_long_silence_is_not_counted(void **state)
{
	start_counting("{}");
	pass_seconds(2);
	fake.now_ns += 600 * NS_PER_S;
	pass_seconds(2);
	assert_near(seconds(), 3);
}

static void a_dry_run_counts_what_it_would_offer_and_loses_nothing(void **state)
{
	struct fake_pod *pod = add_batch_pod(.mcpu = 10);

	set_memory(pod->cgroup, 90, 0, 0);
	rig.options.dry_run = true;
	start_counting("{}");
	pass_seconds(1);
	assert_true(offer()->of[AMOUNT_CPU].level > 0);
	assert_near(cpu_s("offered"), (double)offer()->of[AMOUNT_CPU].level / 1000);
	set_meminfo(720, 0);
	pass_seconds(10);
	assert_true(was_evicted(pod));
	assert_near(sum_of(SERIES_SECONDS, "dry_run=\"true\"", ""), 11);
	assert_near(sum_of(SERIES_EVICTIONS, "", ""), 0);
	assert_near(cpu_s("lost"), 0);
}

static void a_new_pool_opens_new_accounts(void **state)
{
	static const char config[] = "{nodeConfigs: [{name: big, nodeSelector: {matchLabels: {size: big}}}]}";

	start_counting(config);
	pass_seconds(2);
	config_set_node_labels(rig.agent.setup->config_store,
	                       &(struct labels){ &(struct label){ "size", "big" }, 1 });
	pass_seconds(3);
	assert_near(sum_of(SERIES_SECONDS, "node_pool=\"\"", ""), 2);
	assert_near(sum_of(SERIES_SECONDS, "node_pool=\"big\"", ""), 3);
}

static void one_agent_of_a_node_counts(void **state)
{
	rig.options.dry_run = true;
	start_counting("{}");
	struct context other = *rig.agent.context;
	struct ledger_turn turn = LEDGER_TURN;

	assert_false(ledger_turn_is_ours(&turn, &other));
	other.writer = &(struct writer){ .acting = false };
	assert_false(ledger_turn_is_ours(&turn, &other));
	pass_seconds(2);
	other.writer = &(struct writer){ .acting = true };
	assert_true(ledger_turn_is_ours(&turn, &other));
	pass_seconds(5);
	assert_near(seconds(), 2);
	ledger_turn_close(&turn);
	pass_seconds(2);
	assert_near(seconds(), 3);
}

static void the_number_of_accounts_has_a_limit(void **state)
{
	struct accounts accounts = { 0 };

	for (int i = 0; i < 2000; i++) {
		AUTO_FREE char *namespace = xasprintf("ns%d", i);

		accounts_get(&accounts, ACCOUNT_BATCH, "", namespace, 1)->evictions++;
	}
	assert_int_equal(accounts.by_key.len, 513);
	assert_int_equal(accounts_get(&accounts, ACCOUNT_BATCH, "", "", 1)->evictions, 2000 - 512);
	accounts_clear(&accounts);
}

#define on_v2(test) cmocka_unit_test_setup_teardown(test, set_up_v2, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		on_v1_and_v2(requests_and_use_add_up_by_kind),
		on_v1_and_v2(a_short_pod_is_counted_from_its_start_to_its_end),
		on_v1_and_v2(one_agent_of_a_node_counts),
		on_v2(a_restart_does_not_count_the_past_again),
		on_v2(so_is_one_that_no_sample_saw),
		on_v1_and_v2(and_one_that_the_api_server_has_dropped_by_then),
		on_v2(a_pod_deleted_before_its_first_sample_keeps_its_namespace),
		on_v2(a_pod_that_never_had_a_cgroup_shares_no_ones_use),
		on_v2(use_waits_for_the_pod_to_be_named),
		on_v2(series_go_when_their_pods_have_long_gone),
		on_v2(a_long_silence_is_not_counted),
		on_v2(a_dry_run_counts_what_it_would_offer_and_loses_nothing),
		on_v2(a_new_pool_opens_new_accounts),
		cmocka_unit_test(the_number_of_accounts_has_a_limit),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
