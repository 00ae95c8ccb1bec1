#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <event2/event.h>
#include <ftw.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "agent/config/store.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/mem.h"
#include "config/config.h"

#define THRESHOLD "resourceUsedThresholdWithBE:\n  memoryEvictThresholdPercent: "

static char dir[32];
static struct event_base *loop;
static struct config_store *store;
static int changes;

static void put(const char *path, const char *text)
{
	FILE *file = fopen(path, "we");

	assert_non_null(file);
	fputs(text, file);
	fclose(file);
}

static void count_change(void *arg)
{
	changes++;
}

/* The layout in which the kubelet mounts a ConfigMap. */
static int set_up(void **state)
{
	struct config base = config_defaults();

	snprintf(dir, sizeof(dir), "/tmp/gleaner-config-XXXXXX");
	if (!mkdtemp(dir) || chdir(dir) || mkdir("v1", 0700) || symlink("v1", "..data") ||
	    symlink("..data/c.yaml", "c.yaml"))
		return -1;
	put("c.yaml", THRESHOLD "80\n");
	loop = event_base_new();
	changes = 0;
	store = config_store_new("c.yaml", &base);
	config_store_watch(store, loop, count_change, NULL);
	return 0;
}

static int remove_entry(const char *path, const struct stat *st, int type, struct FTW *ftw)
{
	return remove(path);
}

