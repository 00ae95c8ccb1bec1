/* The agent's loop: sample, decide, apply and report, once a second. */
#include "agent/agent.h"

#include <event2/event.h>
#include <signal.h>

#include "agent/cluster_watch.h"
#include "agent/evict/evictor.h"
#include "agent/hold/boost.h"
#include "agent/hold/isolator.h"
#include "agent/hold/limits.h"
#include "agent/offer/publisher.h"
#include "agent/pod_cgroups.h"
#include "agent/report/reports.h"
#include "agent/serve/routes.h"
#include "agent/setup.h"
#include "agent/suppress/starvation.h"
#include "agent/suppress/suppressor.h"
#include "base/clock.h"
#include "host/topology.h"
#include "kube/client.h"

#define TICK_NS NS_PER_S

struct loop {
	struct agent *agent;
	struct http_server *server;
	struct event *tick, *terminate, *interrupt;
	uint64_t claimed_generation;
	struct complaint claim, topology, checkpoint;
};

static void complain(struct agent *agent, struct complaint *complaint, int result, const struct err *err)
{
	if (complaint_is_new(complaint, result < 0 ? err->text : NULL))
		journal_add(&agent->journal, LEVEL_WARN, "agent", "%s", err->text);
}

/* The first to start acts; a second stands by, and takes over when the first has gone. */
static void claim_node(struct loop *loop)
{
	struct agent *agent = loop->agent;
	bool stood_by = loop->claim.hash;
	struct err err;

	if (agent->options->dry_run || !agent->kubepods.path[QOS_GUARANTEED] ||
	    (agent->acting && loop->claimed_generation == agent->kubepods_generation))
		return;
	int r = agent_claim(agent, &err);
	if (r < 0)
		err_wrap(&err, "standing by");
	else if (stood_by)
		journal_add(&agent->journal, LEVEL_INFO, "agent", "taking over the node");
	complain(agent, &loop->claim, r, &err);
	loop->claimed_generation = agent->kubepods_generation;
}

static int refresh_topology(struct agent *agent, struct err *err)
{
	struct cpuset known = topology_online(&agent->topology);
	struct topology topology;
	struct cpuset online;
	int r = topology_read_online(agent->options->sysfs, &online, err);

	if (r < 0 || cpuset_equal(&online, &known))
		return r;
	r = topology_read(agent->options->sysfs, agent->options->procfs, &topology, err);
	if (r < 0)
		return r;
	topology_clear(&agent->topology);
	agent->topology = topology;
	agent->topology_generation++;
	return 0;
}

static void refresh_host(struct loop *loop)
{
	struct agent *agent = loop->agent;
	struct err err;
	int r = refresh_topology(agent, &err);

	agent->topology_reads += r == 0;
	agent->topology_failures += r < 0;
	complain(agent, &loop->topology, r, &err);
	complain(agent, &loop->checkpoint,
	         kubelet_cpus_refresh(&agent->kubelet_cpus, agent->options->kubelet_dir, &err), &err);
	pod_cgroups_tick(agent->pod_cgroups);
	claim_node(loop);
}

static void on_tick(evutil_socket_t fd, short what, void *arg)
{
	struct loop *loop = arg;
	struct agent *agent = loop->agent;

	(void)fd, (void)what;
	evtimer_add(loop->tick, DELAY(TICK_NS));
	refresh_host(loop);
	sample_take(agent, clock_mono_ns());
	isolator_tick(agent->isolator);
	limits_tick(agent->limits);
	starvation_tick(agent);
	boost_tick(agent);
	suppressor_tick(agent->suppressor);
	publisher_tick(agent->publisher);
	evictor_tick(agent->evictor);
	reports_tick(agent->reports);
}

static void on_stop(evutil_socket_t signal_number, short what, void *arg)
{
	const struct agent *agent = arg;

	(void)what;
	log_info("agent: stopping on SIG%s; batch pods keep their limits, and the Node its offer",
	         sigabbrev_np(signal_number));
	event_base_loopbreak(agent->base);
}

static void on_cluster_change(struct agent *agent)
{
	publisher_wake(agent->publisher);
}

static void on_config_change(void *arg)
{
	const struct agent *agent = arg;

	publisher_reconfigure(agent->publisher);
}

void agent_set_node_slo(struct agent *agent, const json_t *spec)
{
	config_set_nodeslo(agent->config_store, spec);
	agent->nodeslo_known = true;
	publisher_wake(agent->publisher);
}

static int start(struct loop *loop, struct err *err)
{
	struct agent *agent = loop->agent;

	if (refresh_topology(agent, err) < 0 || limits_new(agent, &agent->limits, err) < 0 ||
	    routes_start(agent, &loop->server, err) < 0)
		return -err->code;
	log_info("agent: gleaner %s on node %s, API server %s, listening on %s%s", GLEANER_VERSION,
	         agent->options->node_name, kube_client_server(agent->client),
	         http_server_address(loop->server),
	         agent->options->dry_run ? "; a dry run, which changes nothing" : "");
	agent->events = events_new(agent);
	agent->isolator = isolator_new(agent);
	agent->publisher = publisher_new(agent);
	agent->suppressor = suppressor_new(agent);
	agent->cluster_watch = cluster_watch_new(agent, on_cluster_change);
	config_store_watch(agent->config_store, agent->base, on_config_change, agent);
	agent->evictor = evictor_new(agent);
	agent->reports = reports_new(agent);

	loop->tick = evtimer_new(agent->base, on_tick, loop);
	loop->terminate = evsignal_new(agent->base, SIGTERM, on_stop, agent);
	loop->interrupt = evsignal_new(agent->base, SIGINT, on_stop, agent);
	evsignal_add(loop->terminate, NULL);
	evsignal_add(loop->interrupt, NULL);
	return 0;
}

static void stop(const struct loop *loop)
{
	struct agent *agent = loop->agent;

	suppressor_free(agent->suppressor);
	isolator_free(agent->isolator);
	agent->isolator = NULL;
	reports_free(agent->reports);
	evictor_free(agent->evictor);
	publisher_free(agent->publisher);
	events_free(agent->events);
	http_server_free(loop->server);
	event_free(loop->tick);
	event_free(loop->terminate);
	event_free(loop->interrupt);
}

int agent_run(const struct agent_options *options, struct err *err)
{
	struct loop loop = { 0 };
	int r = agent_open(options, &loop.agent, err);

	if (r < 0)
		return r;
	r = start(&loop, err);
	if (r == 0) {
		on_tick(-1, EV_TIMEOUT, &loop);
		thread_step_back();
		if (event_base_dispatch(loop.agent->base) < 0)
			r = err_sys(err, "the event loop failed");
		stop(&loop);
	}
	agent_close(loop.agent);
	return r;
}
