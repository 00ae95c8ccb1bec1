/* The rule of each control, as a table of cases. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "policy/desired.h"

#define LEFT_ALONE INT64_MIN
#define ON .batch_limits = true, .ceiling_mcpu = NO_LIMIT
#define OFF .ceiling_mcpu = NO_LIMIT
#define POD(...) .spec = &spec, .limit_mcpu = 500, .set_up = true, __VA_ARGS__
#define BE POD(.qos = QOS_BEST_EFFORT, .share_mcpu = NO_LIMIT)
#define BURSTABLE POD(.qos = QOS_BURSTABLE, .share_mcpu = NO_LIMIT)
#define SHARE(mcpu) POD(.qos = QOS_BEST_EFFORT, .share_mcpu = (mcpu))
#define UNNAMED(class) .qos = (class), .limit_mcpu = 500, .share_mcpu = NO_LIMIT

static const struct pod spec = { .demand = { { 0 }, { NO_LIMIT, NO_LIMIT }, { 500, 64 }, { 500, 64 } } };
static const struct demand with_native = { { 100, 8 }, { 200, 32 }, { 500, 64 }, { 500, 64 } };

static const struct cgroup_facts own = { ROLE_POD, &spec.demand }, unnamed = { ROLE_POD };
static const struct cgroup_facts container = { ROLE_CHILD, &spec.demand, true }, sandbox = { ROLE_CHILD };
static const struct cgroup_facts starting = { ROLE_CHILD, &spec.demand },
				 native = { ROLE_CHILD, &with_native, true };
static const struct cgroup_facts outside = { ROLE_OUTSIDE, &spec.demand, true };

struct rule_case {
	struct control_settings settings;
	struct pod_facts pod;
	const struct cgroup_facts *cgroup;
	int64_t least;
};

static void check(control_rule *rule, const struct rule_case *cases, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		struct desired desired = rule(&cases[i].settings, &cases[i].pod, cases[i].cgroup);
		int64_t least = desired.reason ? desired.least : LEFT_ALONE;

		if (least != cases[i].least)
			fail_msg("case %zu: %lld, not %lld", i, (long long)least, (long long)cases[i].least);
	}
}

#define CHECK(rule, ...)                                                                                     \
	do {                                                                                                 \
		const struct rule_case cases[] = { __VA_ARGS__ };                                            \
		check(rule, cases, ARRAY_LEN(cases));                                                        \
	} while (0)

/* clang-format off */
static void memory_limit(void **state)
{
	CHECK(desired_memory_limit,
	      { { ON }, { BE }, &own, 64 },
	      { { ON }, { BE }, &container, 64 },
	      { { ON }, { BE }, &outside, 64 },
	      { { ON }, { BE }, &native, 32 },
	      { { ON }, { BE }, &sandbox, LEFT_ALONE },
	      { { ON }, { UNNAMED(QOS_BEST_EFFORT) }, &unnamed, LEFT_ALONE },
	      { { ON }, { BE, .killed = true }, &own, 64 },
	      { { OFF }, { BE }, &own, NO_LIMIT });
}

static void cpu_idle(void **state)
{
	CHECK(desired_cpu_idle,
	      { { ON, .cpu_idle = true }, { BE }, &own, 1 },
	      { { ON, .cpu_idle = true }, { BE }, &container, LEFT_ALONE },
	      { { ON, .cpu_idle = true }, { BURSTABLE }, &own, LEFT_ALONE },
	      { { ON, .cpu_idle = true }, { UNNAMED(QOS_BEST_EFFORT) }, &unnamed, LEFT_ALONE },
	      { { ON, .cpu_idle = true }, { BE, .killed = true }, &own, 0 },
	      { { OFF }, { BE }, &own, 0 });
}

static void cpu_weight(void **state)
{
	CHECK(desired_cpu_weight,
	      { { ON }, { BE }, &own, 2 },
	      { { ON, .cpu_idle = true }, { BE }, &own, LEFT_ALONE },
	      { { ON }, { BURSTABLE }, &own, LEFT_ALONE },
	      { { ON }, { BE }, &container, 512 },
	      { { ON }, { BE, .cgroup_v2 = true }, &container, 20 },
	      { { ON }, { BE }, &starting, LEFT_ALONE },
	      { { ON }, { BE }, &native, LEFT_ALONE },
	      { { ON }, { BE }, &outside, 2 },
	      { { OFF }, { BE }, &container, 2 });
}

static void cpu_quota(void **state)
{
	CHECK(desired_cpu_quota,
	      { { ON }, { BE }, &own, 500 },
	      { { ON }, { SHARE(100) }, &own, 100 },
	      { { ON }, { SHARE(100) }, &container, 100 },
	      { { ON }, { SHARE(100), .cgroup_v2 = true }, &container, 500 },
	      { { ON }, { SHARE(100), .outside = 2 }, &outside, 50 },
	      { { .batch_limits = true, .ceiling_mcpu = 300 }, { BE }, &own, 300 },
	      { { .batch_limits = true, .ceiling_mcpu = 300 }, { BURSTABLE }, &own, 500 },
	      { { ON }, { BE }, &native, 200 },
	      { { ON }, { UNNAMED(QOS_BEST_EFFORT) }, &unnamed, 500 },
	      { { ON }, { UNNAMED(QOS_BURSTABLE) }, &unnamed, LEFT_ALONE },
	      { { ON }, { SHARE(100), .killed = true }, &own, NO_LIMIT },
	      { { OFF }, { BE }, &container, NO_LIMIT });
}

static void thread_class(void **state)
{
	CHECK(desired_thread_class,
	      { { ON, .threads = THREAD_EXT }, { BE }, &own, THREAD_EXT },
	      { { ON, .threads = THREAD_EXT }, { BE }, &outside, THREAD_EXT },
	      { { ON, .threads = THREAD_EXT }, { BE }, &container, LEFT_ALONE },
	      { { ON, .threads = THREAD_EXT }, { BE, .starved = true }, &own, THREAD_SHORT_SLICE },
	      { { ON, .threads = THREAD_IDLE }, { BE, .killed = true }, &own, THREAD_NORMAL },
	      { { OFF }, { BE }, &own, THREAD_NORMAL },
	      { { OFF }, { BE, .threads_released = true }, &own, LEFT_ALONE });
}

static void oom_score(void **state)
{
	CHECK(desired_oom_score,
	      { { ON, .oom_first = true }, { BE }, &container, OOM_FIRST },
	      { { ON, .oom_first = true }, { BE }, &sandbox, LEFT_ALONE },
	      { { ON, .oom_first = true }, { BE }, &own, LEFT_ALONE },
	      { { OFF }, { BE }, &container, UNSET });
}
/* clang-format on */

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(memory_limit), cmocka_unit_test(cpu_idle),     cmocka_unit_test(cpu_weight),
		cmocka_unit_test(cpu_quota),    cmocka_unit_test(thread_class), cmocka_unit_test(oom_score),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
