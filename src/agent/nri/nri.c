#include "agent/nri/nri.h"

#include <event2/event.h>
#include <inttypes.h>

#include "agent/nri/calls.h"
#include "agent/nri/link.h"
#include "base/backoff.h"
#include "base/clock.h"
#include "base/json_text.h"
#include "base/prom.h"

#define WAIT_NS (200 * NS_PER_MS) /* the longest that a call waits, for its pod or for the worker */
#define LOOK_AGAIN_NS NS_PER_MS
#define REGISTER_NS (10 * NS_PER_S)
#define STEADY_NS (60 * NS_PER_S) /* a connection that has lasted this long was a success */

static const double call_bounds_s[] = { 0.00025, 0.0005, 0.001, 0.002, 0.005, 0.02, 0.1, 0.5 };

struct nri {
	const struct context *context;
	struct enforcer *enforcer;
	struct device_grants grants;

	struct nri_link *link; /* or NULL */
	bool registered;
	char runtime[NRI_RUNTIME_SIZE];
	int64_t opened_ns, retry_ns;
	struct backoff backoff;
	struct err trouble; /* why there is no link */
	struct complaint complaint;

	struct nri_call call; /* the latest */
	int64_t called_ns;
	struct event *look_again;      /* pending while that call waits */
	char waited_for[POD_UID_SIZE]; /* the last pod that never came */

	int64_t connections, hang_ups, adjustments;
	struct prom_histogram durations[NRI_CALL_KINDS];
};

static void hang_up(struct nri *nri)
{
	nri_link_close(TAKE(nri->link));
	evtimer_del(nri->look_again);
	nri->registered = false;
}

static void on_end(void *ctx, const struct err *why)
{
	struct nri *nri = ctx;
	int64_t now_ns = clock_mono_ns();

	if (now_ns - nri->opened_ns > STEADY_NS)
		nri->backoff = (struct backoff){ 0 };
	nri->retry_ns = now_ns + backoff_next(&nri->backoff, NS_PER_S / 2, STEADY_NS / 2);
	nri->hang_ups += why->code == ETIMEDOUT;
	nri->trouble = *why;
	journal_complain(nri->context->journal, &nri->complaint, "nri", why->text);
	hang_up(nri);
}

/* Answers the latest call, unless it has something to wait for and may still wait. */
static void proceed(struct nri *nri, bool may_wait)
{
	const struct nri_call *call = &nri->call;
	struct nri_adjustment adjustment = { 0 };
	bool early = call_is_early(nri->context->view, call) && strcmp(call->pod_uid, nri->waited_for) != 0;
	bool ready = !(early && may_wait);

	if (ready && call->kind >= NRI_CREATE_CONTAINER && nri->context->writer->acting)
		ready = call_handle(nri->enforcer, &nri->grants, call, &adjustment);
	if (!ready && may_wait) {
		evtimer_add(nri->look_again, DELAY(LOOK_AGAIN_NS));
		return;
	}
	nri_link_reply(nri->link, call, &adjustment);
	evtimer_del(nri->look_again);
	if (early)
		memcpy(nri->waited_for, call->pod_uid, sizeof(nri->waited_for));
	nri->adjustments += adjustment.cpus || adjustment.variable_count || adjustment.device_count;
	prom_observe(&nri->durations[call->kind], (double)(clock_mono_ns() - nri->called_ns) / NS_PER_S);
	arena_free(&adjustment.arena);
}

static void on_look_again(evutil_socket_t fd, short what, void *arg)
{
	struct nri *nri = arg;

	(void)fd, (void)what;
	proceed(nri, clock_mono_ns() - nri->called_ns < WAIT_NS);
}

static void on_call(void *ctx, const struct nri_call *call)
{
	struct nri *nri = ctx;

	/* The runtime has given up on the call that waits. */
	if (evtimer_pending(nri->look_again, NULL))
		proceed(nri, false);
	nri->call = *call;
	nri->called_ns = clock_mono_ns();
	if (call->kind == NRI_CONFIGURE)
		memcpy(nri->runtime, call->runtime, sizeof(nri->runtime));
	if (call->kind == NRI_SYNCHRONIZE && !call->more && !nri->registered) {
		nri->registered = true;
		nri->connections++;
		complaint_is_new(&nri->complaint, NULL);
		journal_add(nri->context->journal, LEVEL_INFO, "nri", "registered with %s", nri->runtime);
	}
	proceed(nri, true);
}

static bool is_on(const struct nri *nri)
{
	return nri->context->config->gleaner.features[FEATURE_NRI] && nri->context->options->nri_socket;
}

