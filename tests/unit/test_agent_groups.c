/* resctrl, core scheduling and OOM scores, on a fake resctrl tree and a fake prctl(2). */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <sys/prctl.h>

#include "policy/cache_share.h"
#include "qos_rig.h"

#define WEB .resources = ASKS("500m", "100Mi", "1", "300Mi")
#define BE_CACHE                                                                                             \
	"{resourceQOSStrategy: {beClass: {resctrlQOS: {enable: true, mbaPercent: 35}}}, gleaner: "           \
	"{features: {Resctrl: true}}}"
#define WHOLE "    L3:0=7ff;1=7ff\n    MB:0=100;1=100\n"

enum {
	/* Above the kernel's highest, so that no real process is ever meant. */
	FIRST_PID = 5000000
};

static struct {
	bool supported;
	uint64_t of[8], made; /* 0 in `of` is no cookie, and UINT64_MAX no process */
} cookies;
static _Thread_local uint64_t own_cookie;

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
int prctl(int option, ...)
{
	unsigned long args[4];
	va_list list;

	va_start(list, option);
	for (size_t i = 0; i < ARRAY_LEN(args); i++)
		args[i] = va_arg(list, unsigned long);
	va_end(list);
	if (option != PR_SCHED_CORE)
		return (int)syscall(SYS_prctl, option, args[0], args[1], args[2], args[3]);
	uint64_t *cookie = args[1] ? &cookies.of[args[1] - FIRST_PID] : &own_cookie;
	errno = cookies.supported ? ESRCH : EINVAL;
	if (!cookies.supported || *cookie == UINT64_MAX)
		return -1;
	if (args[0] == PR_SCHED_CORE_GET)
		*(uint64_t *)args[3] = *cookie; /* NOLINT(performance-no-int-to-ptr) */
	else if (args[0] == PR_SCHED_CORE_SHARE_FROM)
		own_cookie = *cookie;
	else
		*cookie = args[0] == PR_SCHED_CORE_CREATE ? ++cookies.made : own_cookie;
	return 0;
}

/* As resctrl does, a new group gets its files, and they do not keep it from being removed. */
/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
int mkdirat(int dir, const char *name, mode_t mode)
{
	if (syscall(SYS_mkdirat, dir, name, mode) < 0)
		return -1;
	scratch_write(WHOLE, "%s/sys/fs/resctrl/%s/schemata", fake.dir, name);
	scratch_write("", "%s/sys/fs/resctrl/%s/tasks", fake.dir, name);
	return 0;
}

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
int unlinkat(int dir, const char *name, int flags)
{
	AUTO_FD int group = openat(dir, name, O_PATH | O_DIRECTORY | O_CLOEXEC);

	syscall(SYS_unlinkat, group, "schemata", 0);
	syscall(SYS_unlinkat, group, "tasks", 0);
	return (int)syscall(SYS_unlinkat, dir, name, flags);
}

static struct fake_pod *running(struct fake_pod *pod, int process)
{
	set_process(pod->container, FIRST_PID + process);
	scratch_write("res:/\nmon:\n", "%s/proc/%d/cpu_resctrl_groups", fake.dir, FIRST_PID + process);
	scratch_write("900", "%s/proc/%d/oom_score_adj", fake.dir, FIRST_PID + process);
	return pod;
}

static void assert_changes(const char *schemata, struct cache_hardware hardware, struct resctrl_qos qos,
                           const char *wish, const char *expected)
{
	struct cache_share share = cache_share_of(&qos);
	AUTO_FREE char *json = requoted(wish);
	AUTO_BUF struct buf out = BUF(256);
	struct err err;

	if (cache_share_narrow(&share, str_of(json), &err) < 0 ||
	    schemata_changes(str_of(schemata), &hardware, &share, &out, &err) < 0)
		buf_puts(&out, err.text);
	assert_string_equal(buf_cstr(&out), expected);
}

