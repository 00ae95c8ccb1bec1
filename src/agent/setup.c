#include "agent/setup.h"

#include <event2/event.h>
#include <sys/resource.h>

#include "base/worker.h"
#include "kube/client.h"

enum {
	DESCRIPTORS_WANTED = 65536
};

/* A few descriptors stay open for each pod. */
static void allow_descriptors(void)
{
	struct rlimit limit;

	if (getrlimit(RLIMIT_NOFILE, &limit) == 0 && limit.rlim_cur < DESCRIPTORS_WANTED) {
		limit.rlim_cur = MIN(limit.rlim_max, DESCRIPTORS_WANTED);
		setrlimit(RLIMIT_NOFILE, &limit);
	}
}

static int open_all(struct setup *setup, const struct agent_options *options, struct err *err)
{
	if (agent_options_check(options, err) < 0)
		return -err->code;
	setup->config_store = config_store_new(options->config_path, &options->config);
	setup->base = event_base_new();
	if (!setup->base)
		return err_sys(err, "start the event loop");
	if (kube_client_open(setup->base, options->kubeconfig, &setup->client, err) < 0 ||
	    observer_new(options, setup->base, &setup->journal, &setup->observer, err) < 0)
		return -err->code;

	struct node_view *view = &observer_state(setup->observer)->view;
	setup->writer = writer_new(options->dry_run, &view->cgroupfs, setup->client);
	setup->context = (struct context){
		.options = options,
		.config = config_current(setup->config_store),
		.view = view,
		.writer = &setup->writer,
		.base = setup->base,
		.client = setup->client,
		.worker = worker_new(setup->base),
		.journal = &setup->journal,
		.events = events_new(setup->client, options->node_name),
	};
	return 0;
}

int setup_open(const struct agent_options *options, struct setup **out, struct err *err)
{
	struct setup *setup = xcalloc(1, sizeof(*setup));

	setup->writer.lock = -1;
	allow_descriptors();
	int r = open_all(setup, options, err);
	if (r < 0) {
		setup_close(setup);
		return r;
	}
	*out = setup;
	return 0;
}

void setup_close(struct setup *setup)
{
	worker_free(setup->context.worker);
	events_free(setup->context.events);
	observer_free(setup->observer);
	writer_close(&setup->writer);
	if (setup->client)
		kube_client_free(setup->client);
	if (setup->config_store)
		config_store_free(setup->config_store);
	if (setup->base)
		event_base_free(setup->base);
	free(setup);
}
