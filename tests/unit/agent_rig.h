/*
 * The whole agent on the fake node, one pass at a time. The test plays the API server's watches, and the
 * agent's requests succeed without being sent.
 */
#pragma once

#include <event2/event.h>

#include "agent/observe/pod_table.h"
#include "agent/serve/status.h"
#include "agent/wiring.h"
#include "base/worker.h"
#include "fake_pod.h"
#include "kube/client.h"

static struct {
	struct agent_options options;
	struct agent agent;
	struct observation *seen; /* NULL until it is started */
	struct fake_pod pods[64];
	size_t n_pods;
	int64_t system_mcpu, busy_ns, pods_ns;
	char *paths[6];
} rig;

static int set_up(bool v2)
{
	static const char *const names[] = { "kubeconfig", "config", "kubelet", "cgroup", "sys", "proc" };

	setenv("GLEANER_NO_BPF", "1", 1);
	fake_node_make(v2);
	memset(&rig, 0, sizeof(rig));
	for (size_t i = 0; i < ARRAY_LEN(names); i++)
		rig.paths[i] = xasprintf("%s/%s", fake.dir, names[i]);
	rig.options = (struct agent_options){
		rig.paths[0], "node",       rig.paths[1], NULL,         "/",
		rig.paths[2], rig.paths[3], rig.paths[4], rig.paths[5], .config = config_defaults()
	};
	/* These would read from the API server, or look for this machine's GPUs. */
	rig.options.config.gleaner.features[FEATURE_NODE_TOPOLOGY_REPORT] = false;
	rig.options.config.gleaner.features[FEATURE_NODE_METRIC_REPORT] = false;
	rig.options.config.gleaner.features[FEATURE_ACCELERATORS] = false;
	rig.options.config.gleaner.isolation = ISOLATION_NONE;
	/* Its credential plugin fails, so no request ever leaves. */
	put_host("kubeconfig", "{current-context: c, contexts: [{name: c, context: {cluster: c, user: u}}],"
	                       " clusters: [{name: c, cluster: {server: 'https://api.invalid'}}],"
	                       " users: [{name: u, user: {exec: {apiVersion: client.authentication.k8s.io/v1,"
	                       " command: /bin/false, interactiveMode: Never}}}]}");
	return 0;
}

static inline int set_up_v1(void **state)
{
	return set_up(false);
}

static inline int set_up_v2(void **state)
{
	return set_up(true);
}

static inline void stop_agent(void)
{
	if (TAKE(rig.seen))
		agent_close(&rig.agent);
}

static int tear_down(void **state)
{
	stop_agent();
	for (size_t i = 0; i < ARRAY_LEN(rig.paths); i++)
		free(rig.paths[i]);
	fake_node_remove();
	return 0;
}

/* Lets a tenth of a second pass. */
static inline void settle(void)
{
	for (int turn = 0; turn < 10; turn++) {
		fake.now_ns += 10 * NS_PER_MS;
		event_base_loop(rig.agent.setup->base, EVLOOP_ONCE | EVLOOP_NONBLOCK);
		worker_finish(rig.agent.context->worker);
	}
}

static inline void advance_counters(void)
{
	rig.busy_ns += rig.system_mcpu * NS_PER_MS;
	for (struct fake_pod *pod = rig.pods; pod < rig.pods + rig.n_pods; pod++) {
		if (!pod->mcpu)
			continue;
		pod->cpu_ns += pod->mcpu * NS_PER_MS;
		rig.busy_ns += pod->mcpu * NS_PER_MS;
		rig.pods_ns += strstr(pod->container, pod->cgroup) ? pod->mcpu * NS_PER_MS : 0;
		set_cpu_counter(strstr(pod->container, pod->cgroup) ? pod->cgroup : pod->container,
		                pod->cpu_ns);
	}
	set_busy_counter(rig.busy_ns);
	set_cpu_counter(KUBEPODS, rig.pods_ns);
}

static inline void pass_seconds(int seconds)
{
	for (int i = 0; i < seconds; i++) {
		fake.now_ns += NS_PER_S - fake.now_ns % NS_PER_S;
		advance_counters();
		agent_tick(&rig.agent);
		settle();
	}
}

/* `capacity` and `allocatable` are members of a JSON object. */
static inline void set_node(const char *capacity, const char *allocatable)
{
	AUTO_JV_PARSER struct jv_parser *parser = jv_parser_new();
	AUTO_FREE char *text =
		xasprintf("{'metadata': {'uid': 'n'}, 'status': {'capacity': {%s}, 'allocatable': {%s}}}",
	                  capacity, allocatable);
	AUTO_FREE char *json = requoted(text);
	struct jv object;
	struct err err;

	node_free(rig.seen->view.node);
	assert_int_equal(jv_parse(parser, str_of(json), &object, &err), 0);
	assert_int_equal(node_parse(object, &rig.seen->view.node, &err), 0);
}

static inline void start_agent(const char *config)
{
	struct err err;

	put_host("config", config);
	fake.now_ns += NS_PER_S - fake.now_ns % NS_PER_S;
	if (agent_open(&rig.agent, &rig.options, &err) < 0)
		fail_msg("%s", err.text);
	rig.seen = observer_state(rig.agent.setup->observer);
	/* The first pass claims the node, and has nothing to send yet. */
	agent_tick(&rig.agent);
	kube_client_set_read_only(rig.agent.setup->client, true);
	set_node("'cpu': '4', 'memory': '1000Mi'", "'cpu': '4', 'memory': '1000Mi'");
	rig.seen->view.node_live = rig.seen->view.pods_live = rig.seen->view.nodeslo_known = true;
	for (struct fake_pod *pod = rig.pods; pod < rig.pods + rig.n_pods; pod++)
		pods_set_spec(rig.seen, pod->uid, fake_pod_spec(pod));
	agent_tick(&rig.agent);
	settle();
}

static inline struct fake_pod *add_pod_at(struct fake_pod description, const char *outside)
{
	struct fake_pod *pod = &rig.pods[rig.n_pods++];

	*pod = description;
	fake_pod_make(pod, outside);
	if (rig.seen) {
		pods_set_spec(rig.seen, pod->uid, fake_pod_spec(pod));
		settle();
	}
	return pod;
}

#define add_batch_pod(...)                                                                                   \
	add_pod_at((struct fake_pod){ .labelled_batch = true, .qos = QOS_BEST_EFFORT, __VA_ARGS__ }, NULL)
#define add_service(...) add_pod_at((struct fake_pod){ .qos = QOS_BURSTABLE, __VA_ARGS__ }, NULL)

static inline void remove_pod(struct fake_pod *pod)
{
	pod->mcpu = 0;
	remove_cgroup(pod->cgroup);
	pods_set_spec(rig.seen, pod->uid, NULL);
	settle();
}

/* How many of the latest decisions hold both texts. */
static inline int times_said(const char *text, const char *other_text)
{
	const struct decision *decision;
	int count = 0;

	for (size_t age = 0; (decision = journal_at(rig.agent.context->journal, age)); age++)
		count += strstr(decision->text, text) && strstr(decision->text, other_text);
	return count;
}

static inline bool was_evicted(const struct fake_pod *pod)
{
	return times_said("would remove", pod->uid);
}

static inline const struct offer_view *offer(void)
{
	return rig.agent.parts.offer;
}

static inline struct pod_enforcement enforcement_of(const struct fake_pod *pod)
{
	return enforcer_pod(rig.agent.enforcer, pods_find(&rig.seen->view.pods, pod->uid));
}