static void percentages_become_schemata(void **state)
{
	const struct cache_hardware intel = { 11, 1, 10, 10 }, amd = { 16, 0, 1, 0, true },
				    two_ways = { 11, 2 };
	const struct resctrl_qos be = { true, 0, 30, 35 }, off = { false, 0, 30, 35 };

	assert_changes(WHOLE, intel, be, "{}", "L3:0=f;1=f\nMB:0=40;1=40\n");
	assert_changes("L3:0=00f;1=7ff\nMB:0= 40;1= 40\n", intel, be, "{}", "L3:1=f\n");
	assert_changes(WHOLE, intel, off, "{}", "");
	assert_changes("L3:0=ffff;8=ffff\nMB:0=2048;8=2048\nSMBA:0=2048\n", amd, be, "{}",
	               "L3:0=1f;8=1f\nMB:0=56;8=56\n");
	assert_changes("L3CODE:0=7ff\nL3DATA:0=7ff\nL2:0=ff\n", intel, be, "{}", "L3CODE:0=f\nL3DATA:0=f\n");
	assert_changes(WHOLE, two_ways, (struct resctrl_qos){ true, 99, 100 }, "{}", "L3:0=600;1=600\n");
	assert_changes(WHOLE, two_ways, (struct resctrl_qos){ true, 0, 1 }, "{}", "L3:0=3;1=3\n");
	assert_changes(WHOLE, intel, be,
	               "{'llc': {'schemata': {'range': [10, 100]}}, 'mb': {'schemata': {'percent': 100},"
	               " 'schemataPerCache': [{'cacheID': 1, 'percent': 5}]}}",
	               "L3:0=c;1=c\nMB:0=40;1=10\n");
	assert_changes(WHOLE, intel, be, "{'llc': {'schemata': {'range': [50, 100]}}}",
	               "its range lies outside that of its class");
	assert_changes(WHOLE, intel, be, "{'llc': {'schemata': {'range': [5]}}}",
	               "a range must be two rising percentages");
	assert_changes("L3:x=7ff\n", intel, be, "{}", "the L3 line of its schemata is malformed");
}

static const char *in_resctrl(const char *group, const char *file)
{
	AUTO_FREE char *path = xasprintf("%s/sys/fs/resctrl/%s/%s", fake.dir, group, file);

	return word_at(path);
}

static void a_class_gets_a_cache_group_which_goes_with_the_setting(void **state)
{
	running(add_batch_pod(), 0);
	running(add_service(WEB), 1);
	struct fake_pod *own = running(
		add_service(WEB,
	                    .annotations = NOTED("node.koordinator.sh/resctrl",
	                                         "{\\'llc\\': {\\'schemata\\': {\\'range\\': [0, 50]}}}")),
		2);
	AUTO_FREE char *own_group = xasprintf("koordlet-%s", own->uid);

	start_agent(BE_CACHE);
	assert_control("resctrl", "unsupported", "is not mounted");
	put_host("sys/fs/resctrl/schemata", WHOLE);
	put_host("sys/fs/resctrl/tasks", "");
	put_host("sys/fs/resctrl/LS/schemata", "another's");
	put_host("sys/fs/resctrl/info/L3/cbm_mask", "7ff\n");
	put_host("sys/fs/resctrl/info/MB/bandwidth_gran", "10\n");
	pass_seconds(1);
	assert_string_equal(in_resctrl("BE", "schemata"), "L3:0=f;1=f");
	assert_string_equal(in_resctrl("BE", "tasks"), "5000000");
	assert_string_equal(in_resctrl(own_group, "schemata"), "L3:0=3f;1=3f");
	assert_string_equal(in_resctrl(own_group, "tasks"), "5000002");
	assert_control("resctrl", "inForce", "2 groups share 11 ways");
	remove_pod(own);
	assert_string_equal(in_resctrl(own_group, "schemata"), "");

	put_host("proc/5000000/cpu_resctrl_groups", "res:/BE\nmon:\n");
	reset_node();
	assert_string_equal(in_resctrl(".", "tasks"), "5000000");
	assert_string_equal(in_resctrl("BE", "schemata"), "");
	assert_string_equal(in_resctrl("LS", "schemata"), "another's");
}