static int tear_down(void **state)
{
	config_store_free(store);
	event_base_free(loop);
	return chdir("/") || nftw(dir, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

static int64_t threshold(void)
{
	return config_current(store)->threshold.used[AMOUNT_MEMORY].upper_pct;
}

/* Each turn of the loop is one look at the file. */
static void look(int times)
{
	while (times-- > 0)
		event_base_loop(loop, EVLOOP_ONCE);
}

static void assert_shows(const char *key, const char *expected)
{
	json_auto_t *status = config_store_json(store);
	AUTO_FREE char *text = json_dumps(json_object_get(status, key), JSON_COMPACT | JSON_ENCODE_ANY);

	if (!strstr(text, expected))
		fail_msg("%s is %s", key, text);
}

static void follows_every_way_of_saving(void **state)
{
	assert_int_equal(threshold(), 80);
	assert_int_equal(mkdir("v2", 0700), 0);
	put("v2/c.yaml", THRESHOLD "81\n");
	assert_int_equal(symlink("v2", "..data_tmp") || rename("..data_tmp", "..data"), 0);
	look(2);
	assert_int_equal(threshold(), 81);

	put("c.yaml.new", THRESHOLD "82\n");
	assert_int_equal(rename("c.yaml.new", "c.yaml"), 0);
	look(2);
	assert_int_equal(threshold(), 82);

	put("c.yaml", "{}");
	look(2);
	assert_int_equal(threshold(), 70);
	assert_int_equal(changes, 3);
}

static void a_bad_empty_or_missing_file_keeps_the_last_good_one(void **state)
{
	put("c.yaml", THRESHOLD "800\n");
	look(2);
	assert_shows("errors", "c.yaml:2: ");
	put("c.yaml", "");
	look(2);
	assert_shows("errors", "empty");
	unlink("c.yaml");
	look(2);
	assert_shows("errors", "gone");
	assert_true(config_store_failing(store));
	assert_int_equal(threshold(), 80);
	assert_int_equal(changes, 0);

	put("c.yaml", THRESHOLD "85\n");
	look(2);
	assert_int_equal(threshold(), 85);
	assert_false(config_store_failing(store));
}

static void half_a_file_is_not_read_even_if_it_is_valid(void **state)
{
	FILE *file = fopen("c.yaml", "we");

	assert_non_null(file);
	fputs(THRESHOLD "9", file);
	fflush(file);
	look(4);
	assert_int_equal(threshold(), 80);
	fputs("0\n", file);
	fclose(file);
	look(2);
	assert_int_equal(threshold(), 90);
	assert_int_equal(changes, 1);
}

static void set_nodeslo(const char *text)
{
	json_auto_t *spec = json_loads(text, 0, NULL);

	assert_non_null(spec);
	config_set_nodeslo(store, spec);
}

static void a_nodeslo_lies_over_koordinators_defaults_and_not_the_file(void **state)
{
	const struct config *config = config_current(store);

	set_nodeslo("{}");
	assert_true(config->has_nodeslo);
	assert_false(config->threshold.enable);
	assert_int_equal(config->threshold.suppress_policy, SUPPRESS_CPUSET);
	assert_int_equal(threshold(), 70);

	set_nodeslo(
		"{\"resourceUsedThresholdWithBE\": {\"enable\": true, \"memoryEvictThresholdPercent\": 90}}");
	set_nodeslo("{\"resourceUsedThresholdWithBE\": {\"memoryEvictLowerPercent\": 95}}");
	assert_shows("errors", "NodeSLO: resourceUsedThresholdWithBE.memoryEvictLowerPercent (95)");
	assert_true(config->threshold.enable && config->gleaner.features[FEATURE_BE_MEMORY_EVICT]);
	assert_int_equal(threshold(), 90);

	config_set_nodeslo(store, NULL);
	assert_false(config->has_nodeslo || config_store_failing(store));
	assert_int_equal(threshold(), 80);
	assert_int_equal(changes, 3);
}

static void nothing_is_evicted_under_a_nodeslo_that_was_never_good(void **state)
{
	const struct config *config = config_current(store);

	set_nodeslo("{\"resourceUsedThresholdWithBE\": {\"cpuSuppressPolicy\": \"typo\"}}");
	assert_true(config->has_nodeslo && config->gleaner.features[FEATURE_BE_CPU_SUPPRESS]);
	assert_false(config->gleaner.features[FEATURE_BE_MEMORY_EVICT] ||
	             config->gleaner.features[FEATURE_BE_CPU_EVICT]);
}

static void what_is_not_acted_on_is_named(void **state)
{
	set_nodeslo("{\"cpuBurstStrategy\": {\"policy\": \"none\", \"cpuBurstPercent\": 1000}, "
	            "\"extensions\": {},"
	            " \"systemStrategy\": {\"totalNetworkBandwidth\": \"0\"}, \"hostApplications\": []}");
	assert_shows("ignored", "[]");
	set_nodeslo("{\"cpuBurstStrategy\": {\"policy\": \"auto\"}, \"resourceQOSStrategy\": {\"beClass\":"
	            " {\"cpuQOS\": {\"enable\": false, \"groupIdentity\": -1},"
	            " \"memoryQOS\": {\"enable\": true, \"wmarkRatio\": 95, \"priority\": 0}}},"
	            " \"resourceUsedThresholdWithBE\": {\"future\": 1, \"cpuEvictThresholdPercent\": 80}}");
	config_note_ignored(store, "feature gate CPUBurst");
	config_note_ignored(store, "feature gate CPUBurst");
	assert_shows("ignored",
	             "[\"NodeSLO: resourceQOSStrategy.beClass.memoryQOS.wmarkRatio\","
	             "\"NodeSLO: resourceUsedThresholdWithBE.future\",\"NodeSLO: resourceUsedThresholdWithBE."
	             "cpuEvictThresholdPercent without evictEnabledPriorityThreshold\",\"feature gate "
	             "CPUBurst\"]");
	assert_false(config_store_failing(store));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup_teardown(follows_every_way_of_saving, set_up, tear_down),
		cmocka_unit_test_setup_teardown(a_bad_empty_or_missing_file_keeps_the_last_good_one, set_up,
		                                tear_down),
		cmocka_unit_test_setup_teardown(half_a_file_is_not_read_even_if_it_is_valid, set_up,
		                                tear_down),
		cmocka_unit_test_setup_teardown(a_nodeslo_lies_over_koordinators_defaults_and_not_the_file,
		                                set_up, tear_down),
		cmocka_unit_test_setup_teardown(nothing_is_evicted_under_a_nodeslo_that_was_never_good,
		                                set_up, tear_down),
		cmocka_unit_test_setup_teardown(what_is_not_acted_on_is_named, set_up, tear_down),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
