/* The agent's event loop, from its start to its stop. */
#include "agent/agent.h"

#include <event2/event.h>
#include <signal.h>

#include "agent/serve/routes.h"
#include "agent/wiring.h"
#include "base/clock.h"
#include "host/self_protection.h"
#include "kube/client.h"

#define TICK_NS NS_PER_S

struct loop {
	struct agent agent;
	struct event *tick;
};

static void on_tick(evutil_socket_t fd, short what, void *arg)
{
	struct loop *loop = arg;

	(void)fd, (void)what;
	evtimer_add(loop->tick, DELAY(TICK_NS));
	agent_tick(&loop->agent);
	systemd_notify("WATCHDOG=1");
}

static void on_stop(evutil_socket_t signal_number, short what, void *base)
{
	(void)what;
	log_info("agent: stopping on SIG%s; batch pods keep their limits, and the Node its offer",
	         sigabbrev_np(signal_number));
	event_base_loopbreak(base);
}

static int run_loop(struct loop *loop, struct err *err)
{
	const struct setup *setup = loop->agent.setup;
	struct event *terminate = evsignal_new(setup->base, SIGTERM, on_stop, setup->base);
	struct event *interrupt = evsignal_new(setup->base, SIGINT, on_stop, setup->base);
	struct err unlocked;

	evsignal_add(terminate, NULL);
	evsignal_add(interrupt, NULL);
	loop->tick = evtimer_new(setup->base, on_tick, loop);
	drop_start_up_pages();
	observer_watch(setup->observer, setup->client, true);
	on_tick(-1, EV_TIMEOUT, loop);
	if (lock_own_memory(&unlocked) < 0)
		journal_add(setup->context.journal, LEVEL_INFO, "agent",
		            "a shortage of memory may slow the agent down: %s", unlocked.text);
	thread_step_back();

	systemd_notify("READY=1");
	int r = event_base_dispatch(setup->base) < 0 ? err_sys(err, "the event loop failed") : 0;
	systemd_notify("STOPPING=1");

	event_free(loop->tick);
	event_free(terminate);
	event_free(interrupt);
	return r;
}

int agent_run(const struct agent_options *options, struct err *err)
{
	struct http_server *server = NULL;
	struct loop loop;
	int r = agent_open(&loop.agent, options, err);

	if (r < 0)
		return r;
	r = routes_start(&loop.agent.parts, &server, err);
	if (r == 0) {
		log_info("agent: gleaner %s on node %s, API server %s, listening on %s%s", GLEANER_VERSION,
		         options->node_name, kube_client_server(loop.agent.context->client),
		         http_server_address(server),
		         options->dry_run ? "; a dry run, which changes nothing" : "");
		r = run_loop(&loop, err);
		http_server_free(server);
	}
	agent_close(&loop.agent);
	return r;
}
