#include "agent/predict/history.h"

#include <ctype.h>

#define STALE_AFTER_S 86400

const char *const node_part_names[NODE_PARTS] = {
	[KOORD_CLASS_NONE] = "__node-__",
	[KOORD_CLASS_PROD] = "__node-koord-prod__",
	[KOORD_CLASS_MID] = "__node-koord-mid__",
	[KOORD_CLASS_BATCH] = "__node-koord-batch__",
	[KOORD_CLASS_FREE] = "__node-koord-free__",
	[PART_SYSTEM] = "__node-sys__",
	[PART_NODE] = "__node__",
	[PART_NOT_BATCH] = "__node-not-batch__",
};

struct history *history_new(void)
{
	struct history *history = xcalloc(1, sizeof(*history));

	history->most_offer_bytes = NO_LIMIT;
	return history;
}

static void pod_history_free(struct pod_history *pod)
{
	usage_model_clear(&pod->model);
	free(pod);
}

void history_free(struct history *history)
{
	struct pod_history *pod;

	if (!history)
		return;
	for (int part = 0; part < NODE_PARTS; part++)
		usage_model_clear(&history->parts[part]);
	MAP_EACH (pod, &history->pods)
		pod_history_free(pod);
	map_free(&history->pods);
	free(history);
}

static bool is_uid(struct str text)
{
	for (size_t i = 0; i < text.len; i++)
		if (!isalnum((unsigned char)text.at[i]) && text.at[i] != '-')
			return false;
	return text.len > 0 && text.len < POD_UID_SIZE;
}

struct pod_history *history_pod(struct history *history, struct str uid)
{
	struct pod_history *pod = map_get(&history->pods, uid);

	if (pod || !is_uid(uid) || history->pods.len >= HISTORY_MAX_PODS)
		return pod;
	pod = xcalloc(1, sizeof(*pod));
	str_copy(pod->uid, sizeof(pod->uid), uid);
	map_put(&history->pods, str_of(pod->uid), pod);
	return pod;
}

void history_forget_pod(struct history *history, const char *uid)
{
	pod_history_free(map_remove(&history->pods, str_of(uid)));
}

struct usage_model *history_model(struct history *history, struct str name)
{
	for (int part = 0; part < NODE_PARTS; part++)
		if (str_is(name, node_part_names[part]))
			return &history->parts[part];
	struct pod_history *pod = history_pod(history, name);
	return pod ? &pod->model : NULL;
}

void history_resume_model(struct usage_model *model, int64_t saved_s, int64_t unix_s)
{
	if (saved_s < unix_s - STALE_AFTER_S || saved_s > unix_s + STALE_AFTER_S)
		model->watched_s = 0;
}
