#include "agent/enforce/grants.h"

#include <inttypes.h>
#include <stdio.h>

#include "agent/enforce/grant_cpus.h"
#include "config/keys.h"
#include "host/resctrl.h"
#include "policy/burst.h"
#include "policy/desired_qos.h"

static void refuse(struct err *refused, const char *key, const char *why)
{
	if (refused && !refused->code)
		err_set(refused, EINVAL, "Annotation %s is not applied: %s", key, why);
}

/* A pod stays batch work when its label goes. */
static enum qos_class class_of(const struct node_pod *pod)
{
	return pod->batch ? CLASS_BE : qos_class_of(pod->spec);
}

static json_t *wished_object(const struct pod *pod, enum pod_wish wish, struct err *refused)
{
	json_t *object = pod->wishes[wish] ? json_loads(pod->wishes[wish], 0, NULL) : NULL;

	if (pod->wishes[wish] && !json_is_object(object)) {
		refuse(refused, pod_wish_keys[wish], "it is not a JSON object");
		json_decref(TAKE(object));
	}
	return object;
}

static bool read_wish(const json_t *object, enum pod_wish wish, const struct config_key *keys, void *settings,
                      struct err *refused)
{
	struct err err;
	bool read = object && config_read_into(settings, keys, object, &err) == 0;

	if (object && !read)
		refuse(refused, pod_wish_keys[wish], err.text);
	return read;
}

/* A service's protection ends at its request, which it pays for. Batch work may only ask for less than its
 * class has. */
void grant_memory(const struct config *config, bool batch_runs, const struct node_pod *pod,
                  struct grant *grant, struct err *refused)
{
	const struct memory_qos *of_class = &config->qos.resources.of[class_of(pod)].memory;
	bool reconcile = config->gleaner.features[FEATURE_CGROUP_RECONCILE];
	bool enabled = reconcile && of_class->enable,
	     may_wish = enabled || (reconcile && config_trusts_annotations(config));
	json_auto_t *wish = may_wish ? wished_object(pod->spec, WISH_MEMORY_QOS, refused) : NULL;
	struct str policy = str_of(json_string_value(json_object_get(wish, "policy")));
	struct memory_qos given = enabled ? *of_class : (struct memory_qos){ 0 };
	struct memory_qos asked =
		str_is(policy, "none") || str_is(policy, "auto") ? (struct memory_qos){ 0 } : given;

	if (!str_is(policy, "none") &&
	    !read_wish(wish, WISH_MEMORY_QOS, config_memory_qos_keys, &asked, refused))
		asked = given;
	if (pod->batch) {
		asked.min_pct = MIN(asked.min_pct, given.min_pct);
		asked.low_pct = MIN(asked.low_pct, given.low_pct);
		if (given.throttling_pct)
			asked.throttling_pct = MIN(asked.throttling_pct ?: 100, given.throttling_pct);
	}
	grant->memory = asked;
	grant->cache_protected = config->gleaner.protect_page_cache && batch_runs && !pod->batch &&
	                         !enabled && !wish && pod->spec->demand.request[AMOUNT_MEMORY];
	if (grant->cache_protected)
		grant->memory.low_pct = 100;
}

/* The kernel's burst keeps a container's mean within its limit. Going above that needs the node's consent. */
static void grant_burst(const struct config *config, const struct pod *pod, struct grant *grant,
                        struct err *refused)
{
	const struct burst_settings *node = &config->qos.burst;
	struct burst_settings asked = *node;

	if (!config->gleaner.features[FEATURE_CPU_BURST] || pod->raw_qos == KOORD_QOS_LSE ||
	    pod->raw_qos == KOORD_QOS_LSR || grant->unthrottled)
		return;
	json_auto_t *wish = wished_object(pod, WISH_CPU_BURST, refused);
	grant->burst = read_wish(wish, WISH_CPU_BURST, config_burst_keys, &asked, refused)
	                       ? burst_within(asked, node)
	                       : *node;
	if (grant->burst.policy & ~node->policy & BURST_QUOTA && !config_trusts_annotations(config)) {
		refuse(refused, pod_wish_keys[WISH_CPU_BURST],
		       "this node raises no quota; cpuBurstOnly needs no consent");
		grant->burst.policy &= BURST_CPU;
	}
}

