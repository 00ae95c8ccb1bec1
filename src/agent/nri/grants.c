#include "agent/nri/grants.h"

#include "policy/device_grant.h"

const struct device_grant *grants_find(const struct device_grants *grants, const char *uid)
{
	VEC_EACH (grant, &grants->all)
		if (strcmp(grant->uid, uid) == 0)
			return grant;
	return NULL;
}

int64_t grants_count(const struct device_grants *grants, bool granted)
{
	int64_t count = 0;

	VEC_EACH (grant, &grants->all)
		count += grant->granted == granted;
	return count;
}

void grants_clear(struct device_grants *grants)
{
	VEC_EACH (grant, &grants->all)
		device_allocation_clear(&grant->allocation);
	free(grants->all.at);
	*grants = (struct device_grants){ grants->context, grants->only_lists };
}

void grants_tell_of_refusal(const struct context *context, const struct node_pod *pod, const char *why)
{
	AUTO_FREE char *message =
		xasprintf("Devices of %s not given: %s", pod_wish_keys[WISH_DEVICE_ALLOCATED], why);
	char label[POD_LABEL_SIZE];

	str_defuse(message);
	journal_add(context->journal, LEVEL_WARN, "devices", "%s: %s", pod_label(pod, label), message);
	events_post(context->events, pod->spec,
	            &(struct pod_event){ "DevicesRefused", .warning = true, .message = message,
	                                 .once_for = message });
}

static void drop_gone(struct device_grants *grants)
{
	size_t kept = 0;

	VEC_EACH (grant, &grants->all) {
		const struct node_pod *pod = pods_find(&grants->context->view->pods, grant->uid);

		if (pod && pod_is_live(pod))
			grants->all.at[kept++] = *grant;
		else
			device_allocation_clear(&grant->allocation);
	}
	grants->all.len = kept;
}

static void add(struct device_grants *grants, const struct node_pod *pod)
{
	struct device_grant *grant = VEC_PUSH(&grants->all);
	struct err err;

	memcpy(grant->uid, pod->uid, sizeof(grant->uid));
	grant->demand = pod->spec->devices;
	grant->started_unix_s = pod->spec->started_unix_s ?: INT64_MAX;
	grant->seen_ns = pod->seen_ns;
	grant->malformed = device_allocation_parse(str_of(pod->spec->wishes[WISH_DEVICE_ALLOCATED]),
	                                           &grant->allocation, &err) < 0;
	if (grant->malformed && !grants->only_lists)
		grants_tell_of_refusal(grants->context, pod, err.text);
	for (enum device_type type = 0; type < DEVICE_TYPES; type++)
		if (!grants->types[type])
			grant->allocation.counts[type] = 0;
}

static int by_seniority(const void *a, const void *b)
{
	const struct device_grant *one = a, *other = b;

	return COMPARE(one->started_unix_s, other->started_unix_s) ?: COMPARE(one->seen_ns, other->seen_ns);
}

/* A grant stands for the pod's life. A refusal is looked at again, since the card's holder may have gone. */
static void decide(struct device_grants *grants)
{
	const struct context *context = grants->context;
	VEC(const struct device_allocation *) held = { 0 };
	char label[POD_LABEL_SIZE];
	struct err err;

	sort_array(grants->all.at, grants->all.len, sizeof(*grants->all.at), by_seniority);
	VEC_EACH (grant, &grants->all)
		if (grant->granted)
			*VEC_PUSH(&held) = &grant->allocation;
	VEC_EACH (grant, &grants->all) {
		const struct node_pod *pod = pods_find(&context->view->pods, grant->uid);

		if (grant->granted || grant->malformed)
			continue;
		grant->granted =
			device_grant_check(&grant->allocation, &grant->demand, held.at, held.len, &err) == 0;
		if (grant->granted)
			*VEC_PUSH(&held) = &grant->allocation;
		if (grants->only_lists)
			continue;
		if (grant->granted) {
			journal_add(context->journal, LEVEL_INFO, "devices",
			            "%s %s its GPUs (%zu) and RDMA cards (%zu)",
			            writer_says(context->writer, "granting", "would grant"),
			            pod_label(pod, label), grant->allocation.counts[DEVICE_GPU],
			            grant->allocation.counts[DEVICE_RDMA]);
		} else if (!grant->told) {
			grant->told = true;
			grants_tell_of_refusal(context, pod, err.text);
		}
	}
	free((void *)held.at);
}

void grants_review(struct device_grants *grants)
{
	const struct context *context = grants->context;
	const bool *features = context->config->gleaner.features;
	bool trusted = config_trusts_annotations(context->config) && !writer_stands_by(context->writer);
	const bool types[DEVICE_TYPES] = {
		[DEVICE_GPU] = trusted && (grants->only_lists || features[FEATURE_GPU_ENV_INJECT]),
		[DEVICE_RDMA] = trusted && (grants->only_lists || features[FEATURE_RDMA_DEVICE_INJECT])
	};
	const struct pods *pods = &context->view->pods;
	const struct node_pod *pod;

	if (memcmp(types, grants->types, sizeof(types)) != 0) {
		grants_clear(grants);
		memcpy(grants->types, types, sizeof(types));
	}
	/* Until the first list of pods is whole, a card's holder may be missing. */
	bool listed = grants->generation || context->view->pods_live;
	if (!(types[DEVICE_GPU] || types[DEVICE_RDMA]) || !listed || grants->generation == pods->generation)
		return;
	grants->generation = pods->generation;
	drop_gone(grants);
	MAP_EACH (pod, &pods->by_uid)
		if (pod_is_live(pod) && pod->spec->wishes[WISH_DEVICE_ALLOCATED] &&
		    !grants_find(grants, pod->uid))
			add(grants, pod);
	decide(grants);
}
