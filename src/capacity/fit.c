#include "capacity/fit.h"

#include "capacity/query.h"

static int most_nodes_first(const void *left, const void *right)
{
	const struct fit_limit *a = left, *b = right;

	return COMPARE(b->nodes, a->nodes)  ?: COMPARE(a->reason, b->reason)
	       ?: str_compare(str_of(a->resource), str_of(b->resource))
	       ?: str_compare(str_of(a->detail), str_of(b->detail));
}

static void add_limit(struct fit *fit, struct fit_limit limit)
{
	limit.resource = limit.resource ? arena_strdup(&fit->arena, limit.resource) : NULL;
	limit.detail = limit.detail ? arena_strdup(&fit->arena, limit.detail) : NULL;
	*ARENA_PUSH(&fit->arena, fit->limits, fit->limit_count) = limit;
}

static void collect_limits(struct query *query, struct fit *fit)
{
	/* Several counters for each cause, as neighbours mostly share one and would wait on each other. */
	uint32_t counts[4][UINT8_MAX + 1] = { 0 };

	for (size_t slot = 0; slot < query->slots; slot++)
		counts[slot % 4][query->blame[slot]]++;
	for (size_t i = BLAME_FIRST; i < query->cause_count; i++) {
		query->causes[i].nodes += counts[0][i] + counts[1][i] + counts[2][i] + counts[3][i];
		if (query->causes[i].nodes)
			add_limit(fit, query->causes[i]);
	}
	sort_array(fit->limits, fit->limit_count, sizeof(*fit->limits), most_nodes_first);
}

/* A limit on the whole cluster stops the replicas before anything else does, on every node that could take
 * one. */
static void blame_everywhere(struct query *query, struct fit_limit limit)
{
	uint8_t cause = query_cause(query, limit.reason, limit.resource, limit.detail);

	for (size_t slot = 0; slot < query->slots; slot++)
		if (query->fitting[slot])
			query->blame[slot] = cause;
}

static void count_admitted(struct query *query, const struct quota_line *lines, size_t line_count,
                           bool explain, struct fit *fit)
{
	const struct quota_line *line;
	const struct shared_need *need;

	int64_t by_quota = quota_room(lines, line_count, &line), by_need = query_shared_room(query, &need);
	struct replica_range range = count_replicas(query);
	fit->replicas = MIN(range.most, MIN(by_quota, by_need));
	if (range.least < fit->replicas)
		query_leave_out_beyond(query, range.least, UNCOUNTED_SCHEDULING_ORDER, NULL);
	if (!explain)
		return;
	if (fit->replicas < range.most)
		blame_everywhere(query, by_quota <= by_need
		                                ? (struct fit_limit){ FIT_QUOTA, line->key, line->quota }
		                                : need->limit);
	blame_needs(query);
	collect_limits(query, fit);
}

enum question {
	COUNT_AND_LIMITS,
	COUNT_ONLY,
	COUNT_WITHOUT_QUOTA,
};

static void conclude(struct query *query, const struct quota_line *lines, size_t line_count, bool explain,
                     struct fit *ret)
{
	const struct cluster *cluster = query->cluster;

	*ret = (struct fit){ .pending_pods = (int64_t)cluster_pending_pods(cluster),
		             .pending_known = !cluster_forbidden(cluster, KIND_POD) };
	if (query->refusal.reason) {
		for (size_t slot = 0; slot < query->slots; slot++)
			query->refusal.nodes += cluster->node_flags[slot] & NODE_PRESENT;
		add_limit(ret, query->refusal);
	} else {
		count_admitted(query, lines, line_count, explain, ret);
	}
	strings_merge(&ret->arena, &ret->uncounted, &query->uncounted);
	strings_merge(&ret->arena, &ret->uncounted_details, &query->uncounted_details);
	strings_merge(&ret->arena, &ret->warnings, &query->warnings);
	ret->certain = MIN(ret->replicas, query->sure_up_to);
	ret->accuracy = query->uncounted.count ? FIT_UPPER_BOUND : FIT_EXACT;
}

void query_conclude(struct query *query, const struct quota_line *lines, size_t line_count, struct fit *ret)
{
	conclude(query, lines, line_count, true, ret);
}

