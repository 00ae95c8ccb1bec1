#include "agent/undo/reset.h"

#include <event2/event.h>

#include "agent/budget/suppressor.h"
#include "agent/enforce/request.h"
#include "agent/node_controls.h"
#include "agent/undo/reset_offer.h"
#include "base/clock.h"

#define LIST_TIMEOUT_NS (20 * NS_PER_S)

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
		reset_fail(reset, &result.err);
		return;
	}
	/* Without its spec its memory limits are still ours, and the next reset must find it. */
	if (pod->spec)
		batch_note_write(cg, NULL);
	reset_say(reset, "pod %s: %s %sundone", pod_label(pod, label),
	          pod->spec ? "limits and isolation" : "isolation", reset_would_be(reset));
}

static void say_undone(void *ctx, const char *control)
{
	reset_say(ctx, "%s: %sundone", control, reset_would_be(ctx));
}

static void release_cgroups(struct reset *reset)
{
	const struct node_view *view = reset->context->view;
	const struct node_pod *pod;
	struct err err;

	observer_sample(reset->setup->observer, clock_mono_ns());
	if (suppress_undo(view, true, &err) < 0)
		reset_fail(reset, &err);
	MAP_EACH (pod, &view->pods.by_uid)
		if (pod_runs_batch(pod))
			release_pod(reset, pod);
	if (node_controls_undo(reset->context, say_undone, reset, &err) < 0)
		reset_fail(reset, &err);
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
		reset_fail(reset, &err);
	if (!no_cgroups)
		release_cgroups(reset);
	bool held = listed && context->view->node && reset_offer(reset);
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
