/* Node pools, and an agent that starts without knowing its settings, on a fake node. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "agent_rig.h"
#include "model/selector.h"

#define POOLS                                                                                                \
	"colocation:\n"                                                                                      \
	"  cpuReclaimThresholdPercent: 50\n"                                                                 \
	"  memoryReclaimThresholdPercent: 40\n"                                                              \
	"  nodeConfigs:\n"                                                                                   \
	"    - {cpuReclaimThresholdPercent: 1}\n"                                                            \
	"    - {nodeSelector: {matchLabels: {zone: a}}, cpuReclaimThresholdPercent: 25,\n"                   \
	"       memoryReclaimThresholdPercent: 10}\n"                                                        \
	"nodeConfigs:\n"                                                                                     \
	"  - name: gpu\n"                                                                                    \
	"    nodeSelector: {matchExpressions: [{key: gpu, operator: Exists}]}\n"                             \
	"    colocation: {cpuReclaimThresholdPercent: 100}\n"                                                \
	"  - name: spot\n"                                                                                   \
	"    nodeSelector: {matchLabels: {spot: 'true'}}\n"                                                  \
	"    colocation: {cpuReclaimThresholdPercent: 75, memoryReclaimThresholdPercent: 60}\n"

static void label_node(struct label *labels, size_t count)
{
	rig.seen->view.node->labels = (struct labels){ labels, count };
	rig.seen->hooks.cluster_changed(rig.seen->hooks.ctx);
	pass_seconds(2);
}

#define LABEL_NODE(...)                                                                                      \
	label_node((struct label[]){ __VA_ARGS__ }, ARRAY_LEN(((struct label[]){ __VA_ARGS__ })))

static void assert_in(const char *pool, int64_t mcpu, int64_t mib)
{
	assert_string_equal(config_store_pool(rig.agent.setup->config_store) ?: "none", pool);
	assert_int_equal(offer()->of[AMOUNT_CPU].published, mcpu);
	assert_int_equal(offer()->of[AMOUNT_MEMORY].published, mib * MIB);
}

static void the_first_entry_of_each_list_counts_as_labels_change(void **state)
{
	set_meminfo(0, 0);
	start_agent(POOLS);
	LABEL_NODE({ "spot", "false" });
	assert_in("none", 2000, 400);
	LABEL_NODE({ "spot", "true" });
	assert_in("spot", 3000, 600);
	LABEL_NODE({ "spot", "true" }, { "gpu", "" });
	assert_in("gpu", 4000, 400);
	LABEL_NODE({ "zone", "a" }, { "gpu", "" });
	assert_in("gpu", 4000, 100);
	LABEL_NODE({ "zone", "a" });
	assert_in("colocation.nodeConfigs[1]", 1000, 100);

	put_host("config", "nodeConfigs: [{name: a, nodeSelector: {matchLabels: {zone: a}}}]");
	pass_seconds(4);
	assert_in("a", 2400, 650);
}

static void until_the_labels_are_known_only_what_every_pool_would_kill_is(void **state)
{
	struct fake_pod *pod = add_batch_pod(.resources = ASKS_BATCH("100", "900Mi"));

	set_memory(pod->cgroup, 800, 0, 0);
	set_meminfo(900, 0);
	start_agent("{gleaner: {memoryKillPercent: 85}, nodeConfigs: [{name: full, nodeSelector: "
	            "{matchLabels: {a: b}},"
	            " gleaner: {memoryKillPercent: 99}, resourceUsedThresholdWithBE: "
	            "{memoryEvictThresholdPercent: 95}}]}");
	pass_seconds(6);
	assert_int_equal(rig.agent.context->config->gleaner.memory_kill_pct, 99);
	LABEL_NODE({ "a", "b" });
	assert_false(was_evicted(pod));
	LABEL_NODE({ "a", "c" });
	assert_true(was_evicted(pod));
}

static void on_a_bad_file_pods_are_limited_and_none_is_evicted_until_it_is_mended(void **state)
{
	struct fake_pod *pod = add_batch_pod(.resources = ASKS_BATCH("300", "900Mi"));
	struct fake_pod *unlimited = add_batch_pod();

	set_memory(pod->cgroup, 800, 0, 0);
	set_meminfo(900, 0);
	start_agent("colocation: {enabel: true}");
	pass_seconds(6);
	assert_true(enforcement_of(pod).in_force);
	assert_int_equal(times_said("CPU 300m, memory 900.0 MiB", pod->uid), 1);
	assert_int_equal(times_said("memory capped", unlimited->uid), 1);
	assert_int_equal(offer()->of[AMOUNT_CPU].published, 300);
	assert_string_equal(offer()->closed, "the config file was refused");
	assert_false(was_evicted(pod) || rig.agent.context->config->gleaner.widen_cpusets);
	assert_true(config_store_failing(rig.agent.setup->config_store));

	put_host("config", "colocation: {enable: true}");
	pass_seconds(4);
	assert_true(was_evicted(pod));
	assert_false(rig.agent.context->config->unknown ||
	             config_store_failing(rig.agent.setup->config_store));
}

static void mistakes_in_an_entry_name_its_line(void **state)
{
	static const char *const cases[][2] = {
		{ "nodeConfigs: {a: b}", "c:1: nodeConfigs must be a list" },
		{ "nodeConfigs: [gpu]", "nodeConfigs[0] must be a mapping" },
		{ "nodeConfigs: [{nodeSelector: {}}]", "nodeConfigs[0].name: a pool needs one" },
		{ "nodeConfigs: [{name: A_b, nodeSelector: {}}]", "nodeConfigs[0].name: a pool needs one" },
		{ "nodeConfigs: [{name: a}]", "nodeConfigs[0].nodeSelector: a pool needs one" },
		{ "nodeConfigs: [{name: a, nodeSelecter: {}}]", "did you mean nodeSelector?" },
		{ "nodeConfigs: [{name: a, nodeSelector: {gpu: a}}]", "nodeConfigs[0].nodeSelector.gpu" },
		{ "nodeConfigs: [{name: a, nodeSelector: {matchLabels: {gpu: true}}}]", "matchLabels.gpu" },
		{ "nodeConfigs: [{name: a, nodeSelector: {matchExpressions: [{operator: Exists}]}}]",
		  "key is missing" },
		{ "nodeConfigs: [{name: a, nodeSelector: {}, nodeConfigs: []}]", "do not nest" },
		{ "nodeConfigs: [{name: a, nodeSelector: {}, smtCeiling: no}]", "belongs under gleaner" },
		{ "nodeConfigs:\n- {name: a, nodeSelector: {}}\n- {name: a, nodeSelector: {}}",
		  "c:3: nodeConfigs[1].name: an earlier pool is named a too" },
		{ "colocation:\n  nodeConfigs:\n  - name: a\n    enabel: true",
		  "c:4: unknown key colocation.nodeConfigs[0].enabel: did you mean enable?" },
		{ "gleaner: {memoryKillPercent: 80}\nnodeConfigs:\n- name: a\n  nodeSelector: {}\n"
		  "  resourceUsedThresholdWithBE: {memoryEvictThresholdPercent: 90}",
		  "c:3: nodeConfigs[0].gleaner.memoryKillPercent (80) must be above" },
	};

	for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
		struct config config = config_defaults();
		struct err err = { 0 };

		if (config_parse("c", cases[i][0], strlen(cases[i][0]), &config, &err) >= 0 ||
		    !strstr(err.text, cases[i][1]))
			fail_msg("%s: %s", cases[i][0], err.text);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup_teardown(the_first_entry_of_each_list_counts_as_labels_change,
		                                set_up_v2, tear_down),
		cmocka_unit_test_setup_teardown(until_the_labels_are_known_only_what_every_pool_would_kill_is,
		                                set_up_v2, tear_down),
		cmocka_unit_test_setup_teardown(
			on_a_bad_file_pods_are_limited_and_none_is_evicted_until_it_is_mended, set_up_v1,
			tear_down),
		cmocka_unit_test(mistakes_in_an_entry_name_its_line),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
