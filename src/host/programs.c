#include "host/programs.h"

#include <unistd.h>

#include "base/timestamp.h"
#include "host/bpf_object.h"

#define FIRST_PAUSE_NS (10 * NS_PER_S)
#define LONGEST_PAUSE_NS (1800 * NS_PER_S)

/* Each failure doubles the pause, until half an hour has passed without one. */
static void note_failure(struct program_trouble *trouble, int64_t now_ns)
{
	if (now_ns >= trouble->retry_at_ns + LONGEST_PAUSE_NS)
		trouble->backoff = (struct backoff){ 0 };
	trouble->retry_at_ns = now_ns + backoff_next(&trouble->backoff, FIRST_PAUSE_NS, LONGEST_PAUSE_NS);
}

/* Loading is dear, and what the kernel has refused once it will refuse again. */
static void note_refusal(struct program_trouble *trouble, int64_t now_ns)
{
	if (trouble->err.code == EINVAL || trouble->err.code == EACCES)
		trouble->retry_at_ns = now_ns + LONGEST_PAUSE_NS;
	else
		note_failure(trouble, now_ns);
}

/*
 * Linux 7.1 and 7.2 end a short slice on time, so with one CPU the program only gets in the way. With more,
 * it still hurries the lazy preemption of other CPUs. The first function came with that timer, and the second
 * with the flat run queue of 7.3, which owes batch work much more.
 */
bool preempter_helps(void)
{
	return sysconf(_SC_NPROCESSORS_ONLN) > 1 || !kernel_has_function("__hrtimer_rearm_deferred") ||
	       kernel_has_function("calc_concur_shares");
}

static bool wants_preempter(struct programs *programs, enum program allowed)
{
	if (allowed != PROGRAM_SCHED_EXT || bpf_check_allowed(NULL) < 0)
		return allowed >= PROGRAM_PREEMPT;
	if (!programs->asked_kernel)
		programs->preempter_helps = preempter_helps();
	programs->asked_kernel = true;
	return programs->preempter_helps;
}

static bool use_sched_ext(struct programs *programs, int64_t now_ns)
{
	struct program_trouble *trouble = &programs->trouble[PROGRAM_SCHED_EXT];
	enum sched_ext_slot slot = programs->scheduler ? SCHED_EXT_OURS : sched_ext_slot();

	if (slot == SCHED_EXT_ABSENT || now_ns < trouble->retry_at_ns)
		return false;
	trouble->err.code = 0;
	if (slot == SCHED_EXT_TAKEN)
		err_set(&trouble->err, EBUSY, "another sched_ext scheduler is loaded");
	else if (slot == SCHED_EXT_FREE &&
	         sched_ext_start(programs->avoid_busy_siblings, &programs->scheduler, &trouble->err) < 0)
		note_refusal(trouble, now_ns);
	programs->loads += slot == SCHED_EXT_FREE && programs->scheduler;
	return trouble->err.code == 0;
}

static bool use_preempter(struct programs *programs, int64_t now_ns)
{
	struct program_trouble *trouble = &programs->trouble[PROGRAM_PREEMPT];

	if (programs->preempter || now_ns < trouble->retry_at_ns)
		return programs->preempter;
	if (preempter_start(&programs->preempter, &trouble->err) < 0)
		note_refusal(trouble, now_ns);
	else
		trouble->err.code = 0;
	return programs->preempter;
}

void programs_update(struct programs *programs, enum program allowed, bool avoid_busy_siblings,
                     int64_t now_ns)
{
	if (allowed < PROGRAM_SCHED_EXT || avoid_busy_siblings != programs->avoid_busy_siblings)
		sched_ext_stop(TAKE(programs->scheduler));
	programs->avoid_busy_siblings = avoid_busy_siblings;
	for (enum program program = PROGRAM_SCHED_EXT; program > allowed; program--)
		programs->trouble[program] = (struct program_trouble){ 0 };

	if (allowed >= PROGRAM_SCHED_EXT && use_sched_ext(programs, now_ns))
		programs->in_force = PROGRAM_SCHED_EXT;
	else if (wants_preempter(programs, allowed) && use_preempter(programs, now_ns))
		programs->in_force = PROGRAM_PREEMPT;
	else
		programs->in_force = PROGRAM_NONE;
	if (programs->in_force != PROGRAM_PREEMPT)
		preempter_stop(TAKE(programs->preempter));
}

bool programs_check(struct programs *programs, int64_t now_ns)
{
	struct program_trouble *trouble = &programs->trouble[PROGRAM_SCHED_EXT];
	int r = sched_ext_check(programs->scheduler, now_ns, &trouble->err);

	if (r >= 0)
		return r;
	note_failure(trouble, now_ns);
	sched_ext_stop(TAKE(programs->scheduler));
	programs->in_force = PROGRAM_NONE;
	return false;
}

void programs_unload(struct programs *programs)
{
	programs_update(programs, PROGRAM_NONE, false, 0);
}

const char *programs_trouble(const struct programs *programs)
{
	if (bpf_is_switched_off())
		return NULL;
	for (enum program program = PROGRAM_SCHED_EXT; program > programs->in_force; program--)
		if (programs->trouble[program].err.code)
			return programs->trouble[program].err.text;
	return NULL;
}

enum program programs_expected(enum program allowed)
{
	enum sched_ext_slot slot = sched_ext_slot();

	if (allowed == PROGRAM_SCHED_EXT && slot == SCHED_EXT_OURS)
		return PROGRAM_SCHED_EXT;
	if (bpf_check_allowed(NULL) < 0)
		return PROGRAM_NONE;
	if (allowed == PROGRAM_SCHED_EXT && slot != SCHED_EXT_FREE)
		return PROGRAM_PREEMPT;
	return allowed;
}
