/* Which isolation each setting gives on each kind of kernel. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "config/isolation_choice.h"

static void each_setting_on_each_kernel(void **unused)
{
	static const struct kernel_features old_v2 = { .cpu_idle = true };
	static const struct kernel_features old_v1 = { .cpu_idle = true, .idle_has_weight = true };
	static const struct kernel_features recent = { .cpu_idle = true,
		                                       .idle_has_weight = true,
		                                       .slices = true };
	static const struct {
		enum isolation_setting setting;
		enum program program;
		const struct kernel_features *kernel;
		const char *name;
	} cases[] = {
		{ ISOLATION_AUTO, PROGRAM_SCHED_EXT, &recent, "sched_ext" },
		{ ISOLATION_AUTO, PROGRAM_PREEMPT, &recent, "cpu.idle+SCHED_IDLE+preempt" },
		{ ISOLATION_AUTO, PROGRAM_PREEMPT, &old_v2, "SCHED_IDLE+preempt" },
		{ ISOLATION_AUTO, PROGRAM_NONE, &recent, "slice" },
		{ ISOLATION_WITHOUT_BPF, PROGRAM_NONE, &old_v1, "cpu.idle+SCHED_IDLE" },
		{ ISOLATION_WITHOUT_BPF, PROGRAM_NONE, &old_v2, "SCHED_IDLE" },
		{ ISOLATION_CPU_IDLE, PROGRAM_NONE, &recent, "cpu.idle+SCHED_IDLE" },
		{ ISOLATION_CPU_IDLE, PROGRAM_NONE, &old_v2, "SCHED_IDLE" },
		{ ISOLATION_SCHED_IDLE, PROGRAM_NONE, &recent, "SCHED_IDLE" },
		{ ISOLATION_NONE, PROGRAM_NONE, &recent, "none" },
	};

	for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
		assert_string_equal(isolation_name(isolation_chosen(cases[i].setting, cases[i].program,
		                                                    *cases[i].kernel)),
		                    cases[i].name);
		if (cases[i].setting != ISOLATION_AUTO)
			assert_int_equal(strongest_program_for(cases[i].setting), PROGRAM_NONE);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(each_setting_on_each_kernel) };

	return cmocka_run_group_tests(tests, NULL, NULL);
}
