#include "savings/live.h"

#include <event2/event.h>
#include <inttypes.h>

#include "base/buf.h"
#include "base/clock.h"
#include "kube/client.h"
#include "kube/informer.h"
#include "savings/scrape.h"

#define AGENT_LABELS "app.kubernetes.io/name=gleaner,app.kubernetes.io/component=agent"

enum {
	DEFAULT_PORT = 9316,
	IN_FLIGHT_MAX = 32,
	NAMED_NODES_MAX = 5,
};

struct live_agent {
	struct reading *reading;
	char *node, *path;
	scraped_values before;
	char *trouble; /* why it has not been counted, or NULL */
};

struct reading {
	struct kube_client *client;
	const struct live_options *options;
	struct sheet *sheet;
	VEC(struct live_agent) agents;
	int in_flight;
	bool second;
};

static int64_t port_of(struct jv pod)
{
	struct jv container, port;

	JV_EACH (container, jv_path(pod, "spec.containers"))
		JV_EACH (port, jv_get(container, "ports"))
			if (str_is(jv_str(jv_get(port, "name")), "http"))
				return jv_int(jv_get(port, "containerPort"), DEFAULT_PORT);
	return DEFAULT_PORT;
}

static void on_pod(void *ctx, enum kube_event event, struct jv pod)
{
	struct reading *reading = ctx;
	AUTO_BUF struct buf path = BUF(SIZE_MAX / 2);
	struct str node = jv_str(jv_path(pod, "spec.nodeName"));

	(void)event;
	if (!node.len)
		return;
	buf_puts(&path, "/api/v1/namespaces/");
	kube_escape(&path, jv_cstr(jv_path(pod, "metadata.namespace")));
	buf_puts(&path, "/pods/");
	kube_escape(&path, jv_cstr(jv_path(pod, "metadata.name")));
	buf_printf(&path, ":%" PRId64 "/proxy/internal-metrics", port_of(pod));
	*VEC_PUSH(&reading->agents) =
		(struct live_agent){ reading, str_dup(node), xstrdup(buf_cstr(&path)),
		                     .trouble = str_is(jv_str(jv_path(pod, "status.phase")), "Running")
		                                        ? NULL
		                                        : xstrdup("its agent is not running") };
}

static void forget_agents(void *ctx)
{
	struct reading *reading = ctx;

	VEC_EACH (agent, &reading->agents) {
		free(agent->node);
		free(agent->path);
		free(agent->before.at);
		free(agent->trouble);
	}
	free(TAKE(reading->agents.at));
	reading->agents.len = reading->agents.cap = 0;
}

static int list_agents(struct reading *reading, struct err *err)
{
	AUTO_BUF struct buf path = BUF(SIZE_MAX / 2);
	struct kube_informer_status status;

	buf_puts(&path, reading->options->namespace ? "/api/v1/namespaces/" : "/api/v1");
	kube_escape(&path, reading->options->namespace ?: "");
	buf_puts(&path, "/pods");
	const struct kube_informer_options options = { .path = buf_cstr(&path),
		                                       .label_selector = AGENT_LABELS,
		                                       .list_only = true,
		                                       .silence_ms = reading->options->timeout_ns / NS_PER_MS,
		                                       .on_list_begin = forget_agents,
		                                       .on_object = on_pod,
		                                       .ctx = reading };
	struct kube_informer *informer = kube_informer_start(reading->client, &options);
	while (status = kube_informer_status(informer), !status.listed && !status.errors)
		event_base_loop(kube_client_base(reading->client), EVLOOP_ONCE);
	int r = status.listed ? 0
	                      : err_set(err, EREMOTEIO, "find the agents in %s: %s",
	                                kube_client_server(reading->client), status.last_error);
	kube_informer_free(informer);
	return r;
}

static void on_page(void *ctx, const struct kube_response *response)
{
	struct live_agent *agent = ctx;
	struct reading *reading = agent->reading;
	struct str page = { response->body, response->body_len };

	reading->in_flight--;
	if (response->error)
		agent->trouble = xstrdup(response->message);
	else if (!reading->second)
		scrape_remember(page, &agent->before);
	else if (!scrape_add_rates(page, &agent->before, reading->options->pool_label, reading->sheet))
		agent->trouble = xstrdup("its agent counts nothing: it is not ready, or of an older version");
}

static void read_all(struct reading *reading)
{
	for (size_t next = 0; next < reading->agents.len || reading->in_flight;) {
		if (next == reading->agents.len || reading->in_flight == IN_FLIGHT_MAX) {
			event_base_loop(kube_client_base(reading->client), EVLOOP_ONCE);
			continue;
		}
		struct live_agent *agent = &reading->agents.at[next++];
		if (agent->trouble)
			continue;
		reading->in_flight++;
		kube_send(reading->client, &(struct kube_request){
						   .path = agent->path,
						   .accept = "*/*",
						   .timeout_ms = reading->options->timeout_ns / NS_PER_MS,
						   .retries = 2,
						   .on_done = on_page,
						   .ctx = agent,
					   });
	}
}

/* Within a node, the agent that counted comes first. */
static int by_node(const void *left, const void *right)
{
	const struct live_agent *a = left, *b = right;

	return strcmp(a->node, b->node) ?: COMPARE(a->trouble != NULL, b->trouble != NULL);
}

/* A node's second agent counts nothing, which is no fault. */
static int judge(struct reading *reading, struct err *err)
{
	const struct live_agent *agents = reading->agents.at;
	size_t nodes = 0, unknown = 0;

	sort_array(reading->agents.at, reading->agents.len, sizeof(*agents), by_node);
	for (size_t i = 0; i < reading->agents.len; i++) {
		if (i > 0 && strcmp(agents[i].node, agents[i - 1].node) == 0)
			continue;
		nodes++;
		if (agents[i].trouble && ++unknown <= NAMED_NODES_MAX)
			sheet_warn(reading->sheet, "node %s is left out: %s", agents[i].node,
			           agents[i].trouble);
	}
	if (!nodes)
		return err_set(err, ENODATA, "%s has no pod with the labels " AGENT_LABELS "%s",
		               kube_client_server(reading->client),
		               reading->options->namespace ? " in that namespace"
		                                           : ": is Gleaner installed?");
	if (unknown == nodes)
		return err_set(err, ENODATA, "no agent could be read; on node %s: %s", agents[0].node,
		               agents[0].trouble);
	if (unknown > NAMED_NODES_MAX)
		sheet_warn(reading->sheet, "%zu more nodes are left out", unknown - NAMED_NODES_MAX);
	reading->sheet->incomplete = unknown > 0;
	reading->sheet->coverage = (double)(nodes - unknown) / (double)nodes;
	return 0;
}

int live_read(struct kube_client *client, const struct live_options *options, struct sheet *sheet,
              struct err *err)
{
	struct reading reading = { client, options, sheet };
	int r = list_agents(&reading, err);

	sheet->live = true;
	sheet->seconds = 1;
	sheet->start_unix_s = clock_wall_ns() / NS_PER_S;
	if (r == 0 && reading.agents.len) {
		read_all(&reading);
		event_base_loopexit(kube_client_base(client), DELAY(options->interval_ns));
		event_base_loop(kube_client_base(client), EVLOOP_NO_EXIT_ON_EMPTY);
		reading.second = true;
		read_all(&reading);
	}
	sheet->end_unix_s = clock_wall_ns() / NS_PER_S;
	if (r == 0)
		r = judge(&reading, err);
	forget_agents(&reading);
	return r;
}