static int64_t wished_oom_score(const struct pod *pod, const json_t *by_container, const char *name,
                                struct err *refused)
{
	const json_t *own = json_object_get(by_container, name);
	int64_t score = json_is_integer(own) ? json_integer_value(own) : UNSET;

	if (!own && !pod->wishes[WISH_OOM_SCORE])
		return UNSET;
	if (!own)
		str_to_int(str_of(pod->wishes[WISH_OOM_SCORE]), &score);
	if (score >= -OOM_FIRST && score <= OOM_FIRST)
		return score;
	refuse(refused, pod_wish_keys[own ? WISH_OOM_SCORE_SPEC : WISH_OOM_SCORE],
	       "a score is a whole number from -1000 to 1000");
	return UNSET;
}

/* A lower score than the kubelet's would have the kernel kill another pod instead. */
static void grant_oom_scores(const struct config *config, const struct pod *pod, int64_t node_bytes,
                             struct grant *grant, struct err *refused)
{
	if (!config->gleaner.features[FEATURE_OOM_SCORE_ADJ] ||
	    !(pod->wishes[WISH_OOM_SCORE] || pod->wishes[WISH_OOM_SCORE_SPEC]))
		return;
	json_auto_t *by_container = wished_object(pod, WISH_OOM_SCORE_SPEC, refused);
	grant->oom_scores = xcalloc(pod->containers.len + 1, sizeof(*grant->oom_scores));
	for (size_t i = 0; i < pod->containers.len; i++) {
		const struct container *container = &pod->containers.at[i];
		int64_t least =
			MIN(kubelet_oom_score(pod, container, node_bytes), config->gleaner.min_oom_score);
		int64_t score = wished_oom_score(pod, by_container, container->name, refused);
		char why[96];

		grant->oom_scores[i] = score == UNSET || (score < least && !pod->critical) ? UNSET : score;
		snprintf(why, sizeof(why), "%" PRId64 " is below %" PRId64 "; see minOomScoreAdj", score,
		         least);
		if (grant->oom_scores[i] != score)
			refuse(refused, pod_wish_keys[WISH_OOM_SCORE], why);
	}
}

bool grant_own_cache(const struct config *config, const struct node_pod *pod, struct cache_share *share,
                     struct err *refused)
{
	struct err err;

	if (!config->gleaner.features[FEATURE_RESCTRL] || !pod->spec->wishes[WISH_RESCTRL])
		return false;
	*share = cache_share_of(&config->qos.resources.of[class_of(pod)].resctrl);
	if (cache_share_narrow(share, str_of(pod->spec->wishes[WISH_RESCTRL]), &err) == 0)
		return true;
	refuse(refused, pod_wish_keys[WISH_RESCTRL], err.text);
	return false;
}

static void grant_cache_group(const struct config *config, const struct node_pod *pod, struct grant *grant,
                              struct err *refused)
{
	enum qos_class class = class_of(pod);
	struct cache_share share;

	if (grant_own_cache(config, pod, &share, refused))
		snprintf(grant->cache_group, sizeof(grant->cache_group), RESCTRL_POD_PREFIX "%s", pod->uid);
	else if (config->gleaner.features[FEATURE_RDT_RESCTRL] && class <= CLASS_BE &&
	         config->qos.resources.of[class].resctrl.enable)
		str_copy(grant->cache_group, sizeof(grant->cache_group), str_of(resctrl_class_groups[class]));
}

