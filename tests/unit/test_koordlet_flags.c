#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/buf.h"
#include "cli/koordlet_flags.h"

static struct agent_options options;
static struct koordlet_options koordlet;
static struct err err;

#define parse(in_container, ...) parse_words(in_container, (char *[]){ "koordlet", __VA_ARGS__, NULL })

static int parse_words(bool in_container, char **argv)
{
	int argc = 0;

	while (argv[argc])
		argc++;
	koordlet_options_clear(&koordlet);
	options = (struct agent_options){ .config = config_defaults(),
		                          .cgroupfs = "/sys/fs/cgroup",
		                          .sysfs = "/sys" };
	return koordlet_flags_parse(argc, argv, in_container, &options, &koordlet, &err);
}

static bool is_on(enum feature feature)
{
	return options.config.gleaner.features[feature];
}

static void assert_ignored(const char *expected)
{
	AUTO_BUF struct buf all = BUF(4096);

	VEC_EACH (what, &koordlet.ignored)
		buf_printf(&all, "%s%s", all.len ? ", " : "", *what);
	assert_string_equal(buf_cstr(&all), expected);
}

static void the_charts_command_line(void **state)
{
	char *gates =
		"-feature-gates=BECPUEvict=true,BEMemoryEvict=true,CgroupReconcile=true,Accelerators=true";

	assert_int_equal(parse(true, "-addr=:9316", "-cgroup-root-dir=/host-cgroup/",
	                       "-runtime-hooks-host-endpoint=/var/run/koordlet/koordlet.sock",
	                       "--logtostderr=true", "--v=4", gates),
	                 0);
	assert_string_equal(options.listen, ":9316");
	assert_string_equal(options.cgroupfs, "/host-cgroup/");
	assert_string_equal(options.sysfs, "/host-sys");
	assert_true(is_on(FEATURE_BE_CPU_EVICT) && is_on(FEATURE_ACCELERATORS) &&
	            is_on(FEATURE_BE_CPU_SUPPRESS));
	assert_false(is_on(FEATURE_CPU_EVICT) || is_on(FEATURE_MEMORY_EVICT) || koordlet.huge_pages);
	assert_false(options.config.colocation.enable || options.config.threshold.enable);
	assert_ignored("flag -runtime-hooks-host-endpoint, flag -v, feature gate GroupIdentity");
	assert_true(is_on(FEATURE_CGROUP_RECONCILE) && is_on(FEATURE_CPUSET_ALLOCATOR) && is_on(FEATURE_NRI));
	assert_string_equal(options.nri_socket, "/host-var-run/nri/nri.sock");
	assert_string_equal(options.resctrl, "/host-sys-fs/resctrl");
}

static void the_prediction_flags(void **state)
{
	const struct prediction_settings *prediction = &options.config.gleaner.prediction;

	assert_int_equal(
		parse(true, "-prediction-cold-start-duration=0", "-prediction-safety-margin-percent=25",
	              "-prediction-cpu-histogram-decay-halflife=1h30m", "-prediction-training-interval=500ms",
	              "-prediction-memory-histogram-decay-halflife=48h",
	              "-prediction-model-checkpoint-interval=1m", "-feature-gates=AllBeta=false"),
		0);
	assert_ignored("");
	assert_string_equal(options.state_dir, "/prediction-checkpoints");
	assert_int_equal(prediction->cold_start_s, 0);
	assert_int_equal(prediction->margin_pct, 25);
	assert_int_equal(prediction->half_life_s[AMOUNT_CPU], 5400);
	assert_int_equal(prediction->half_life_s[AMOUNT_MEMORY], 172800);
	assert_int_equal(prediction->training_s, 1);
	assert_int_equal(prediction->checkpoint_s, 60);
	assert_int_equal(parse(true, "-prediction-training-interval=60"), -EINVAL);
	assert_int_equal(parse(true, "-prediction-safety-margin-percent=-1"), -EINVAL);
}

static void every_feature_but_two_is_a_gate(void **state)
{
	assert_int_equal(parse(true, "-feature-gates=AllBeta=false"), 0);
	for (enum feature feature = 0; feature < FEATURE_COUNT; feature++)
		assert_int_equal(is_on(feature),
		                 feature == FEATURE_NODE_METRIC_REPORT || feature == FEATURE_NRI);
	assert_ignored("");
}

static void a_named_gate_wins_over_its_stage_in_any_order(void **state)
{
	assert_int_equal(parse(true, "-feature-gates", " CPUEvict = false ,",
	                       "--feature-gates=AllAlpha=true,AllBeta=0,BatchResource=T"),
	                 0);
	assert_false(is_on(FEATURE_CPU_EVICT) || is_on(FEATURE_BE_CPU_SUPPRESS));
	assert_true(is_on(FEATURE_MEMORY_EVICT) && is_on(FEATURE_BATCH_RESOURCE) && koordlet.huge_pages);
}

static void values_follow_or_are_joined_but_a_switch_takes_none(void **state)
{
	assert_int_equal(parse(false, "-cpu-evict-cool-time-seconds", "7", "-enable-pprof",
	                       "-disable-query-kubelet-config", "--tsdb-path", "-x",
	                       "-enable-node-metric-report=false", "-only-evict-by-api=false",
	                       "-feature-gates=AllBeta=false", "--"),
	                 0);
	assert_string_equal(options.sysfs, "/sys");
	assert_int_equal(options.config.gleaner.cooldown_s[AMOUNT_CPU], 7);
	assert_true(koordlet.kubelet_ignored);
	assert_false(is_on(FEATURE_NODE_METRIC_REPORT));
	assert_ignored("flag -enable-pprof, flag -tsdb-path, flag -only-evict-by-api=false");
	assert_int_equal(parse(true, "--help"), KOORDLET_HELP);
}

static void mistakes_are_named(void **state)
{
	static char *const cases[][2] = {
		{ "-feature-gates=BECPUEvic=true",
		  "-feature-gates: unknown gate \"BECPUEvic\"; did you mean \"BECPUEvict\"?" },
		{ "-feature-gates=BECPUEvict", "-feature-gates: BECPUEvict: \"\" is neither true nor false" },
		{ "-tsdb-pth=x", "unknown flag \"tsdb-pth\"; did you mean \"tsdb-path\"?" },
		{ "-addr", "-addr needs a value" },
		{ "-enable-pprof=yes", "-enable-pprof: \"yes\" is neither true nor false" },
		{ "-cpu-evict-cool-time-seconds=-1",
		  "-cpu-evict-cool-time-seconds: \"-1\" is not a number of seconds from 0 to 86400" },
		{ "false", "unexpected argument \"false\"; a switch is written -name=false" },
	};

	for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
		assert_int_equal(parse(true, cases[i][0]), -EINVAL);
		assert_string_equal(err.text, cases[i][1]);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_charts_command_line),
		cmocka_unit_test(the_prediction_flags),
		cmocka_unit_test(every_feature_but_two_is_a_gate),
		cmocka_unit_test(a_named_gate_wins_over_its_stage_in_any_order),
		cmocka_unit_test(values_follow_or_are_joined_but_a_switch_takes_none),
		cmocka_unit_test(mistakes_are_named),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
