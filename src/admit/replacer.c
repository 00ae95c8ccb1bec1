#include "admit/replacer.h"

#include <inttypes.h>

#include "admit/outbox.h"
#include "base/log.h"
#include "capacity/fit.h"

/* Between noting a wait and evicting, so that every replica knows of it when the replacement comes. */
#define NOTICE_S 2
/* A wait is noted again after this, so that it is still remembered when the replacement comes. */
#define NOTE_AGAIN_S 60
#define RETRY_NS (30 * NS_PER_S)
/* Bounds the time for which a review can be held up. */
#define MAX_PODS_A_TURN 100

static struct pod_name name_of(const struct batch_pod *pod)
{
	return (struct pod_name){ pod->waiter->ordinary.namespace, pod->waiter->ordinary.name, pod->id };
}

static bool is_overdue(const struct waiter *waiter, const struct cluster *cluster, struct moment now)
{
	struct fallback fallback =
		fallback_complete(waiter->choices, cluster, waiter->ordinary.namespace, NULL);

	return fallback.mode != FALLBACK_NEVER &&
	       now.unix_s - waiter->since_unix_s > fallback.max_wait_ns / NS_PER_S;
}

static bool give_notice(struct ledger *ledger, const char *owner, struct moment now)
{
	int64_t age_s = now.unix_s - ledger_history(ledger, owner).waited_unix_s;

	if (age_s > NOTE_AGAIN_S)
		ledger_note_wait(ledger, owner, now.unix_s);
	return age_s >= NOTICE_S && age_s <= NOTE_AGAIN_S;
}

static void replace(struct batch_pod *pod, struct census *census, const struct cluster *cluster,
                    struct outbox *outbox, struct moment now)
{
	const struct waiter *waiter = pod->waiter;
	int64_t waited_s = now.unix_s - waiter->since_unix_s;
	AUTO_ARENA struct arena arena = { 0 };
	const char *obstacle = "nothing would replace it if it were deleted";

	if (waiter->owner.replaces)
		obstacle = fit_refusal_in_place(&arena, cluster, &waiter->ordinary);
	if (obstacle) {
		if (!pod->retry_at_ns)
			outbox_event(outbox, name_of(pod), true, "CannotFallBack",
			             arena_printf(&arena,
			                          "Has waited %" PRId64
			                          "s for idle room, and must wait on: %s",
			                          waited_s, obstacle));
	} else if ((*census->uninstaller || give_notice(&census->ledger, waiter->owner.key, now)) &&
	           outbox_evict(outbox, name_of(pod), waiter->version)) {
		log_info("evicting %s/%s, which has waited %" PRId64 "s for idle room",
		         waiter->ordinary.namespace, waiter->ordinary.name, waited_s);
		outbox_event(outbox, name_of(pod), false, "FallingBack",
		             arena_printf(&arena,
		                          "Has waited %" PRId64 "s for idle room; evicting it, so that the "
		                          "next pod keeps its ordinary requests",
		                          waited_s));
	} else {
		return;
	}
	pod->retry_at_ns = now.mono_ns + RETRY_NS;
}

void replace_waiting_pods(struct census *census, const struct cluster *cluster, struct outbox *outbox,
                          struct moment now)
{
	struct batch_pod *pod;
	int handled = 0;

	TAILQ_FOREACH(pod, &census->waiting, link)
	{
		if (!pod->waiter || now.mono_ns < pod->retry_at_ns ||
		    !(*census->uninstaller || is_overdue(pod->waiter, cluster, now)))
			continue;
		replace(pod, census, cluster, outbox, now);
		if (++handled == MAX_PODS_A_TURN)
			break;
	}
}
