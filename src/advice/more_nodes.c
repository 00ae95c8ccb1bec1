#include "advice/more_nodes.h"

#include "advice/options.h"
#include "advice/shapes.h"
#include "advice/survey.h"
#include "base/cancel.h"
#include "capacity/overlay.h"
#include "capacity/packing/packing.h"

enum {
	SHAPES_MAX = 16,
	STEPS_MAX = 12 * 1000 * 1000, /* a step is a pod or a node in a copy of the cluster */
};

/* Nodes of one shape that suit the same roles. */
struct offer {
	uint32_t shape;
	uint64_t roles;
	uint32_t *likes; /* new nodes are like each of these in turn */
	size_t like_count;
	int64_t nodes; /* the fewest that do; 0 if none were found to */
	bool exact;
};

struct search {
	struct arena arena;
	const struct cluster *cluster;
	const struct job *job;
	struct query main;
	uint32_t *shapes;
	uint64_t *roles; /* for each slot, those that it suits */
	struct offer *offers;
	size_t offer_count;
	int64_t steps;
	bool cut_short;  /* some shape or number was not tried, or gave no answer */
	const char *why; /* the first failure with as many nodes as could help */
};

static void search_free(struct search *search)
{
	query_free(&search->main);
	arena_free(&search->arena);
}

static void find_offers(struct search *search)
{
	const size_t slots = cluster_node_slots(search->cluster);
	uint32_t *order = NULL;
	size_t count = 0;

	search->shapes = node_shapes(&search->arena, search->cluster);
	search->roles = ARENA_NEW(&search->arena, uint64_t, slots);
	for (size_t i = 0; i < search->job->role_count; i++) {
		AUTO_QUERY struct query query;

		survey_begin(&query, search->cluster, &search->job->roles[i].pod);
		const uint8_t *suitable = survey_suitable(&query);
		for (size_t slot = 0; slot < slots && query.pod.wanted; slot++)
			search->roles[slot] |= (uint64_t)suitable[slot] << i;
		if (query.refusal.reason && query.pod.wanted)
			search->why =
				arena_strdup(&search->arena, fit_limit_text(&search->arena, &query.refusal));
	}
	for (uint32_t slot = 0; slot < slots && !search->why; slot++)
		if (search->roles[slot])
			*ARENA_PUSH(&search->arena, order, count) = slot;
	sort_nodes(search->cluster, order, count);
	for (size_t i = 0; i < count; i++) {
		struct offer offer = { search->shapes[order[i]], search->roles[order[i]] };
		size_t known = 0;

		while (known < search->offer_count && (search->offers[known].shape != offer.shape ||
		                                       search->offers[known].roles != offer.roles))
			known++;
		search->cut_short |= known == SHAPES_MAX;
		if (known == search->offer_count && known < SHAPES_MAX)
			*ARENA_PUSH(&search->arena, search->offers, search->offer_count) = offer;
	}
}

/* How well a node stands for new ones. It should be where the pod's volumes and the pods that it must be near
 * are, and for a job that stays in one domain, in the domain with the most room. */
static int64_t *rate_nodes(struct search *search, const char *topology_key)
{
	struct query *query = &search->main;
	const uint32_t *domains = topology_key ? query_domains(query, topology_key) : NULL;
	int64_t *rating = ARENA_NEW(&search->arena, int64_t, query->slots);
	int64_t *room = ARENA_NEW(&search->arena, int64_t, intern_bound(&query->cluster->node_labels.values));

	for (size_t slot = 0; domains && slot < query->slots; slot++)
		room[domains[slot]] += domains[slot] ? 1 + survey_room(query, slot) : 0;
	for (size_t slot = 0; slot < query->slots; slot++) {
		rating[slot] = domains ? MIN(room[domains[slot]], INT32_MAX) : 0;
		for (const struct finding *finding = query->findings;
		     finding && finding < query->findings + query->finding_count; finding++)
			if (finding_cause(query, finding)->reason > FIT_RESOURCE && !finding->passes[slot])
				rating[slot] -= INT64_C(1) << 32;
	}
	return rating;
}

/* The key of a spread whose domains hold several nodes: new nodes have to go to each of those. */
static const char *spread_key(struct search *search)
{
	for (size_t i = 0; i < search->main.pod.spreads.count; i++)
		if (strcmp(search->main.pod.spreads.items[i].topology_key, "kubernetes.io/hostname") != 0)
			return search->main.pod.spreads.items[i].topology_key;
	return NULL;
}

static void choose_likes(struct search *search, struct offer *offer, const int64_t *rating)
{
	const size_t slots = search->main.slots;
	uint8_t *mask = ARENA_NEW(&search->arena, uint8_t, slots);
	int64_t best = INT64_MIN;

	for (size_t slot = 0; slot < slots; slot++) {
		mask[slot] = search->shapes[slot] == offer->shape && search->roles[slot] == offer->roles;
		best = mask[slot] ? MAX(best, rating[slot]) : best;
	}
	for (size_t slot = 0; slot < slots; slot++)
		mask[slot] &= rating[slot] == best;
	offer->like_count =
		one_node_per_domain(&search->arena, search->cluster, mask, spread_key(search), &offer->likes);
}

struct trial {
	bool fits, exact;
	const char *why;
};

