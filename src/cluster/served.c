#include "cluster/served.h"

#include <event2/event.h>

#include "base/clock.h"
#include "base/mem.h"
#include "kube/client.h"

static size_t version_count(const struct cluster_kind_info *info)
{
	size_t count = 1;

	while (count <= ARRAY_LEN(info->older_versions) && info->older_versions[count - 1])
		count++;
	return count;
}

static char *path_of(const struct cluster_kind_info *info, size_t version)
{
	const char *slash = strchr(info->api_version, '/');

	if (!slash || !version)
		return xasprintf("/api%s/%s/%s", slash ? "s" : "", info->api_version, info->plural);
	return xasprintf("/apis/%.*s/%s/%s", (int)(slash - info->api_version), info->api_version,
	                 info->older_versions[version - 1], info->plural);
}

static void start_informer(struct served *served)
{
	AUTO_FREE char *path = path_of(served->info, served->version);
	struct kube_informer_options options = served->options;

	options.path = path;
	served->informer = kube_informer_start(served->client, &options);
}

static void on_timer(evutil_socket_t fd, short what, void *ctx)
{
	struct served *served = ctx;
	bool absent = kube_informer_status(served->informer).sync == KUBE_SYNC_ABSENT;

	(void)fd, (void)what;
	if (!absent && !served->restarting)
		return;
	served->restarting = false;
	served->version = (served->version + absent) % version_count(served->info);
	kube_informer_free(served->informer);
	start_informer(served);
}

/* Goes round the versions: at once the first time, and then at leisure, as a CRD may be installed later. */
void served_note(struct served *served, const struct kube_informer_status *status)
{
	size_t versions = version_count(served->info);

	if (status->sync != KUBE_SYNC_ABSENT) {
		served->seeking &= !status->listed;
		return;
	}
	served->sought |= served->version + 1 == versions;
	served->seeking = !served->sought;
	if (versions > 1 && (served->seeking || !served->options.list_only) &&
	    !evtimer_pending(served->timer, NULL))
		event_add(served->timer,
		          DELAY(served->seeking ? 0 : served->options.absent_retry_ms * NS_PER_MS));
}

void served_restart(struct served *served)
{
	served->restarting = true;
	event_add(served->timer, DELAY(0));
}

void served_start(struct served *served)
{
	served->timer = evtimer_new(kube_client_base(served->client), on_timer, served);
	start_informer(served);
}

void served_stop(struct served *served)
{
	kube_informer_free(served->informer);
	event_free(served->timer);
}
