/* What a batch pod's owner is told, on a fake node. The log has each Event's words. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "agent_rig.h"
#include "base/clock.h"

#define BATCH "'kubernetes.io/batch-cpu': '800', 'kubernetes.io/batch-memory': '400Mi'"

/* Gives the pod a status in which `run` of its container was OOM-killed this long ago. */
static void show_kill(const struct fake_pod *pod, const char *where, const char *run, int64_t ago_s)
{
	AUTO_JV_PARSER struct jv_parser *parser = jv_parser_new();
	char time[TIMESTAMP_SIZE];
	AUTO_FREE char *text = xasprintf(
		"{'metadata': {'name': 'p%s', 'namespace': 'test', 'uid': '%s'},"
		" 'spec': {'containers': [{'name': 'main', 'resources': %s}]},"
		" 'status': {'containerStatuses': [{'name': 'main', '%s': {'terminated':"
		"   {'reason': 'OOMKilled', 'containerID': 'containerd://%s', 'finishedAt': '%s'}}}]}}",
		pod->uid, pod->uid, pod->resources, where, run,
		timestamp_format(clock_wall_ns() / NS_PER_S - ago_s, time));
	AUTO_FREE char *json = requoted(text);
	struct pod *spec = NULL;
	struct jv object;
	struct err err;

	assert_int_equal(jv_parse(parser, str_of(json), &object, &err), 0);
	assert_int_equal(pod_parse(object, &spec, &err), 0);
	pods_set_spec(rig.seen, pod->uid, spec);
	pass_seconds(1);
}

static void each_oom_kill_of_a_batch_container_is_told_once(void **state)
{
	struct fake_pod *pod = add_batch_pod(.resources = ASKS_BATCH("100", "64Mi"));
	struct fake_pod *service = add_service(.resources = "{'limits': {'memory': '64Mi'}}");

	start_agent("{}");
	show_kill(service, "state", "s", 0);
	show_kill(pod, "lastState", "old", 2400);
	assert_int_equal(times_said("OOM-killed", ""), 0);
	show_kill(pod, "state", "a", 0);
	show_kill(pod, "lastState", "a", 1);
	assert_int_equal(times_said("OOM-killed", "its kubernetes.io/batch-memory limit of 64"), 1);
	show_kill(pod, "lastState", "b", 0);
	assert_int_equal(times_said("OOM-killed", pod->uid), 2);
}

static void a_dry_run_claims_no_kill_for_limits_that_it_did_not_set(void **state)
{
	struct fake_pod *pod = add_batch_pod(.resources = ASKS_BATCH("100", "64Mi"));

	rig.options.dry_run = true;
	start_agent("{}");
	show_kill(pod, "state", "a", 0);
	assert_int_equal(times_said("OOM-killed", ""), 0);
}

static void the_limits_told_are_the_lower_of_ours_and_the_kubelets(void **state)
{
	static const char *const cases[][2] = {
		{ "{'limits': {" BATCH ", 'cpu': '100m', 'memory': '1Gi'}}",
		  "CPU 100m (by limits.cpu), memory 400.0 MiB, " },
		{ "{'limits': {" BATCH ", 'cpu': '2', 'memory': '64Mi'}}",
		  "CPU 800m, memory 64.0 MiB (by limits.memory), " },
		{ "{'requests': {" BATCH "}, 'limits': {'cpu': '2', 'memory': '64Mi'}}",
		  "CPU 2000m (by limits.cpu), memory 64.0 MiB (by limits.memory), " },
	};

	start_agent("{}");
	for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
		add_pod_at((struct fake_pod){ cases[i][0], .qos = QOS_BURSTABLE }, NULL);
		pass_seconds(2);
		assert_int_equal(times_said(cases[i][1], "It is Burstable"), 1);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup_teardown(each_oom_kill_of_a_batch_container_is_told_once, set_up_v2,
		                                tear_down),
		cmocka_unit_test_setup_teardown(a_dry_run_claims_no_kill_for_limits_that_it_did_not_set,
		                                set_up_v2, tear_down),
		cmocka_unit_test_setup_teardown(the_limits_told_are_the_lower_of_ours_and_the_kubelets,
		                                set_up_v1, tear_down),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
