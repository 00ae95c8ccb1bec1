#include "agent/enforce/notices.h"

#include "base/clock.h"

/*
 * The API server refuses a second Event of the same name, so a restarted agent repeats nothing. It forgets an
 * Event after an hour by default, so older news is not told.
 */
#define FRESH_S (INT64_C(30) * 60)

typedef VEC(uint64_t) hash_list;

struct told {
	char uid[POD_UID_SIZE];
	bool of_units;
	hash_list kills; /* of the container IDs of those that the pod's status shows */
};

static bool is_fresh(int64_t unix_s)
{
	return !unix_s || clock_wall_ns() / NS_PER_S - unix_s < FRESH_S;
}

static void warn(const struct context *context, const struct node_pod *pod, struct pod_event event)
{
	char label[POD_LABEL_SIZE];

	event.warning = true;
	journal_add(context->journal, LEVEL_WARN, "limits", "%s: %s", pod_label(pod, label), event.message);
	events_post(context->events, pod->spec, &event);
}

static char *limit_text(const char *whose, int64_t ours, int64_t kubelets)
{
	return xasprintf("%s %s limit of %s", whose, ours < kubelets ? BATCH_MEMORY_NAME : "memory",
	                 AMOUNT_TEXT(AMOUNT_MEMORY, MIN(ours, kubelets)));
}

/* The container's own limit, or else its pod's. NULL if neither has one. */
static char *memory_limit_text(const struct config *config, const struct pod *pod,
                               const struct container *container)
{
	const struct demand *demands[] = { &container->demand, &pod->demand };

	for (size_t i = 0; i < ARRAY_LEN(demands); i++) {
		int64_t kubelets = demands[i]->limit[AMOUNT_MEMORY];
		int64_t ours = config->gleaner.features[FEATURE_BATCH_RESOURCE]
		                       ? demands[i]->batch_limit[AMOUNT_MEMORY]
		                       : NO_LIMIT;

		if (MIN(ours, kubelets) != NO_LIMIT)
			return limit_text(i ? "its pod's" : "its", ours, kubelets);
	}
	return NULL;
}

/* The runtime reports an OOM kill without saying whose memory ran out. */
static void tell_of_kill(const struct context *context, const struct node_pod *pod,
                         const struct container *container, const struct oom_kill *kill)
{
	AUTO_FREE char *limit = memory_limit_text(context->config, pod->spec, container);
	const char *kind = container->init ? "Init container" : "Container";
	AUTO_FREE char *message = limit ? xasprintf("%s %s was OOM-killed: it reached %s, unless the node "
	                                            "itself ran out of memory",
	                                            kind, container->name, limit)
	                                : xasprintf("%s %s was OOM-killed: it has no memory limit, and the "
	                                            "node had no more for it",
	                                            kind, container->name);

	warn(context, pod, (struct pod_event){ "BatchOOMKilled", .message = message, .once_for = kill->id });
}

static bool contains(const hash_list *hashes, uint64_t hash)
{
	VEC_EACH (each, hashes)
		if (*each == hash)
			return true;
	return false;
}

static void tell_of_kills(const struct context *context, const struct node_pod *pod, struct told *told)
{
	hash_list shown = { 0 };

	VEC_EACH (kill, &pod->spec->oom_kills) {
		uint64_t hash = str_hash(str_of(kill->id));

		if (!contains(&told->kills, hash) && !contains(&shown, hash) && is_fresh(kill->unix_s))
			tell_of_kill(context, pod, &pod->spec->containers.at[kill->container], kill);
		*VEC_PUSH(&shown) = hash;
	}
	free(told->kills.at);
	told->kills = shown;
}

static void told_free(struct told *told)
{
	if (told)
		free(told->kills.at);
	free(told);
}

void notices_pod_changed(struct notices *notices, const struct node_pod *pod)
{
	const struct pod *spec = pod->spec;

	if (!spec)
		told_free(map_remove(&notices->by_uid, str_of(pod->uid)));
	if (!spec || !pod->batch || !notices->acting || (!spec->unit_slip && !spec->oom_kills.len))
		return;
	struct told *told = map_get(&notices->by_uid, str_of(pod->uid));
	if (!told) {
		told = xcalloc(1, sizeof(*told));
		memcpy(told->uid, pod->uid, sizeof(told->uid));
		map_put(&notices->by_uid, str_of(told->uid), told);
	}
	if (spec->unit_slip && !told->of_units && is_fresh(spec->started_unix_s))
		warn(notices->context, pod,
		     (struct pod_event){ "BatchRequestTiny", .message = spec->unit_slip,
		                         .once_for = "units" });
	told->of_units = true;
	tell_of_kills(notices->context, pod, told);
}

void notices_tick(struct notices *notices)
{
	bool was_acting = notices->acting;
	const struct node_pod *pod;

	notices->acting = notices->context->writer->acting;
	if (notices->acting && !was_acting)
		MAP_EACH (pod, &notices->context->view->pods.by_uid)
			notices_pod_changed(notices, pod);
}

void notices_clear(struct notices *notices)
{
	struct told *told;

	MAP_EACH (told, &notices->by_uid)
		told_free(told);
	map_free(&notices->by_uid);
}
