#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/err.h"
#include "base/mem.h"
#include "base/str.h"
#include "config/config.h"

#define THRESHOLD "resourceUsedThresholdWithBE:\n"

static struct config parsed(const char *text)
{
	struct config config = config_defaults();
	struct err err;

	if (config_parse("c.yaml", text, strlen(text), &config, &err) < 0)
		fail_msg("%s", err.text);
	return config;
}

static void defaults_are_koordinators_but_enabled_and_adaptive(void **state)
{
	struct config config = parsed("# nothing yet\n");

	assert_true(config.colocation.enable && config.threshold.enable);
	assert_int_equal(config.colocation.reclaim_pct[AMOUNT_CPU], 60);
	assert_int_equal(config.colocation.reclaim_pct[AMOUNT_MEMORY], 65);
	assert_int_equal(config.threshold.suppress_policy, SUPPRESS_ADAPTIVE);
	assert_int_equal(config.threshold.be_usage_pct, 90);
	assert_int_equal(band_lower_pct(config.threshold.used[AMOUNT_MEMORY]), 68);
	assert_int_equal(config.gleaner.memory_kill_pct, 0);
}

static void every_kind_of_value_is_read(void **state)
{
	struct config config =
		parsed("colocation: {memoryCalculatePolicy: request, resourceDiffThreshold: 0.25}\n" THRESHOLD
	               "  enable: no\n  cpuSuppressPolicy: cfsQuota\n  evictEnabledPriorityThreshold: -5\n"
	               "gleaner:\n  isolation: none\n  gpu: {ignoredXids: [79, 94]}\n"
	               "  features: {BECPUEvict: false}\n");

	assert_int_equal(config.colocation.policy[AMOUNT_MEMORY], OFFER_BY_REQUEST);
	assert_int_equal(config.colocation.policy[AMOUNT_CPU], OFFER_BY_USAGE);
	assert_true(config.colocation.diff_threshold == 0.25);
	assert_false(config.threshold.enable);
	assert_int_equal(config.threshold.suppress_policy, SUPPRESS_CFS_QUOTA);
	assert_int_equal(config.threshold.used_max_priority, -5);
	assert_int_equal(config.gleaner.isolation, ISOLATION_NONE);
	assert_int_equal(config.gleaner.gpu_ignored_xids.count, 2);
	assert_int_equal(config.gleaner.gpu_ignored_xids.xids[1], 94);
	for (int feature = 0; feature < FEATURE_COUNT; feature++)
		assert_int_equal(config.gleaner.features[feature],
		                 feature != FEATURE_BE_CPU_EVICT && feature < FEATURE_PSI_COLLECTOR);
}

static void files_as_people_write_them(void **state)
{
	static const char *const texts[] = {
		"colocation:\n  cpuReclaimThresholdPercent: \"75\"",
		"colocation:\n  cpuReclaimThresholdPercent: 75%\n",
		"colocation:\n  cpuReclaimThresholdPercent: 75 %\n",
		"colocation:\n  cpuReclaimThresholdPercent: 75.0\n",
		"\xef\xbb\xbf---\r\ncolocation:\r\n  cpuReclaimThresholdPercent: 75 # "
		"more\r\ngleaner:\r\n---\r\n",
		"{\"colocation\": {\"cpuReclaimThresholdPercent\": 75, \"enable\": \"true\", "
		"\"midCPUThresholdPercent\": 1}}",
	};

	for (size_t i = 0; i < ARRAY_LEN(texts); i++)
		assert_int_equal(parsed(texts[i]).colocation.reclaim_pct[AMOUNT_CPU], 75);
}

