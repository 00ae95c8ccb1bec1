#include "cli/place_steps.h"

#include <inttypes.h>
#include <signal.h>
#include <unistd.h>

#include "base/clock.h"
#include "cli/commands.h"
#include "cli/output.h"
#include "cli/place_report.h"
#include "place/await.h"
#include "place/pod_check.h"

enum {
	POLL_FIRST_US = 50000,
	POLL_MAX_US = 1000000,
};

static void complain(const struct step *step)
{
	if (step->error)
		output_note("%s: %s: %s %s: %s", step->source->name, step->object->origin, step->object->kind,
		            step->name, step->error);
}

static bool interrupted(void)
{
	sigset_t pending;

	return sigpending(&pending) == 0 && (sigismember(&pending, SIGINT) || sigismember(&pending, SIGTERM));
}

static void defer_interrupts(void)
{
	sigset_t interrupts;

	sigemptyset(&interrupts);
	sigaddset(&interrupts, SIGINT);
	sigaddset(&interrupts, SIGTERM);
	sigprocmask(SIG_BLOCK, &interrupts, NULL);
}

static void note_stop(const struct apply *apply, size_t done)
{
	bool generated = false;

	VEC_EACH (step, &apply->steps)
		generated |=
			step->object->name_is_prefix && (step_stands(step) || step->result == STEP_UNKNOWN);
	output_note("stopped after %zu of %zu steps, which stand; %s", done, apply->steps.len,
	            generated ? "another run would create the objects with a generateName a second time"
	                      : "run it again to finish");
}

static bool take_all(struct apply *apply, const struct step_options *options)
{
	bool checked = !options->check_pods, going = true;
	size_t done = 0;

	VEC_EACH (step, &apply->steps) {
		if (going && step->starts_pods && !checked) {
			going = pod_check_again(apply) == 0;
			checked = true;
		}
		going = going && !interrupted() && apply_step(apply, step);
		done += going;
		if (options->print)
			place_print_step(step);
		complain(step);
	}
	if (!going)
		note_stop(apply, done);
	return going;
}

/* Returns the exit status. */
static int tell_arrival(const struct step *step, bool must_arrive)
{
	const struct arrival *arrival = &step->arrival;

	if (!arrival->cause)
		return EXIT_YES;
	if (arrival->state == ARRIVAL_UNSEEN) {
		output_note("%s: cannot see the pods of %s %s: %s", step->source->name, step->object->kind,
		            step->name, arrival->cause);
		return must_arrive ? EXIT_UNDETERMINED : EXIT_YES;
	}
	if (arrival->bound < step->replicas)
		output_note("%s: %s %s still has %" PRId64 " without a node: %s", step->source->name,
		            step->object->kind, step->name, step->replicas - arrival->bound, arrival->cause);
	else
		output_note("%s: %s %s still has new pods without a node: %s", step->source->name,
		            step->object->kind, step->name, arrival->cause);
	return must_arrive || arrival->state == ARRIVAL_REFUSED ? EXIT_ERROR : EXIT_YES;
}

static int await_pods(struct apply *apply, const struct step_options *options)
{
	int64_t deadline_ns = add_saturating(clock_mono_ns(), options->wait_ns), pause_us = POLL_FIRST_US,
		left_ns;
	int status = EXIT_YES;

	while (await_look(apply) && (left_ns = deadline_ns - clock_mono_ns()) > 0 && !interrupted()) {
		usleep((useconds_t)MIN(pause_us, left_ns / NS_PER_US));
		pause_us = MIN(pause_us * 5 / 4, POLL_MAX_US);
	}
	await_explain(apply);
	VEC_EACH (step, &apply->steps) {
		int own = tell_arrival(step, options->must_arrive);

		status = status == EXIT_ERROR || own == EXIT_YES ? status : own;
	}
	return status;
}

bool place_rehearse(struct apply *apply, bool check_pods)
{
	if (apply_rehearse(apply) == 0 && (!check_pods || pod_check_before(apply) == 0))
		return true;
	VEC_EACH (step, &apply->steps)
		complain(step);
	output_error("the dry run failed, so nothing was applied");
	return false;
}

int place_take_steps(struct apply *apply, const struct step_options *options)
{
	if (!place_rehearse(apply, options->check_pods))
		return EXIT_ERROR;
	if (options->print)
		putchar('\n');
	defer_interrupts();

	bool stand = take_all(apply, options);
	VEC_EACH (step, &apply->steps)
		if (step->unchecked)
			output_note("%s: the pods of %s %s could not be tried beforehand: %s",
			            step->source->name, step->object->kind, step->name, step->unchecked);
	if (!stand)
		return EXIT_ERROR;
	return options->wait_ns > 0 ? await_pods(apply, options) : EXIT_YES;
}
