#include "agent/undo/reset.h"

#include <event2/event.h>
#include <inttypes.h>
#include <stdio.h>

#include "agent/budget/suppressor.h"
#include "agent/enforce/request.h"
#include "agent/evict/call.h"
#include "agent/node_controls.h"
#include "agent/offer/patch.h"
#include "agent/setup.h"
#include "base/clock.h"
#include "model/quantity.h"

#define LIST_TIMEOUT_NS (20 * NS_PER_S)

struct reset {
	struct setup *setup;
	const struct context *context;
	const struct reset_options *options;
	struct err *err; /* the first failure; the rest is still undone */
	bool failed;
};

__attribute__((format(printf, 2, 3))) static void say(const struct reset *reset, const char *format, ...)
{
	AUTO_BUF struct buf line = BUF(4096);
	va_list args;

	va_start(args, format);
	buf_vprintf(&line, format, args);
	va_end(args);
	buf_puts(&line, reset->context->options->dry_run ? " (dry run)" : "");
	reset->options->say(buf_cstr(&line));
}

/* Goes before a word such as "evicted". */
static const char *would_be(const struct reset *reset)
{
	return reset->context->options->dry_run ? "would be " : "";
}

static void fail(struct reset *reset, const struct err *cause)
{
	if (!reset->failed)
		*reset->err = *cause;
	reset->failed = true;
}

static void on_nothing(evutil_socket_t fd, short what, void *arg)
{
	(void)fd, (void)what, (void)arg;
}

static int read_cluster(const struct setup *setup, struct err *err)
{
	struct event *deadline = evtimer_new(setup->base, on_nothing, NULL);
	int r = 0;

	observer_watch(setup->observer, setup->client, false);
	evtimer_add(deadline, DELAY(LIST_TIMEOUT_NS));
	for (int kind = 0; kind < WATCHED_KINDS && r == 0;) {
		struct kube_informer_status status = observer_watch_status(setup->observer, kind);

		if (status.listed)
			kind++;
		else if (status.errors >= 3 || status.sync == KUBE_SYNC_FORBIDDEN ||
		         !evtimer_pending(deadline, NULL))
			r = err_set(err, EIO, "cannot list %s: %s", watched_name(kind),
			            status.last_error[0] ? status.last_error : "no answer");
		else
			event_base_loop(setup->base, EVLOOP_ONCE);
	}
	event_free(deadline);
	/* From here on the pods stay as they were listed. */
	observer_unwatch(setup->observer);
	return r;
}

/* The same sync that the agent makes, with the kubelet's own values as the desired state. */
static void release_pod(struct reset *reset, const struct node_pod *pod)
{
	struct cgroup cg = pod_cgroup(reset->context->view, pod);
	struct control_settings settings = CONTROL_SETTINGS_OFF;
	struct sync_request request = sync_request_for(reset->context, &settings, pod);
	struct pod_state state = { 0 };
	char label[POD_LABEL_SIZE];

	request.processes = true;
	pod_state_list(&state, cg, &pod->outside, request.now_ns);
	struct sync_result result = pod_sync(&state, &request);
	pod_state_clear(&state);
	if (result.err.code) {
		err_wrap(&result.err, "release pod %s", pod_label(pod, label));
		fail(reset, &result.err);
		return;
	}
	/* Without its spec its memory limits are still ours, and the next reset must find it. */
	if (pod->spec)
		batch_note_write(cg, NULL);
	say(reset, "pod %s: %s %sundone", pod_label(pod, label),
	    pod->spec ? "limits and isolation" : "isolation", would_be(reset));
}

static void say_undone(void *ctx, const char *control)
{
	say(ctx, "%s: %sundone", control, would_be(ctx));
}