static void errors_name_file_line_and_cause(void **state)
{
	static const char *const rows[][2] = {
		{ "colocation:\n  enable: false\n  cpuReclaimTresholdPercent: 5\n",
		  "c.yaml:3: unknown key colocation.cpuReclaimTresholdPercent: did you mean "
		  "cpuReclaimThresholdPercent?" },
		{ "collocation: {}\n", "c.yaml:1: unknown key collocation: did you mean colocation?" },
		{ "gleaner:\n  features:\n    BECpuEvict: true\n",
		  "c.yaml:3: unknown key gleaner.features.BECpuEvict: did you mean BECPUEvict?" },
		{ "cpuSuppressPolicy: cpuset\n", "it belongs under resourceUsedThresholdWithBE" },
		{ "colocation:\n  gleaner: {}\n", "it belongs at the top level" },
		{ "apiVersion: v1\n", "the top level has colocation" },
		{ THRESHOLD "  cpuSuppressPolicy: quota\n",
		  "c.yaml:2: resourceUsedThresholdWithBE.cpuSuppressPolicy must be adaptive, cfsQuota or "
		  "cpuset, not \"quota\"" },
		{ THRESHOLD "  memoryEvictThresholdPercent: 101\n",
		  "memoryEvictThresholdPercent must be a whole number from 0 to 100, not 101" },
		{ THRESHOLD "  memoryEvictThresholdPercent: 0.7\n", "from 0 to 100, not 0.7" },
		{ THRESHOLD "  memoryEvictThresholdPercent: 1e300\n", "from 0 to 100" },
		{ THRESHOLD "  cpuEvictTimeWindowSeconds: 5m\n",
		  "cpuEvictTimeWindowSeconds must be a whole number" },
		{ THRESHOLD "  enable: true\n  memoryEvictLowerPercent: 70\n",
		  "c.yaml:3: resourceUsedThresholdWithBE.memoryEvictLowerPercent (70) must be below "
		  "memoryEvictThresholdPercent (70)" },
		{ THRESHOLD
		  "  cpuEvictBESatisfactionLowerPercent: 50\n  cpuEvictBESatisfactionUpperPercent: 40\n",
		  "(50) must be at most cpuEvictBESatisfactionUpperPercent (40)" },
		{ THRESHOLD "  cpuEvictBESatisfactionLowerPercent: 61\n", "from 1 to 60" },
		{ THRESHOLD "  cpuEvictThresholdPercent: 80\n",
		  "does nothing without evictEnabledPriorityThreshold" },
		{ THRESHOLD "  allocatableEvictPriorityThreshold: 9000\n", "to 7999" },
		{ "gleaner:\n  memoryKillPercent: 60\n",
		  "c.yaml:2: gleaner.memoryKillPercent (60) must be above" },
		{ "gleaner: {smtCeiling: 1}\n", "must be true or false, not 1" },
		{ "gleaner: {gpu: {ignoredXids: 13}}\n", "must be a list" },
		{ "resourceQOSStrategy: {beClass: {networkQOS: {egressLimit: '50'}}}\n",
		  "a percentage such as 50%, or a rate" },
		{ "resourceQOSStrategy: {beClass: {resctrlQOS: {enable: true, catRangeStartPercent: 40}}}\n",
		  "(40) must be below catRangeEndPercent (30)" },
		{ "resourceQOSStrategy: {beClass: {blkioQOS: {blocks: [{}, {ioCfg: {readBPS: 5MB}}]}}}\n",
		  "blocks[1].ioCfg.readBPS must be a quantity" },
		{ "hostApplications: {name: nginx}\n", "must be a list of at most 16" },
		{ "colocation: {resourceDiffThreshold: 10}\n", "above 0 and at most 1" },
		{ "colocation: true\n", "colocation must be a mapping" },
		{ "- a\n", "c.yaml:1: the file must be a mapping" },
		{ "gleaner: {}\n---\ncolocation: {}\n", "c.yaml:3: a second YAML document" },
		{ "gleaner: {}\ngleaner: {}\n", "c.yaml:2:" },
		{ "gleaner:\n\tisolation: none\n", "c.yaml:2:" },
	};

	for (size_t i = 0; i < ARRAY_LEN(rows); i++) {
		struct config config = config_defaults();
		struct err err = { 0 };

		assert_true(config_parse("c.yaml", rows[i][0], strlen(rows[i][0]), &config, &err) < 0);
		if (!strstr(err.text, rows[i][1]))
			fail_msg("row %zu: %s", i, err.text);
		assert_true(config.colocation.enable);
	}
}

static void an_endless_file_is_refused(void **state)
{
	struct config config = config_defaults();
	struct err err;

	assert_int_equal(config_load("/dev/zero", &config, &err), -EFBIG);
}

static void a_mid_key_that_was_never_checked_still_loads(void **state)
{
	struct config odd =
		parsed("colocation: {midCPUThresholdPercent: 150, midReclaimMode: [], enable: no}\n");
	struct config plain = parsed("colocation: {enable: no}\n");

	assert_false(odd.colocation.enable);
	assert_memory_equal(&odd.colocation.mid, &plain.colocation.mid, sizeof(plain.colocation.mid));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_mid_key_that_was_never_checked_still_loads),
		cmocka_unit_test(defaults_are_koordinators_but_enabled_and_adaptive),
		cmocka_unit_test(every_kind_of_value_is_read),
		cmocka_unit_test(files_as_people_write_them),
		cmocka_unit_test(errors_name_file_line_and_cause),
		cmocka_unit_test(an_endless_file_is_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