/* A dry run and a standby stay away, so that no container waits for them. */
void nri_tick(struct nri *nri)
{
	const struct context *context = nri->context;
	int64_t now_ns = clock_mono_ns();

	grants_review(&nri->grants);
	if (!is_on(nri) || !context->writer->acting) {
		hang_up(nri);
	} else if (!nri->link && now_ns >= nri->retry_ns) {
		nri->opened_ns = now_ns;
		int r = nri_link_open(context->base, context->options->nri_socket,
		                      (struct nri_link_hooks){ on_call, on_end, nri }, &nri->link,
		                      &nri->trouble);
		if (r < 0 && r != -ENOENT)
			journal_complain(context->journal, &nri->complaint, "nri", nri->trouble.text);
	} else if (nri->link && !nri->registered && now_ns - nri->opened_ns > REGISTER_NS) {
		on_end(nri, &(struct err){ EPROTO, "the runtime has not finished registering the plugin" });
	}
}

struct control_report nri_report(const struct nri *nri)
{
	struct control_report report = { .writes = nri->adjustments };
	int64_t granted = grants_count(&nri->grants, true), refused = grants_count(&nri->grants, false);
	AUTO_FREE char *devices =
		granted || refused ? xasprintf("; pods granted devices: %" PRId64 ", refused: %" PRId64,
	                                       granted, refused)
				   : xstrdup("");

	if (!is_on(nri))
		control_report_set(&report, STANDING_OFF, "the gate NRI is off");
	else if (!nri->context->writer->acting)
		control_report_set(&report, STANDING_OFF, "not connected while the agent changes nothing%s",
		                   devices);
	else if (nri->registered)
		control_report_set(&report, STANDING_IN_FORCE, "registered with %s%s", nri->runtime, devices);
	else if (nri->link)
		control_report_set(&report, STANDING_OFF, "registering");
	else
		control_report_set(&report,
		                   nri->trouble.code == ENOENT && !granted ? STANDING_UNSUPPORTED
		                                                           : STANDING_FAILING,
		                   "%s; limits follow a container's start, and no device is injected%s",
		                   nri->trouble.text, devices);
	return report;
}

json_t *nri_details(const struct nri *nri)
{
	if (!is_on(nri))
		return NULL;
	return json_pack("{s:o, s:o?, s:I, s:I}", "socket", json_text(nri->context->options->nri_socket),
	                 "runtime", nri->registered ? json_text(nri->runtime) : NULL, "podsGrantedDevices",
	                 (json_int_t)grants_count(&nri->grants, true), "podsRefusedDevices",
	                 (json_int_t)grants_count(&nri->grants, false));
}

void nri_metrics(const struct nri *nri, struct buf *out)
{
	const char *node = nri->context->options->node_name;

	if (!is_on(nri))
		return;
	prom_family(out, "gleaner_nri_registrations_total", PROM_COUNTER,
	            "Times that the runtime has taken the plugin.");
	prom_int(out, "gleaner_nri_registrations_total", PROM_LABELS("node", node), nri->connections);
	prom_family(out, "gleaner_nri_hang_ups_total", PROM_COUNTER,
	            "Times that the agent was too slow to answer, and let the runtime carry on without it.");
	prom_int(out, "gleaner_nri_hang_ups_total", PROM_LABELS("node", node), nri->hang_ups);
	prom_family(out, "gleaner_nri_call_duration_seconds", PROM_HISTOGRAM,
	            "From reading a call of the runtime's to answering it.");
	for (enum nri_call_kind kind = NRI_CREATE_CONTAINER; kind < NRI_CALL_KINDS && nri->connections;
	     kind++)
		prom_histogram(out, "gleaner_nri_call_duration_seconds",
		               PROM_LABELS("node", node, "call", nri_call_names[kind]),
		               &nri->durations[kind]);
	prom_family(out, "gleaner_device_pods", PROM_GAUGE,
	            "Pods with a device allocation, by the verdict on it.");
	for (int granted = 0; granted < 2; granted++)
		prom_int(out, "gleaner_device_pods",
		         PROM_LABELS("node", node, "verdict", granted ? "granted" : "refused"),
		         grants_count(&nri->grants, granted));
}

struct nri *nri_new(const struct context *context, struct enforcer *enforcer)
{
	struct nri *nri = xcalloc(1, sizeof(*nri));

	nri->context = nri->grants.context = context;
	nri->enforcer = enforcer;
	nri->look_again = evtimer_new(context->base, on_look_again, nri);
	for (size_t i = 0; i < ARRAY_LEN(nri->durations); i++)
		nri->durations[i] = (struct prom_histogram){ call_bounds_s, ARRAY_LEN(call_bounds_s) };
	return nri;
}

void nri_free(struct nri *nri)
{
	hang_up(nri);
	event_free(nri->look_again);
	grants_clear(&nri->grants);
	free(nri);
}
