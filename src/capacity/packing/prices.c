/*
 * Maximises `t` such that a mix of plans gives every role at least t times its pods. A plan is one pattern
 * for each lot. The simplex method works on the plans found so far, and its prices choose the next plan.
 */
#include "capacity/packing/prices.h"

#include <math.h>

#define JOB_WORTH 0x1p40 /* at most, so that the sum over a million nodes cannot overflow */
#define TOLERANCE 1e-9

enum {
	PLANS_BASE = 32,
	PLANS_PER_ROW = 12,
};

struct plan {
	struct prices prices;
	double *column;
};

struct program {
	struct arena *arena;
	const struct lot *lots;
	size_t lot_count, roles;
	const int32_t *wanted;
	struct budget *budget;

	/* A row for each number of a pattern that can bind, and a last one that keeps the shares' sum to 1.
	 */
	size_t numbers[PATTERN_MAX_NUMBERS], rows;
	double *inverse, *values;  /* of the basis */
	const struct plan **basis; /* NULL for `t` or a slack */
	const double *duals;       /* the row of `inverse` that belongs to `t` */
	struct plan *plans;
	size_t plan_count;
};

int64_t worth_of_job(const struct prices *prices, const int32_t *wanted, size_t roles)
{
	int64_t sum = 0;

	for (size_t i = 0; i < 2 * roles; i++)
		sum += prices->of[i] * wanted[i % roles];
	return sum;
}

const int32_t *best_pattern(const struct prices *prices, struct patterns patterns)
{
	const int32_t *best = NULL;
	int64_t most = INT64_MIN;

	for (size_t i = 0; i < patterns.count; i++) {
		int64_t value = worth(prices, pattern_at(patterns, i), patterns.roles);

		if (value > most) {
			most = value;
			best = pattern_at(patterns, i);
		}
	}
	return best;
}

static void choose_rows(struct program *program)
{
	const size_t roles = program->roles;
	role_set forced = 0;

	for (const struct lot *lot = program->lots; lot < program->lots + program->lot_count; lot++)
		for (size_t i = 0; i < lot->patterns.count; i++)
			for (size_t role = 0; role < roles; role++)
				forced |= pattern_at(lot->patterns, i)[roles + role] ? ROLE(role) : 0;
	for (size_t i = 0; i < 2 * roles; i++)
		if (i < roles ? program->wanted[i] > 0 : !!(forced & ROLE(i - roles)))
			program->numbers[program->rows++] = i;
	program->rows++;
}

/* Brings a column into the basis. False if rounding errors have left no row to replace. */
static bool pivot(struct program *program, const double *column, const struct plan *plan)
{
	const size_t rows = program->rows;
	double direction[PATTERN_MAX_NUMBERS + 1], *inverse = program->inverse, *values = program->values;
	size_t out = rows;

	for (size_t row = 0; row < rows; row++) {
		direction[row] = 0;
		for (size_t i = 0; i < rows; i++)
			direction[row] += inverse[row * rows + i] * column[i];
		if (direction[row] > TOLERANCE &&
		    (out == rows || values[row] / direction[row] < values[out] / direction[out]))
			out = row;
	}
	if (out == rows)
		return false;
	for (size_t i = 0; i < rows; i++)
		inverse[out * rows + i] /= direction[out];
	values[out] /= direction[out];
	for (size_t row = 0; row < rows; row++) {
		for (size_t i = 0; row != out && i < rows; i++)
			inverse[row * rows + i] -= direction[row] * inverse[out * rows + i];
		if (row != out)
			values[row] = MAX(values[row] - direction[row] * values[out], 0);
	}
	program->basis[out] = plan;
	return true;
}

static void begin(struct program *program)
{
	const size_t rows = program->rows;
	double t[PATTERN_MAX_NUMBERS + 1] = { 0 };

	program->inverse = ARENA_NEW(program->arena, double, rows *rows);
	program->values = ARENA_NEW(program->arena, double, rows);
	program->basis = ARENA_NEW(program->arena, const struct plan *, rows);
	for (size_t row = 0; row < rows; row++) {
		program->inverse[row * rows + row] = 1;
		/* Not quite zero, or the method could go round in circles. */
		program->values[row] = row + 1 < rows ? TOLERANCE * sqrt((double)row + 1) : 1;
		t[row] = row + 1 < rows;
	}
	pivot(program, t, NULL);
	program->duals = program->inverse;
}

