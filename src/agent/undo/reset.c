#include "agent/undo/reset.h"

#include <event2/event.h>

#include "agent/undo/release.h"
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

static void say_undone(void *ctx, const char *what)
{
	reset_say(ctx, "%s %sundone", what, reset_would_be(ctx));
}

static void release_cgroups(struct reset *reset)
{
	struct err err;

	observer_sample(reset->setup->observer, clock_mono_ns());
	if (release_node(reset->context, say_undone, reset, &err) < 0)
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
