/*
 * Replays weeks of a made-up daily load, second by second, through the agent's own policies: the prediction,
 * the offer, and eviction for memory. bench/prediction.py runs it.
 *
 *	daily_replay gradual|sharp|random spaced|queued JOB-MINUTES usage|peak|LOOK-AHEAD-MINUTES SEED
 *
 * Prints, for an average day: evictions, core-hours that batch jobs ran, and those of the jobs that finished.
 */
#include <math.h>
#include <stdio.h>

#include "base/mem.h"
#include "base/timestamp.h"
#include "policy/daily.h"
#include "policy/eviction_backoff.h"
#include "policy/offer.h"
#include "policy/prediction.h"
#include "policy/release.h"
#include "policy/victims.h"

#define GIB (INT64_C(1) << 30)
#define HOUR_S 3600.0

enum {
	DAY_S = 86400,
	LEARNING_DAYS = 7,
	MEASURED_DAYS = 14,
	MAX_JOBS = 64,
	JOB_GROWTH_S = 60,
};

static const int64_t capacity[AMOUNTS] = { 64000, 256 * GIB };
static const int64_t job_request[AMOUNTS] = { 2000, 8 * GIB };

struct dice {
	unsigned short state[3];
};

static double between(struct dice *dice, double low, double high)
{
	return low + (high - low) * erand48(dice->state);
}

static double normal(struct dice *dice)
{
	double radius = sqrt(-2 * log(1 - erand48(dice->state)));

	return radius * cos(2 * M_PI * erand48(dice->state));
}

/* The services. They have dice of their own, so that every policy meets the same load. */
struct services {
	struct dice dice;
	double ramp_h;
	bool random;            /* the busy hours come at any time of the day */
	double start_h, height; /* of today's busy hours */
	double busy_h, noise;
	int64_t used[AMOUNTS];
};

static double smooth_step(double x)
{
	x = CLAMP(x, 0, 1);
	return x * x * (3 - 2 * x);
}

static void services_step(struct services *services, int64_t now_s)
{
	struct dice *dice = &services->dice;
	double hour = (double)(now_s % DAY_S) / HOUR_S;

	if (now_s % DAY_S == 0) {
		bool weekend = now_s / DAY_S % 7 >= 5;

		services->start_h = services->random ? between(dice, 0, 19) : between(dice, 6.5, 7.5);
		services->busy_h = services->random ? 4 : 11;
		services->height = between(dice, 0.85, 1.15) * (weekend ? 0.5 : 1);
	}
	if (now_s % 60 == 0)
		services->noise = 0.95 * services->noise + 0.003 * normal(dice);
	double since_h = hour - services->start_h;
	double busy = services->height * (smooth_step(since_h / services->ramp_h) -
	                                  smooth_step((since_h - services->busy_h) / services->ramp_h));
	services->used[AMOUNT_CPU] =
		(int64_t)((double)capacity[AMOUNT_CPU] * (0.10 + 0.25 * busy + services->noise));
	services->used[AMOUNT_MEMORY] =
		(int64_t)((double)capacity[AMOUNT_MEMORY] * (0.25 + 0.25 * busy + services->noise));
}

struct job {
	int64_t started_s, ends_s, full_bytes;
};

struct replay {
	int64_t now_s;
	struct services services;
	struct colocation_settings colocation;
	struct prediction_settings prediction;

	struct recent_usage recent;
	struct usage_model model;
	struct daily_curve curve;
	int64_t rise_bytes;
	struct offer_trend trend[AMOUNTS];
	int64_t published[AMOUNTS], published_s;
	struct eviction_backoff backoff;

	struct dice job_dice;
	double median_job_s;
	struct job jobs[MAX_JOBS];
	size_t n_jobs;
	int64_t evictions, job_seconds, lost_seconds;
};

static void predict(struct replay *replay)
{
	int64_t p90[AMOUNTS];

	recent_usage_add(&replay->recent, replay->services.used);
	if (replay->recent.seconds < replay->prediction.training_s)
		return;
	int64_t seconds = recent_usage_take(&replay->recent, p90);
	usage_model_train(&replay->model, &replay->prediction, p90, seconds);
	daily_curve_add(&replay->curve, replay->now_s, p90[AMOUNT_MEMORY]);
	replay->rise_bytes = expected_rise_bytes(&replay->prediction, &replay->model, &replay->curve,
	                                         replay->now_s, replay->services.used[AMOUNT_MEMORY]);
}

static void publish(struct replay *replay)
{
	bool closed = eviction_backoff_lasts(&replay->backoff, replay->now_s * NS_PER_S), due = false;
	int64_t amounts[AMOUNTS];

	for (enum amount i = 0; i < AMOUNTS; i++) {
		int64_t used = replay->services.used[i];
		struct offer_input input = { i, capacity[i], capacity[i],
			                     .evict_pct =
			                             threshold_defaults().used[AMOUNT_MEMORY].upper_pct };

		offer_charge(&input, &(struct offer_pod){ .used = used });
		if (i == AMOUNT_MEMORY)
			input.expected_rise = replay->rise_bytes;
		struct offer_terms terms = offer_compute(&replay->colocation, &input);
		int64_t level = offer_follow(&replay->trend[i], &replay->colocation, i,
		                             terms.offer - terms.kept_back);
		struct offer_state state = { closed ? 0 : level, (int64_t)replay->n_jobs * job_request[i],
			                     replay->published[i], replay->published[i],
			                     replay->now_s - replay->published_s };
		struct offer_decision decision = offer_decide(&replay->colocation, &state);

		amounts[i] = decision.amount;
		due |= decision.why != NULL;
	}
	if (due) {
		memcpy(replay->published, amounts, sizeof(amounts));
		replay->published_s = replay->now_s;
	}
}

