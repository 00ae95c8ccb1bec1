#include "policy/victims.h"

#include <stdlib.h>
#include <string.h>

#include "policy/arith.h"

static const struct {
	const char *name;
	enum amount resource;
	bool by_priority;
	bool releases_requests;
} rules[EVICT_RULES] = {
	[EVICT_BE_CPU] = { "BECPUEvict", AMOUNT_CPU, false, true },
	[EVICT_CPU_ALLOCATABLE] = { "CPUAllocatableEvict", AMOUNT_CPU, true, true },
	[EVICT_CPU_USED] = { "CPUEvict", AMOUNT_CPU, true, false },
	[EVICT_BE_MEMORY] = { "BEMemoryEvict", AMOUNT_MEMORY, false, false },
	[EVICT_MEMORY_ALLOCATABLE] = { "MemoryAllocatableEvict", AMOUNT_MEMORY, true, true },
	[EVICT_MEMORY_USED] = { "MemoryEvict", AMOUNT_MEMORY, true, false },
	[EVICT_BATCH_DISK] = { "BatchDiskEvict", AMOUNTS, false, false },
};

const char *evict_rule_name(enum evict_rule rule)
{
	return rules[rule].name;
}

enum amount evict_rule_resource(enum evict_rule rule)
{
	return rules[rule].resource;
}

static int64_t holding(const struct evict_need *need, const struct evict_pod *pod)
{
	enum amount resource = rules[need->rule].resource;

	if (need->rule == EVICT_BATCH_DISK)
		return pod->files;
	return rules[need->rule].releases_requests ? pod->request[need->tier][resource] : pod->used[resource];
}

int64_t victim_worth(const struct evict_need *need, const struct evict_pod *pod)
{
	int64_t amount = holding(need, pod);

	return MAX(amount, 0);
}

static bool earns_credit(const struct evict_need *need, const struct evict_pod *pod)
{
	if (!pod->leaving)
		return false;
	if (!rules[need->rule].releases_requests)
		return !pod->passed_over;
	/* The allocatable rules never counted the requests of higher priorities. */
	return !rules[need->rule].by_priority || pod->priority <= need->max_priority;
}

int64_t victims_credit(const struct evict_need *need, const struct evict_pod *pods, size_t count)
{
	int64_t credit = 0;

	for (size_t i = 0; i < count; i++) {
		if (!earns_credit(need, &pods[i]))
			continue;
		if (holding(need, &pods[i]) == UNSET)
			return UNSET;
		credit = add_saturating(credit, holding(need, &pods[i]));
	}
	return credit;
}

static bool may_evict(const struct evict_need *need, const struct evict_pod *pod)
{
	if (pod->untouchable || pod->leaving || pod->passed_over || pod->bars_rules & (1U << need->rule))
		return false;
	/* Koordinator also evicts pods whose exit releases nothing. */
	if (victim_worth(need, pod) == 0)
		return false;
	if (!rules[need->rule].by_priority)
		return pod->batch;
	return pod->opted_in && pod->priority <= need->max_priority &&
	       pod->used[rules[need->rule].resource] != UNSET;
}

static int compare_rank(enum evict_rule rule, const struct evict_pod *a, const struct evict_pod *b)
{
	/* A high priority must not let the pod that fills the disk outlast all the others. */
	if (rule == EVICT_BATCH_DISK && a->files != b->files)
		return COMPARE(b->files, a->files);
	if (!rules[rule].by_priority)
		return COMPARE(a->spec_priority, b->spec_priority);
	if (a->eviction_priority != b->eviction_priority)
		return COMPARE(a->eviction_priority, b->eviction_priority);
	if (a->priority != b->priority)
		return COMPARE(a->priority, b->priority);
	return COMPARE(a->label_priority, b->label_priority);
}

/* Within a rank, the heaviest goes first. */
static double weight(const struct evict_need *need, const struct evict_pod *pod)
{
	double worth = (double)victim_worth(need, pod);

	return need->rule == EVICT_BE_CPU ? (double)MAX(pod->used[AMOUNT_CPU], 0) / worth : worth;
}

static int compare_victims(const void *left, const void *right, void *arg)
{
	const struct evict_pod *a = *(struct evict_pod *const *)left;
	const struct evict_pod *b = *(struct evict_pod *const *)right;
	const struct evict_need *need = arg;
	int order = compare_rank(need->rule, a, b);

	if (order == 0)
		order = COMPARE(weight(need, b), weight(need, a));
	return order != 0 ? order : strcmp(b->name, a->name);
}

size_t victims_choose(const struct evict_need *need, struct evict_pod *pods, size_t count,
                      struct evict_pod **victims)
{
	struct evict_need rest = *need;
	size_t candidates = 0, chosen = 0;

	for (size_t i = 0; i < count; i++)
		if (may_evict(need, &pods[i]))
			victims[candidates++] = &pods[i];
	qsort_r((void *)victims, candidates, sizeof(struct evict_pod *), compare_victims, &rest);
	while (chosen < candidates && rest.amount > 0)
		rest.amount -= victim_worth(need, victims[chosen++]);
	return chosen;
}

size_t victims_at_once(const struct evict_need *need, int64_t credit, struct evict_pod *const *victims,
                       size_t count)
{
	int64_t tail = 0;

	if (rules[need->rule].resource != AMOUNT_MEMORY || rules[need->rule].releases_requests)
		return count;
	for (size_t i = 0; i < count; i++)
		tail = add_saturating(tail, victim_worth(need, victims[i]));
	for (size_t i = 0; i < count; i++) {
		if (tail < credit / 10)
			return i;
		credit = add_saturating(credit, victim_worth(need, victims[i]));
		tail -= victim_worth(need, victims[i]);
	}
	return count;
}
