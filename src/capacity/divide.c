#include "capacity/divide.h"

#include "base/mem.h"
#include "base/str.h"

static const char *const strategy_names[] = {
	[DIVIDE_AGGREGATED] = "aggregated",
	[DIVIDE_DYNAMIC] = "dynamic",
	[DIVIDE_STATIC] = "static",
	[DIVIDE_DUPLICATED] = "duplicated",
};

/* One cluster's part in one round of apportioning. */
struct share {
	struct divide_cluster *cluster;
	int64_t weight, given;
};

const char *divide_strategy_name(enum divide_strategy strategy)
{
	return strategy_names[strategy];
}

bool divide_strategy_parse(const char *name, enum divide_strategy *strategy)
{
	for (size_t i = 0; i < ARRAY_LEN(strategy_names); i++) {
		if (strcasecmp(name, strategy_names[i]) == 0) {
			*strategy = (enum divide_strategy)i;
			return true;
		}
	}
	return false;
}

/* Karmada asks whether the UID's FNV-1a hash is odd. Its offset and prime both are, so each odd byte flips
 * it. */
static bool names_descend(const char *uid)
{
	bool odd = uid && *uid;

	for (; uid && *uid; uid++)
		odd ^= *uid & 1;
	return odd;
}

/* Doubles rather than cross-multiplying, so that near ties fall as they do in Karmada. */
static bool is_next(const struct share *a, const struct share *b, bool descending)
{
	double claim_a = (double)a->weight / (double)(2 * a->given + 1);
	double claim_b = (double)b->weight / (double)(2 * b->given + 1);

	if (claim_a != claim_b)
		return claim_a > claim_b;
	if (a->given != b->given)
		return a->given < b->given;
	return (strcmp(a->cluster->name, b->cluster->name) > 0) == descending;
}

static int64_t total_weight(const struct share *shares, size_t count)
{
	int64_t total = 0;

	for (size_t i = 0; i < count; i++)
		total += shares[i].weight;
	return total;
}

/*
 * Webster's method: each replica in turn goes to the highest weight / (2 * given + 1). Nobody can end below
 * their proportion of (replicas - count), so starting there gives the same result in at most 2 * count turns.
 */
static void apportion(struct share *shares, size_t count, int64_t replicas, const char *uid)
{
	int64_t total = total_weight(shares, count), certain = MAX(0, replicas - (int64_t)count);
	bool descending = names_descend(uid);

	if (total == 0)
		return;
	for (size_t i = 0; i < count; i++) {
		shares[i].given = shares[i].weight * certain / total;
		replicas -= shares[i].given;
	}
	for (; replicas > 0; replicas--) {
		struct share *best = shares;

		for (size_t i = 1; i < count; i++)
			if (is_next(&shares[i], best, descending))
				best = &shares[i];
		best->given++;
	}
	for (size_t i = 0; i < count; i++)
		shares[i].cluster->assigned += (int32_t)shares[i].given;
}

static int compare_preference(const void *left, const void *right)
{
	const struct share *a = left, *b = right;
	const struct divide_cluster *x = a->cluster, *y = b->cluster;

	return COMPARE(y->existing > 0, x->existing > 0)                                    ?:
	       COMPARE(b->weight, a->weight)                                        ?:
	       COMPARE((int64_t)y->fitting + y->existing, (int64_t)x->fitting + x->existing) ?:
	                                                                          strcmp(x->name, y->name);
}

/* Moves the fewest clusters that cover `need` to the front, and returns their number. */
static size_t gather(struct share *shares, size_t count, int64_t need)
{
	size_t kept = 0;

	sort_array(shares, count, sizeof(*shares), compare_preference);
	while (kept < count && need > 0)
		need -= shares[kept++].weight;
	return kept;
}

/* Growth adds to what is held, weighted by room. Shrinking divides anew, weighted by what is held. */
static int64_t divide_by_room(bool aggregate, int64_t wanted, const char *uid, struct share *shares,
                              size_t count)
{
	int64_t held = 0;

	for (size_t i = 0; i < count; i++)
		held += shares[i].cluster->existing;

	bool shrinking = wanted < held;
	int64_t need = shrinking ? wanted : wanted - held;
	for (size_t i = 0; i < count; i++) {
		struct divide_cluster *cluster = shares[i].cluster;

		shares[i].weight = shrinking ? cluster->existing : cluster->fitting;
		cluster->assigned = shrinking ? 0 : cluster->existing;
	}

	int64_t lacking = need - total_weight(shares, count);
	if (lacking > 0)
		return lacking;
	apportion(shares, aggregate ? gather(shares, count, need) : count, need, uid);
	return 0;
}

static void divide_by_weight(int64_t wanted, const char *uid, struct share *shares, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		shares[i].weight = shares[i].cluster->weight;
		shares[i].cluster->assigned = 0;
	}
	if (total_weight(shares, count) == 0)
		for (size_t i = 0; i < count; i++)
			shares[i].weight = 1;
	apportion(shares, count, wanted, uid);
}

int64_t divide_replicas(enum divide_strategy strategy, int32_t wanted, const char *uid,
                        struct divide_cluster *clusters, size_t count)
{
	if (count == 0)
		return wanted;

	AUTO_FREE struct share *shares = xcalloc(count, sizeof(*shares));
	for (size_t i = 0; i < count; i++) {
		shares[i].cluster = &clusters[i];
		clusters[i].assigned = wanted; /* which is all there is to duplicating */
	}
	if (strategy == DIVIDE_AGGREGATED || strategy == DIVIDE_DYNAMIC)
		return divide_by_room(strategy == DIVIDE_AGGREGATED, wanted, uid, shares, count);
	if (strategy == DIVIDE_STATIC)
		divide_by_weight(wanted, uid, shares, count);

	int64_t lacking = 0;
	for (size_t i = 0; i < count; i++)
		lacking += MAX(0, (int64_t)clusters[i].assigned - clusters[i].existing - clusters[i].fitting);
	return lacking;
}