/* Whatever its labels say, batch work has a cookie, and it is never a service's. */
static uint64_t core_group_of(const struct config *config, const struct node_pod *pod)
{
	enum qos_class class = class_of(pod);
	const struct cpu_qos *qos = &config->qos.resources.of[class].cpu;
	struct str policy = str_of(pod->spec->wishes[WISH_CORE_SCHED_POLICY]);

	if (!config->gleaner.features[FEATURE_CORE_SCHED] ||
	    config->qos.resources.cpu_policy != CPU_POLICY_CORE_SCHED || !qos->enable ||
	    class == CLASS_SYSTEM || (str_is(policy, "none") && !pod->batch))
		return 0;
	uint64_t name = str_hash(
		str_of(str_is(policy, "exclusive") ? pod->uid : pod->spec->wishes[WISH_CORE_SCHED_GROUP]));
	return name << 3 | (uint64_t)pod->batch << 2 | (uint64_t)qos->core_expeller << 1 | 1;
}

struct grant grant_for(const struct context *context, const struct grant_basis *basis,
                       const struct node_pod *pod, struct err *refused)
{
	const struct config *config = context->config;
	const struct kernel_features *kernel = &context->view->kernel;
	struct grant grant = { config->has_nodeslo, .node_memory_bytes = basis->node_memory_bytes };
	struct err err;

	if (kernel->memory_protection)
		grant_memory(config, basis->batch_runs, pod, &grant, refused);
	if (grant_cpus(context, basis->pools_known ? &basis->pools : NULL, pod, &grant, &err) < 0)
		refuse(refused, RESOURCE_STATUS_KEY, err.text);
	if (basis->has_resctrl)
		grant_cache_group(config, pod, &grant, refused);
	if (kernel->core_scheduling)
		grant.core_group = core_group_of(config, pod);
	if (pod->batch)
		return grant;
	grant_burst(config, pod->spec, &grant, refused);
	grant_oom_scores(config, pod->spec, basis->node_memory_bytes, &grant, refused);
	if (config->gleaner.features[FEATURE_CPU_NORMALIZATION] && !scheduled_cpus(context, pod) &&
	    (pod->spec->raw_qos == KOORD_QOS_LS || pod->spec->raw_qos == KOORD_QOS_NONE))
		grant.normalization = basis->normalization;
	return grant;
}

struct grant grant_nothing(const struct node_view *view, const struct node_pod *pod)
{
	struct cpuset cpus = kubelet_cpus_for(view, pod);

	return (struct grant){ .cpus = cpuset_format(&cpus) };
}

static uint64_t digest_of(const void *bytes, size_t size, uint64_t so_far)
{
	return so_far * 31 + str_hash((struct str){ bytes, size });
}

bool grant_basis_update(struct grant_basis *basis, const struct context *context, const char *resctrl)
{
	const struct node_view *view = context->view;
	const struct config *config = context->config;
	uint64_t before = basis->digest;

	if (!context_has_settings(context) || !view->node || !view->pods_live)
		return false;
	AUTO_FD int dir = resctrl_is_asked_for(config) ? resctrl_open(resctrl, NULL) : -1;
	basis->known = true;
	basis->has_resctrl = dir >= 0;
	basis->batch_runs = view->kernel.memory_protection && pods_run_batch(&view->pods);
	basis->normalization = view->node->cpu_normalization;
	basis->node_memory_bytes = view->node->allocatable[AMOUNT_MEMORY];
	basis->pools_known = config_trusts_annotations(config) &&
	                     (view->kubelet_cpus.known || kubelet_is_ignored(context)) &&
	                     cpu_pools_find(context, &basis->pools);
	/* Padding can at worst announce a change that is none. */
	basis->digest = view->kubelet_cpus.generation + view->topology_generation +
	                str_hash(str_of(view->node->system_cpus));
	basis->digest = digest_of(config, sizeof(*config), digest_of(basis, sizeof(*basis), 0));
	return basis->digest != before;
}

bool resctrl_is_asked_for(const struct config *config)
{
	const struct class_qos *of = config->qos.resources.of;

	return config->gleaner.features[FEATURE_RESCTRL] ||
	       (config->gleaner.features[FEATURE_RDT_RESCTRL] &&
	        (of[CLASS_LSR].resctrl.enable || of[CLASS_LS].resctrl.enable || of[CLASS_BE].resctrl.enable));
}