static void end_jobs(struct replay *replay)
{
	for (size_t i = replay->n_jobs; i-- > 0;)
		if (replay->jobs[i].ends_s <= replay->now_s)
			replay->jobs[i] = replay->jobs[--replay->n_jobs];
}

/* The scheduler. There is always more work. */
static void start_job(struct replay *replay)
{
	int64_t room = MIN(replay->published[AMOUNT_CPU] / job_request[AMOUNT_CPU],
	                   replay->published[AMOUNT_MEMORY] / job_request[AMOUNT_MEMORY]);
	if ((int64_t)replay->n_jobs < MIN(room, MAX_JOBS)) {
		double length_s = replay->median_job_s * exp(0.7 * normal(&replay->job_dice));
		double share = between(&replay->job_dice, 0.8, 1);

		replay->jobs[replay->n_jobs++] =
			(struct job){ replay->now_s, replay->now_s + (int64_t)length_s,
			              (int64_t)(share * (double)job_request[AMOUNT_MEMORY]) };
	}
	replay->job_seconds += (int64_t)replay->n_jobs;
}

static int64_t job_bytes(const struct job *job, int64_t now_s)
{
	return job->full_bytes * MIN(now_s - job->started_s, JOB_GROWTH_S) / JOB_GROWTH_S;
}

/* All jobs have one owner. */
static struct arrival arrival_of(const struct job *job)
{
	return (struct arrival){ job->started_s * NS_PER_S, 1 };
}

static void evict(struct replay *replay)
{
	struct band band = threshold_defaults().used[AMOUNT_MEMORY];
	static struct evict_pod pods[MAX_JOBS], *victims[MAX_JOBS];
	int64_t used = replay->services.used[AMOUNT_MEMORY], now_ns = replay->now_s * NS_PER_S;

	for (size_t i = 0; i < replay->n_jobs; i++)
		used += job_bytes(&replay->jobs[i], replay->now_s);
	struct evict_need need = { EVICT_BE_MEMORY,
		                   .amount = release_by_usage(band, capacity[AMOUNT_MEMORY], used) };
	if (!need.amount) {
		eviction_backoff_note_relief(&replay->backoff);
		return;
	}
	for (size_t i = 0; i < replay->n_jobs; i++) {
		struct job *job = &replay->jobs[i];
		int64_t bytes = job_bytes(job, replay->now_s);

		pods[i] = (struct evict_pod){ "job", job, .batch = true, .used = { 0, bytes } };
		pods[i].passed_over =
			eviction_backoff_spares(&replay->backoff, arrival_of(job), now_ns) &&
			!eviction_cannot_wait(band.upper_pct, capacity[AMOUNT_MEMORY], used, bytes);
	}
	size_t count = victims_choose(&need, pods, replay->n_jobs, victims);
	for (size_t i = 0; i < count; i++) {
		struct job *job = victims[i]->owner;

		eviction_backoff_note_eviction(&replay->backoff, arrival_of(job), now_ns);
		replay->evictions++;
		replay->lost_seconds += replay->now_s - job->started_s;
		job->ends_s = replay->now_s;
	}
}

int main(int argc, char **argv)
{
	static struct replay replay;
	int64_t job_minutes = 0, seed = 0;

	replay.colocation = colocation_defaults();
	replay.prediction = PREDICTION_SETTINGS_DEFAULTS;
	if (argc == 6 && strcmp(argv[4], "usage") == 0)
		replay.prediction.memory_offer = MEMORY_OFFER_USAGE;
	if (argc == 6 && strcmp(argv[4], "peak") == 0)
		replay.prediction.memory_offer = MEMORY_OFFER_PEAK;
	if (argc != 6 || !str_to_int(str_of(argv[3]), &job_minutes) || !str_to_int(str_of(argv[5]), &seed) ||
	    !(replay.prediction.memory_offer != MEMORY_OFFER_LOOK_AHEAD ||
	      str_to_int(str_of(argv[4]), &replay.prediction.look_ahead_minutes))) {
		fputs("usage: daily_replay CURVE ARRIVALS JOB-MINUTES OFFER SEED\n", stderr);
		return 2;
	}
	replay.services = (struct services){ { { 1, 2, (unsigned short)seed } },
		                             .ramp_h = strcmp(argv[1], "gradual") == 0 ? 4 : 0.5,
		                             .random = strcmp(argv[1], "random") == 0 };
	bool queued = strcmp(argv[2], "queued") == 0;
	replay.job_dice = (struct dice){ { 3, 4, (unsigned short)seed } };
	replay.median_job_s = (double)job_minutes * 60;

	for (; replay.now_s < (int64_t)(LEARNING_DAYS + MEASURED_DAYS) * DAY_S; replay.now_s++) {
		if (replay.now_s == (int64_t)LEARNING_DAYS * DAY_S)
			replay.evictions = replay.job_seconds = replay.lost_seconds = 0;
		services_step(&replay.services, replay.now_s);
		predict(&replay);
		end_jobs(&replay);
		/* A pod that is waiting already takes a freed place before the agent can lower the offer. */
		if (queued)
			start_job(&replay);
		publish(&replay);
		if (!queued)
			start_job(&replay);
		evict(&replay);
	}
	double core_hours = (double)job_request[AMOUNT_CPU] / 1000 / HOUR_S / MEASURED_DAYS;
	printf("%.3f %.1f %.1f\n", (double)replay.evictions / MEASURED_DAYS,
	       (double)replay.job_seconds * core_hours,
	       (double)(replay.job_seconds - replay.lost_seconds) * core_hours);
	usage_model_clear(&replay.model);
	return 0;
}