static void release_cgroups(struct reset *reset)
{
	const struct node_view *view = reset->context->view;
	const struct node_pod *pod;
	struct err err;

	observer_sample(reset->setup->observer, clock_mono_ns());
	if (suppress_undo(view, true, &err) < 0)
		fail(reset, &err);
	MAP_EACH (pod, &view->pods.by_uid)
		if (pod_runs_batch(pod))
			release_pod(reset, pod);
	if (node_controls_undo(reset->context, say_undone, reset, &err) < 0)
		fail(reset, &err);
}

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
static bool shrink_offer(struct reset *reset)
{
	const struct context *context = reset->context;
	int64_t amounts[AMOUNTS] = { offer_held(context->view, AMOUNT_CPU),
		                     offer_held(context->view, AMOUNT_MEMORY) };
	bool held = amounts[AMOUNT_CPU] || amounts[AMOUNT_MEMORY];
	struct answer answer = { 0 };

	if (!held)
		amounts[AMOUNT_CPU] = amounts[AMOUNT_MEMORY] = NODE_ABSENT;
	offer_patch_send(context, amounts,
	                 (struct kube_request){ .retries = 3, .on_done = on_answer, .ctx = &answer });
	if (await(context, &answer) < 0) {
		err_wrap(&answer.err, "change the Node's batch resources");
		fail(reset, &answer.err);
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

static void evict_pods(struct reset *reset)
{
	const struct node_pod *pod;

	MAP_EACH (pod, &reset->context->view->pods.by_uid) {
		char label[POD_LABEL_SIZE];
		struct err err;
		int r = 0;

		if (!pod_is_live(pod) || !(pod->spec->demand.batch_request[AMOUNT_CPU] ||
		                           pod->spec->demand.batch_request[AMOUNT_MEMORY]))
			continue;
		if (pod->spec->critical)
			r = err_set(&err, EPERM, "it is system-critical");
		else if (!pod->spec->terminating)
			r = send_eviction(reset->context, pod->spec, &err);
		if (r < 0 && r != -ENOENT) {
			say(reset, "pod %s: not evicted: %s", pod_label(pod, label), err.text);
			continue;
		}
		pod->spec->phase = POD_FINISHED;
		say(reset, "pod %s: %sevicted", pod_label(pod, label), would_be(reset));
	}
}

/* Returns whether some of the offer stays. */
static bool withdraw_offer(struct reset *reset)
{
	const struct node *node = reset->context->view->node;
	const char *name = reset->context->options->node_name;
	char memory[QUANTITY_TEXT_SIZE];
	bool offered = false;

	for (int i = 0; i < AMOUNTS; i++)
		offered |=
			node->batch_capacity[i] != NODE_ABSENT || node->batch_allocatable[i] != NODE_ABSENT;
	if (!offered || offer_is_rival(node->batch_manager)) {
		say(reset, "node %s: %s%s", name,
		    offered ? "batch resources left to their writer, " : "no offer to withdraw",
		    node->batch_manager);
		return false;
	}
	bool held = shrink_offer(reset);
	if (held && reset->options->evict) {
		evict_pods(reset);
		held = shrink_offer(reset);
	}
	if (held)
		say(reset,
		    "node %s: the offer stays at what batch pods hold, %" PRId64
		    "m and %s, or a kubelet restart would kill them; reset again when they have ended%s",
		    name, offer_held(reset->context->view, AMOUNT_CPU),
		    bytes_format(offer_held(reset->context->view, AMOUNT_MEMORY), memory),
		    reset->options->evict ? "" : ", or with --evict");
	else if (!reset->failed)
		say(reset, "node %s: offer %swithdrawn", name, would_be(reset));
	return held;
}

static int reset_node(struct reset *reset)
{
	const struct context *context = reset->context;
	struct err err;

	observer_refresh_host(reset->setup->observer, &err);
	const struct err *no_cgroups = observer_cgroups_trouble(reset->setup->observer);
	/* With no cgroups there is nothing to undo in them, and the Node may still need it. */
	if (no_cgroups && no_cgroups->code != ENOENT)
		return err_set(reset->err, no_cgroups->code, "%s", no_cgroups->text);
	if (writer_claim(&reset->setup->writer, context->view->kubepods.path[QOS_GUARANTEED], reset->err) < 0)
		return err_wrap(reset->err, "stop the agent first");

	bool listed = read_cluster(reset->setup, &err) == 0;
	if (listed && !context->view->node)
		err_set(&err, ENOENT, "there is no Node named %s", context->options->node_name);
	if (!listed || !context->view->node)
		fail(reset, &err);
	if (!no_cgroups)
		release_cgroups(reset);
	bool held = listed && context->view->node && withdraw_offer(reset);
	return reset->failed ? -reset->err->code : held;
}

int agent_reset(const struct agent_options *options, const struct reset_options *reset_options,
                struct err *err)
{
	struct reset reset = { .options = reset_options, .err = err };
	int r = setup_open(options, &reset.setup, err);

	if (r < 0)
		return r;
	reset.context = &reset.setup->context;
	r = reset_node(&reset);
	setup_close(reset.setup);
	return r;
}
