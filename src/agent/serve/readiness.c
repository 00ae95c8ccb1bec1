#include "agent/serve/readiness.h"

#include "base/json_text.h"

static void add_missing(json_t *missing, const char *what, const char *why)
{
	AUTO_FREE char *line = xasprintf("%s: %s", what, why);

	json_array_append_new(missing, json_text(line));
}

static void add_missing_watches(const struct parts *parts, json_t *missing)
{
	for (int kind = 0; kind < WATCHED_KINDS; kind++) {
		struct kube_informer_status status = observer_watch_status(parts->observer, kind);

		if (status.sync != KUBE_SYNC_LIVE)
			add_missing(missing,
			            kind == WATCHED_NODE ? "the Node from the API server"
			                                 : "pods from the API server",
			            status.last_error[0] ? status.last_error : "no answer yet");
	}
	if (parts->view->node_live && !parts->view->node)
		add_missing(missing, parts->context->options->node_name, "there is no such Node");
}

static const char *missing_offer(const struct parts *parts)
{
	if (!parts->view->node || !parts->view->node_live || !parts->view->pods_live)
		return NULL; /* already named */
	if (!parts->view->nodeslo_known)
		return parts->offer->withheld;
	if (parts->offer->withheld || !parts->context->config->colocation.enable)
		return NULL; /* by decision */
	if (parts->view->node->reservation_unknown)
		return parts->view->node->problem;
	for (int i = 0; i < AMOUNTS; i++)
		if (!parts->offer->of[i].known || parts->offer->of[i].published == UNSET)
			return publisher_error(parts->publisher) ?: "not published yet";
	return NULL;
}

json_t *parts_missing(const struct parts *parts)
{
	const struct err *cgroups = observer_cgroups_trouble(parts->observer);
	const char *offer = missing_offer(parts);
	json_t *missing = json_array();

	/* A pool that is unknown for want of the Node is named with the watches. */
	if (parts->context->config->unknown && config_store_file_error(parts->config_store))
		add_missing(missing, "config", config_store_file_error(parts->config_store));
	if (cgroups)
		add_missing(missing, "cgroups", cgroups->text);
	else if (writer_stands_by(parts->context->writer))
		add_missing(missing, "lock", "another agent holds this node");
	else if (parts->view->sample.system[AMOUNT_CPU] == UNSET ||
	         parts->view->sample.system[AMOUNT_MEMORY] == UNSET)
		add_missing(missing, "samples", "the node's usage is not known");
	add_missing_watches(parts, missing);
	if (offer)
		add_missing(missing, "offer", offer);
	return missing;
}
