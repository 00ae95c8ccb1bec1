#include "agent/undo/reset_offer.h"

#include <event2/event.h>
#include <inttypes.h>

#include "agent/evict/call.h"
#include "agent/offer/patch.h"
#include "model/quantity.h"

static const char *const offer_names[TIERS] = { "offer", "mid offer" };

struct answer {
	bool done;
	struct err err;
};

static void on_answer(void *ctx, const struct kube_response *response)
{
	struct answer *answer = ctx;

	answer->done = true;
	if (response->error)
		err_set(&answer->err, -response->error, "%s", response->message);
}

static int await(const struct context *context, struct answer *answer)
{
	while (!answer->done)
		event_base_loop(context->base, EVLOOP_ONCE);
	return -answer->err.code;
}

/* Leaves the Node with what the live pods hold, so that no new pod is placed, or with nothing. */
static bool shrink_offer(struct reset *reset, enum tier tier)
{
	const struct context *context = reset->context;
	int64_t amounts[AMOUNTS] = { offer_held(context->view, tier, AMOUNT_CPU),
		                     offer_held(context->view, tier, AMOUNT_MEMORY) };
	bool held = amounts[AMOUNT_CPU] || amounts[AMOUNT_MEMORY];
	struct answer answer = { 0 };

	if (!held)
		amounts[AMOUNT_CPU] = amounts[AMOUNT_MEMORY] = NODE_ABSENT;
	offer_patch_send(context, tier, amounts,
	                 (struct kube_request){ .retries = 3, .on_done = on_answer, .ctx = &answer });
	if (await(context, &answer) < 0) {
		err_wrap(&answer.err, "change the Node's %s resources", tier_name(tier));
		reset_fail(reset, &answer.err);
	}
	return held;
}

static int send_eviction(const struct context *context, const struct pod *pod, struct err *err)
{
	struct answer answer = { 0 };

	eviction_send(context->client, pod, (struct kube_request){ .on_done = on_answer, .ctx = &answer });
	int r = await(context, &answer);
	*err = answer.err;
	return r;
}

static void evict_pods(struct reset *reset, enum tier tier)
{
	const struct node_pod *pod;

	MAP_EACH (pod, &reset->context->view->pods.by_uid) {
		char label[POD_LABEL_SIZE];
		struct err err;
		int r = 0;

		if (!offer_held_by(pod, tier, AMOUNT_CPU) && !offer_held_by(pod, tier, AMOUNT_MEMORY))
			continue;
		if (pod->spec->critical)
			r = err_set(&err, EPERM, "it is system-critical");
		else if (!pod->spec->terminating)
			r = send_eviction(reset->context, pod->spec, &err);
		if (r < 0 && r != -ENOENT) {
			reset_say(reset, "pod %s: not evicted: %s", pod_label(pod, label), err.text);
			continue;
		}
		pod->spec->phase = POD_FINISHED;
		reset_say(reset, "pod %s: %sevicted", pod_label(pod, label), reset_would_be(reset));
	}
}

static bool withdraw(struct reset *reset, enum tier tier)
{
	const struct node_view *view = reset->context->view;
	const char *name = reset->context->options->node_name;
	struct listed listed = offer_listed(view->node, tier);
	char memory[QUANTITY_TEXT_SIZE];
	bool offered = false;

	for (int i = 0; i < AMOUNTS; i++)
		offered |= listed.capacity[i] != NODE_ABSENT || listed.allocatable[i] != NODE_ABSENT;
	if (!offered || offer_is_rival(listed.manager)) {
		if (offered)
			reset_say(reset, "node %s: %s resources left to their writer, %s", name,
			          tier_name(tier), listed.manager);
		else if (tier == TIER_BATCH)
			reset_say(reset, "node %s: no offer to withdraw", name);
		return false;
	}
	bool held = shrink_offer(reset, tier);
	if (held && reset->options->evict) {
		evict_pods(reset, tier);
		held = shrink_offer(reset, tier);
	}
	if (held)
		reset_say(
			reset,
			"node %s: the %s stays at what %s pods hold, %" PRId64
			"m and %s, or a kubelet restart would kill them; reset again when they have ended%s",
			name, offer_names[tier], tier_name(tier), offer_held(view, tier, AMOUNT_CPU),
			bytes_format(offer_held(view, tier, AMOUNT_MEMORY), memory),
			reset->options->evict ? "" : ", or with --evict");
	else if (!reset->failed)
		reset_say(reset, "node %s: %s %swithdrawn", name, offer_names[tier], reset_would_be(reset));
	return held;
}

bool reset_offer(struct reset *reset)
{
	bool held = withdraw(reset, TIER_BATCH);

	if (offer_mid_is_ours(reset->context))
		held |= withdraw(reset, TIER_MID);
	return held;
}
