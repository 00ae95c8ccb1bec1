#include "agent/wiring.h"

#include "agent/observe/host_apps.h"
#include "base/clock.h"

/* The first to start acts; a second stands by, and takes over when the first has gone. */
static void claim_node(struct agent *agent)
{
	const struct node_view *view = agent->context->view;
	struct writer *writer = &agent->setup->writer;
	struct err err;

	if (!view_has_kubepods(view) ||
	    (writer->acting && agent->claimed_generation == view->kubepods_generation))
		return;
	int r = writer_claim(writer, view->kubepods.path[QOS_GUARANTEED], &err);
	if (r < 0)
		err_wrap(&err, "standing by");
	else if (agent->claim.hash)
		journal_add(agent->context->journal, LEVEL_INFO, "agent", "taking over the node");
	journal_complain(agent->context->journal, &agent->claim, "agent", r < 0 ? err.text : NULL);
	agent->claimed_generation = view->kubepods_generation;
}

static void observe(struct agent *agent)
{
	struct err err;
	int r = observer_refresh_host(agent->setup->observer, &err);

	journal_complain(agent->context->journal, &agent->topology, "agent", r < 0 ? err.text : NULL);
	claim_node(agent);
	observer_sample(agent->setup->observer, clock_mono_ns());
	host_apps_sample(&observer_state(agent->setup->observer)->view,
	                 &agent->context->config->qos.host_apps);
}

static void on_pod_change(void *ctx, const struct node_pod *pod)
{
	struct agent *agent = ctx;

	enforcer_pod_changed(agent->enforcer, pod);
	node_controls_wake(agent->node_controls);
	notices_pod_changed(&agent->notices, pod);
	ledger_pod_changed(agent->ledger, pod);
}

static void on_cluster_change(void *ctx)
{
	struct agent *agent = ctx;
	const struct node *node = agent->context->view->node;

	if (node)
		config_set_node_labels(agent->setup->config_store, &node->labels);
	publisher_wake(agent->publisher);
}

static void on_config_change(void *ctx)
{
	publisher_reconfigure(((struct agent *)ctx)->publisher);
}

static void make_parts(struct agent *agent)
{
	const struct context *context = agent->context;
	struct setup *setup = agent->setup;

	agent->notices.context = context;
	setup->context.predictor = agent->predictor = predictor_new(context);
	agent->node_controls = node_controls_new(context);
	agent->nri = nri_new(context, agent->enforcer);
	agent->starvation = starvation_new(context, agent->enforcer);
	agent->suppressor = suppressor_new(context, agent->enforcer, &agent->starvation);
	agent->publisher = publisher_new(context);
	agent->evictor = evictor_new(context, (struct evictor_peers){ setup->observer, agent->enforcer,
	                                                              agent->publisher,
	                                                              suppressor_budget(agent->suppressor) });
	observer_state(setup->observer)->hooks =
		(struct observer_hooks){ on_pod_change, on_cluster_change, agent };
	config_store_watch(setup->config_store, setup->base, on_config_change, agent);
	agent->reports = reports_new(context, setup->observer, setup->config_store);
	agent->ledger =
		ledger_new(context, setup->config_store, publisher_offer(agent->publisher), agent->evictor);
	agent->parts = (struct parts){
		.context = context,
		.view = context->view,
		.started_unix_s = clock_wall_ns() / NS_PER_S,
		.config_store = setup->config_store,
		.observer = setup->observer,
		.enforcer = agent->enforcer,
		.isolator = enforcer_isolator(agent->enforcer),
		.boost = &agent->boost,
		.starvation = &agent->starvation,
		.budget = suppressor_budget(agent->suppressor),
		.publisher = agent->publisher,
		.offer = publisher_offer(agent->publisher),
		.evictor = agent->evictor,
		.reports = agent->reports,
		.ledger = agent->ledger,
		.node_controls = agent->node_controls,
		.nri = agent->nri,
	};
}

void agent_tick(struct agent *agent)
{
	observe(agent);
	ledger_tick(agent->ledger);
	predictor_tick(agent->predictor);
	enforcer_tick(agent->enforcer);
	node_controls_sync(agent->node_controls);
	nri_tick(agent->nri);
	notices_tick(&agent->notices);
	/* These two go by what their own last write has brought about. */
	if (agent->context->writer->acting) {
		starvation_tick(&agent->starvation);
		boost_tick(&agent->boost, agent->context, isolator_isolation(agent->parts.isolator),
		           agent->starvation.pods);
	}
	suppressor_tick(agent->suppressor);
	publisher_tick(agent->publisher);
	evictor_tick(agent->evictor);
	reports_tick(agent->reports);
}

int agent_open(struct agent *agent, const struct agent_options *options, struct err *err)
{
	*agent = (struct agent){ 0 };
	int r = setup_open(options, &agent->setup, err);
	if (r < 0)
		return r;
	agent->context = &agent->setup->context;
	if (observer_read_topology(agent->setup->observer, err) < 0 ||
	    enforcer_new(agent->context, &agent->enforcer, err) < 0) {
		setup_close(agent->setup);
		return -err->code;
	}
	make_parts(agent);
	return 0;
}

void agent_close(struct agent *agent)
{
	observer_state(agent->setup->observer)->hooks = (struct observer_hooks){ 0 };
	nri_free(agent->nri);
	node_controls_free(agent->node_controls);
	ledger_free(agent->ledger);
	reports_free(agent->reports);
	evictor_free(agent->evictor);
	publisher_free(agent->publisher);
	predictor_free(agent->predictor);
	suppressor_free(agent->suppressor);
	starvation_clear(&agent->starvation);
	notices_clear(&agent->notices);
	enforcer_free(agent->enforcer);
	setup_close(agent->setup);
}