static struct trial try_nodes(struct search *search, const struct offer *offer, int64_t nodes)
{
	AUTO_CLUSTER struct cluster *copy = cluster_copy(search->cluster);
	const struct job *job = search->job;
	AUTO_PACKING struct packing packing = { 0 };
	AUTO_FIT struct fit fit = { 0 };

	for (size_t i = 0; i < offer->like_count && share_of(nodes, offer->like_count, i); i++)
		overlay_add_nodes(copy, offer->likes[i], (size_t)share_of(nodes, offer->like_count, i));
	search->steps += (int64_t)(cluster_bound_pods(copy) + cluster_node_slots(copy));
	if (job->whole) {
		packing_find(copy, job, &packing);
		return (struct trial){ packing.roles, packing.verdict != VERDICT_UNDETERMINED,
			               arena_strdup(&search->arena, packing.why ?: "") };
	}
	fit_count(copy, &job->roles[0].pod, &fit);
	bool fits = fit.replicas >= job->roles[0].pod.wanted;
	return (struct trial){ fits, !fits || (fit.accuracy == FIT_EXACT && !job->doubts.count),
		               fit_explain(&search->arena, &fit) };
}

/* With a node for each pod in every domain, more cannot help. Below that, more never hurts. */
static void weigh_offer(struct search *search, struct offer *offer)
{
	int64_t ample = mul_saturating(job_pods(search->job), (int64_t)offer->like_count);
	int64_t too_few = 0, enough = MIN(ample, ADVICE_MAX_NEW_NODES);
	struct trial trial = try_nodes(search, offer, enough);

	if (!trial.fits) {
		search->cut_short |= !trial.exact || enough < ample;
		search->why = search->why ?: trial.why;
		return;
	}
	offer->exact = trial.exact;
	while (enough - too_few > 1 && !cancelled()) {
		int64_t middle = too_few + (enough - too_few) / 2;

		trial = try_nodes(search, offer, middle);
		offer->exact = trial.fits ? trial.exact : offer->exact;
		*(trial.fits ? &enough : &too_few) = middle;
	}
	offer->nodes = enough;
}

static int fewest_nodes_first(const void *left, const void *right, void *cluster)
{
	const struct offer *a = left, *b = right;

	return COMPARE(a->nodes, b->nodes)
	               ?: !a->nodes ? 0
	                            : strcmp(cluster_node_name(cluster, a->likes[0]),
	                                     cluster_node_name(cluster, b->likes[0]));
}

static json_t *write_offer(struct advice_sheet *sheet, struct search *search, const struct offer *offer,
                           bool first)
{
	struct arena *arena = &search->arena;
	const char *shape = shape_text(arena, search->cluster, offer->likes[0]);
	struct strings likes = { 0 };

	for (size_t i = 0; i < offer->like_count && (int64_t)i < offer->nodes; i++)
		*ARENA_PUSH(arena, likes.items, likes.count) =
			cluster_node_name(search->cluster, offer->likes[i]);
	sheet_line(sheet, "%s with %s like %s (%s).",
	           !offer->exact ? "It may fit"
	           : first       ? "It would fit"
	                         : "Or",
	           counted(arena, offer->nodes, "more node"), joined(arena, &likes), shape);
	return json_pack("{sI so so ss}", "nodes", (json_int_t)offer->nodes, "like", fit_strings_json(&likes),
	                 "shape", fit_text_json(shape), "accuracy", offer->exact ? "exact" : "lower-bound");
}

static void report(struct advice_sheet *sheet, struct search *search)
{
	json_t *options = json_array();
	const char *why = search->why ?: "no node would take its pods even if it were empty";

	if (search->offer_count)
		qsort_r(search->offers, search->offer_count, sizeof(*search->offers), fewest_nodes_first,
		        (void *)search->cluster);
	for (size_t i = 0; i < search->offer_count; i++)
		if (search->offers[i].nodes)
			json_array_append_new(options, write_offer(sheet, search, &search->offers[i],
			                                           !json_array_size(options)));
	if (json_array_size(options))
		why = NULL;
	else if (search->cut_short)
		sheet_line(
			sheet,
			"No number of more nodes was found that would help, but not all could be tried: %s.",
			why);
	else
		sheet_line(sheet, "No number of more nodes of any one shape would help: %s.", why);
	json_object_set_new(sheet->keys, "moreNodes",
	                    json_pack("{so sb so}", "options", options, "complete", !search->cut_short, "why",
	                              fit_text_json(why)));
}

void more_nodes_advise(struct advice_sheet *sheet, const struct cluster *cluster, const struct job *job,
                       const struct role *main)
{
	__attribute__((cleanup(search_free))) struct search search = { .cluster = cluster, .job = job };

	survey_begin(&search.main, cluster, &main->pod);
	find_offers(&search);

	const int64_t *rating =
		search.offer_count ? rate_nodes(&search, job->topology_key ?: main->topology_key) : NULL;
	/* Shapes that suit the main role come first, as the steps may not last for all. */
	for (int pass = 1; pass >= 0; pass--) {
		for (size_t i = 0; i < search.offer_count; i++) {
			if ((int)(search.offers[i].roles >> (main - job->roles) & 1) != pass)
				continue;
			search.cut_short |= search.steps > STEPS_MAX;
			if (search.steps > STEPS_MAX || cancelled())
				break;
			choose_likes(&search, &search.offers[i], rating);
			weigh_offer(&search, &search.offers[i]);
		}
	}
	report(sheet, &search);
}