static double gain_of(const struct program *program, const double *column)
{
	double gain = 0;

	for (size_t row = 0; row < program->rows; row++)
		gain -= program->duals[row] * column[row];
	return gain;
}

/* One step with the plans that there are. False at the optimum. */
static bool improve(struct program *program)
{
	double slack[PATTERN_MAX_NUMBERS + 1] = { 0 }, most = TOLERANCE;
	const struct plan *best = NULL;

	if (!spend(program->budget, 1 + program->rows * (program->rows + program->plan_count) / 8))
		return false;
	for (size_t row = 0; row < program->rows; row++) {
		if (program->duals[row] < -TOLERANCE) {
			slack[row] = 1;
			return pivot(program, slack, NULL);
		}
	}
	for (const struct plan *plan = program->plans; plan < program->plans + program->plan_count; plan++) {
		double gain = gain_of(program, plan->column);

		if (gain > most) {
			most = gain;
			best = plan;
		}
	}
	return best && pivot(program, best->column, best);
}

/* The best plan at the prices that the weights of the rows give. They may be the best prices so far. */
static void add_plan(struct program *program, const double *weights, struct relaxation *relaxation)
{
	const size_t roles = program->roles, last = program->rows - 1;
	struct plan *plan = &program->plans[program->plan_count++];
	int64_t totals[PATTERN_MAX_NUMBERS] = { 0 }, value = 0;

	for (size_t row = 0; row < last; row++) {
		size_t i = program->numbers[row];
		double weight = weights[row] > 0 ? MIN(weights[row], 1) : 0;

		plan->prices.of[i] =
			(int64_t)(weight * JOB_WORTH / program->wanted[i % roles]) * (i < roles ? 1 : -1);
	}
	for (const struct lot *lot = program->lots; lot < program->lots + program->lot_count; lot++) {
		const int32_t *best = best_pattern(&plan->prices, lot->patterns);

		for (size_t i = 0; i < 2 * roles; i++)
			totals[i] += (int64_t)lot->members * best[i];
		spend(program->budget, 1 + lot->patterns.count * pattern_cost(roles) / 2);
	}
	plan->column = ARENA_NEW(program->arena, double, program->rows);
	plan->column[last] = 1;
	for (size_t row = 0; row < last; row++) {
		size_t i = program->numbers[row];
		double times = (double)totals[i] / program->wanted[i % roles];

		plan->column[row] = i < roles ? -times : times - 2;
		value += plan->prices.of[i] * totals[i];
	}

	int64_t job = worth_of_job(&plan->prices, program->wanted, roles);
	if (value - job < relaxation->slack) {
		relaxation->slack = value - job;
		relaxation->prices = plan->prices;
		relaxation->copies = job > 0 ? (double)value / (double)job : INFINITY;
	}
}

struct relaxation relax(struct arena *arena, const struct lot *lots, size_t lot_count, const int32_t *wanted,
                        struct budget *budget)
{
	struct program program = { arena, lots, lot_count, lots->patterns.roles, wanted, budget };
	struct relaxation relaxation = { .slack = INT64_MAX };
	double even[PATTERN_MAX_NUMBERS];

	choose_rows(&program);
	if (program.rows == 1)
		return (struct relaxation){ .copies = INFINITY };
	begin(&program);

	const size_t most_plans = PLANS_BASE + PLANS_PER_ROW * program.rows;
	program.plans = ARENA_NEW(arena, struct plan, most_plans);
	for (size_t row = 0; row + 1 < program.rows; row++)
		even[row] = 1 / (double)(program.rows - 1);
	add_plan(&program, even, &relaxation);
	do {
		while (improve(&program))
			continue;
		add_plan(&program, program.duals, &relaxation);
	} while (program.plan_count < most_plans && improve(&program));

	for (size_t row = 0; row < program.rows; row++)
		if (program.basis[row])
			*ARENA_PUSH(arena, relaxation.mix, relaxation.mix_count) =
				(struct ingredient){ program.values[row], &program.basis[row]->prices };
	return relaxation;
}
