#include "policy/adaptive_group.h"

#include "base/timestamp.h"

#define REMEMBER_NS (300 * NS_PER_S) /* how long a service's own wait is kept while it is not watched */

static const struct service_wait *find_service(const struct service_wait *services, size_t count, uint64_t id)
{
	for (size_t i = 0; i < count; i++)
		if (services[i].id == id)
			return &services[i];
	return NULL;
}

static void add_newcomers(struct adaptive_group *group, const struct service_wait *services, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		bool known = false;

		VEC_EACH (judged, &group->services)
			known |= judged->id == services[i].id;
		if (!known)
			VEC_PUSH(&group->services)->id = services[i].id;
	}
}

/* One that is no longer watched has gone, or waits less than the others. */
static struct adaptive_sample sample_of(const struct adaptive_sample *node,
                                        const struct service_wait *service)
{
	struct adaptive_sample sample = *node;

	sample.known = node->known && (!service || service->known);
	sample.service_wait_mcpu = service ? service->wait_mcpu : 0;
	sample.service_throttled_mcpu = service ? service->throttled_mcpu : 0;
	sample.service_used_mcpu = service ? service->used_mcpu : 0;
	return sample;
}

/* An action is news, and a cut most of all. Else the service that sets the budget, or is worst off, is. */
static bool is_more_notable(const struct adaptive_decision *a, const struct adaptive_decision *b)
{
	int order = COMPARE(a->action == ADAPTIVE_CUT, b->action == ADAPTIVE_CUT)
	                    ?: COMPARE(a->action != ADAPTIVE_HOLD, b->action != ADAPTIVE_HOLD)
	                    ?: COMPARE(b->budget_mcpu, a->budget_mcpu) ?: COMPARE(a->finding, b->finding);

	return order ? order > 0 : a->wait_mcpu >= b->wait_mcpu;
}

struct group_decision adaptive_group_step(struct adaptive_group *group, const struct adaptive_sample *node,
                                          const struct service_wait *services, size_t count)
{
	struct adaptive_sample nobody = sample_of(node, NULL);
	struct group_decision out = { adaptive_step(&(struct adaptive){ 0 }, &nobody) };
	struct adaptive_decision all = out.decision;
	int64_t step_ns = all.next_ns;
	size_t kept = 0;

	add_newcomers(group, services, count);
	VEC_EACH (judged, &group->services) {
		const struct service_wait *service = find_service(services, count, judged->id);

		judged->unwatched_ns = service ? 0 : add_saturating(judged->unwatched_ns, node->interval_ns);
		if (service || adaptive_is_acting(&judged->controller)) {
			struct adaptive_sample sample = sample_of(node, service);
			struct adaptive_decision decision = adaptive_step(&judged->controller, &sample);

			all.budget_mcpu = MIN(all.budget_mcpu, decision.budget_mcpu);
			all.next_ns = MIN(all.next_ns, decision.next_ns);
			all.finding = MAX(all.finding, decision.finding);
			if (is_more_notable(&decision, &out.decision))
				out = (struct group_decision){ decision, service };
		} else if (!judged->controller.own_wait_mcpu || judged->unwatched_ns > REMEMBER_NS) {
			continue;
		}
		group->services.at[kept++] = *judged;
	}
	group->services.len = kept;
	out.decision.budget_mcpu = all.budget_mcpu;
	/* Under a budget, less than a whole quota period would misjudge how much batch work runs. */
	out.decision.next_ns = all.finding == ADAPTIVE_HARMED ? step_ns : all.next_ns;
	out.why = adaptive_finding_text(all.finding);
	return out;
}

void adaptive_group_clear(struct adaptive_group *group)
{
	free(group->services.at);
	*group = (struct adaptive_group){ 0 };
}