static void answer(const struct cluster *cluster, const struct workload *workload, enum question question,
                   struct fit *ret)
{
	if (cluster_why_unknown(cluster)) {
		fit_unknown(cluster_why_unknown(cluster), ret);
		return;
	}

	AUTO_QUERY struct query query;
	struct quota_line *lines;
	query_begin(&query, cluster, workload);
	size_t line_count = quota_lines(&query, &lines);
	if (question == COUNT_WITHOUT_QUOTA)
		line_count = 0;

	const struct quota_line *tightest;
	query.alone = true;
	query.allowed = quota_room(lines, line_count, &tightest);
	if (!query.refusal.reason)
		query_filter(&query);
	conclude(&query, lines, line_count, question == COUNT_AND_LIMITS, ret);
}

void fit_count(const struct cluster *cluster, const struct workload *workload, struct fit *ret)
{
	answer(cluster, workload, COUNT_AND_LIMITS, ret);
}

void fit_count_only(const struct cluster *cluster, const struct workload *workload, struct fit *ret)
{
	answer(cluster, workload, COUNT_ONLY, ret);
}

void fit_count_nodes(const struct cluster *cluster, const struct workload *workload, struct fit *ret)
{
	answer(cluster, workload, COUNT_WITHOUT_QUOTA, ret);
}

void fit_unknown(const char *error, struct fit *ret)
{
	*ret = (struct fit){ .accuracy = FIT_UNKNOWN };
	ret->error = arena_strdup(&ret->arena, error);
}

void fit_free(struct fit *fit)
{
	arena_free(&fit->arena);
	*fit = (struct fit){ 0 };
}

void fit_suitable_nodes(const struct cluster *cluster, const struct workload *workload, uint8_t *ret)
{
	AUTO_QUERY struct query query;

	query_begin(&query, cluster, workload);
	filter_nodes(&query);
	filter_by_pods(&query);
	for (size_t slot = 0; slot < query.slots; slot++)
		ret[slot] = !query.refusal.reason && query.fitting[slot];
}

size_t fit_quota_lines(struct arena *arena, const struct cluster *cluster, const struct workload *workload,
                       struct quota_line **ret)
{
	AUTO_QUERY struct query query;
	struct quota_line *lines;

	query_begin(&query, cluster, workload);
	size_t count = quota_lines(&query, &lines);
	*ret = ARENA_NEW(arena, struct quota_line, count);
	for (size_t i = 0; i < count; i++)
		(*ret)[i] = lines[i];
	return count;
}

static bool counts_cpu_or_memory(const struct quota_line *line)
{
	struct str name = str_of(line->key);

	if (!str_skip(&name, "requests."))
		str_skip(&name, "limits.");
	return is_cpu_or_memory(name.at);
}

static const char *refusal_of(struct arena *arena, const struct cluster *cluster,
                              const struct workload *workload, bool in_place)
{
	AUTO_QUERY struct query query;
	const struct fit_limit *refusal = &query.refusal;
	struct quota_line *lines;

	query_begin(&query, cluster, workload);
	size_t count = quota_lines(&query, &lines);
	if (refusal->reason == FIT_ADMISSION)
		return arena_strdup(arena, refusal->detail);
	if (refusal->reason)
		return arena_printf(arena, "%s %s (%s)",
		                    refusal->reason == FIT_QUOTA ? "ResourceQuota" : "LimitRange",
		                    refusal->detail, refusal->resource);
	for (size_t i = 0; i < count; i++)
		if (lines[i].remaining < lines[i].charge && (!in_place || counts_cpu_or_memory(&lines[i])))
			return arena_printf(arena, "ResourceQuota %s has too little %s left", lines[i].quota,
			                    lines[i].key);
	return NULL;
}

const char *fit_refusal(struct arena *arena, const struct cluster *cluster, const struct workload *workload)
{
	return refusal_of(arena, cluster, workload, false);
}

const char *fit_refusal_in_place(struct arena *arena, const struct cluster *cluster,
                                 const struct workload *workload)
{
	return refusal_of(arena, cluster, workload, true);
}