static void pods_share_a_cookie_by_class_and_label(void **state)
{
	static const char config[] = "{resourceQOSStrategy: {policies: {cpuPolicy: coreSched}, lsClass: "
				     "{cpuQOS: {enable: true}}, beClass: {cpuQOS: {enable: true}}}}";
	const uint64_t *of = cookies.of;

	running(add_batch_pod(), 0);
	running(add_pod_at((struct fake_pod){ .qos = QOS_BEST_EFFORT,
	                                      .labels = CLASS(
						      "BE") ", 'koordinator.sh/core-sched-policy': 'none'" },
	                   NULL),
	        1);
	running(add_service(WEB), 2);
	running(add_service(WEB), 3);
	running(add_service(WEB, .labels = "'koordinator.sh/core-sched-group-id': 'a'"), 4);
	running(add_service(WEB, .labels = "'koordinator.sh/core-sched-policy': 'none'"), 5);
	start_agent(config);
	assert_control("coreScheduling", "unsupported", "CONFIG_SCHED_CORE");
	stop_agent();

	cookies.supported = true;
	start_agent(config);
	assert_true(of[0] && of[0] == of[1] && of[2] && of[2] == of[3] && of[4] && !of[5]);
	assert_true(of[0] != of[2] && of[4] != of[0] && of[4] != of[2]);
	assert_int_equal(own_cookie, 0);

	/* The group outlives whichever process it was handed on from. */
	cookies.of[2] = cookies.of[0] = UINT64_MAX;
	running(add_service(WEB), 6);
	pass_seconds(61);
	assert_true(of[6] && of[6] == of[3] && of[6] != of[1]);
	reset_node();
	assert_int_equal(of[1] | of[3] | of[4] | of[6], 0);
	cookies.supported = false;
}

static int64_t score_of(int process)
{
	AUTO_FREE char *path = xasprintf("%s/proc/%d/oom_score_adj", fake.dir, FIRST_PID + process);

	return number_in(word_at(path));
}

static void a_service_may_raise_its_oom_score_and_lower_it_only_with_consent(void **state)
{
	running(add_service(WEB, .annotations = "'koordinator.sh/oom-score-adj': '950'"), 0);
	struct fake_pod *selfish =
		running(add_service(WEB, .annotations = "'koordinator.sh/oom-score-adj': '950', " NOTED(
						 "koordinator.sh/oom-score-adj-spec", "{\\'main\\': -500}")),
	                1);
	running(add_batch_pod(.annotations = "'koordinator.sh/oom-score-adj': '-500'"), 2);

	start_agent("{}");
	assert_int_equal(score_of(0), 950);
	assert_int_equal(score_of(1), 900);
	assert_int_equal(times_said(selfish->uid, "-500 is below 900"), 1);
	stop_agent();
	start_agent("{gleaner: {minOomScoreAdj: -900}}");
	assert_int_equal(score_of(1), -500);
	assert_int_equal(score_of(2), 1000);
	reset_node();
	assert_int_equal(score_of(0), 900);
	assert_int_equal(score_of(1), 900);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(percentages_become_schemata),
		cmocka_unit_test_setup_teardown(a_class_gets_a_cache_group_which_goes_with_the_setting,
		                                set_up_v2, tear_down),
		cmocka_unit_test_setup_teardown(pods_share_a_cookie_by_class_and_label, set_up_v2, tear_down),
		cmocka_unit_test_setup_teardown(
			a_service_may_raise_its_oom_score_and_lower_it_only_with_consent, set_up_v1,
			tear_down),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
