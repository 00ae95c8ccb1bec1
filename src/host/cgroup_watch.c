#include "host/cgroup_watch.h"

#include <event2/event.h>
#include <limits.h>
#include <stdio.h>
#include <sys/inotify.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/map.h"

/* Between reads. It gathers bursts, and bounds what a busy cgroup or a rival writer can cost us. */
#define REST_NS (10 * NS_PER_MS)

struct cgroup_watcher {
	int fd;
	struct event *readable, *rested;
	struct map by_id;
	cgroup_change_fn *on_change;
	void *ctx;
};

static struct str key_of(const int *id)
{
	return (struct str){ (const char *)id, sizeof(*id) };
}

static void deliver(struct cgroup_watcher *watcher, const struct inotify_event *event)
{
	const struct cgroup_watch *watch = map_get(&watcher->by_id, key_of(&event->wd));
	enum cgroup_change change = CHANGE_FILE;

	if (event->mask & IN_ISDIR)
		change = event->mask & IN_CREATE ? CHANGE_CHILD_MADE : CHANGE_CHILD_REMOVED;
	if (event->mask & IN_Q_OVERFLOW)
		watcher->on_change(watcher->ctx, NULL, CHANGE_LOST, "");
	else if (watch && event->len)
		watcher->on_change(watcher->ctx, watch->owner, change, event->name);
}

static void on_readable(evutil_socket_t fd, short what, void *arg)
{
	_Alignas(struct inotify_event) char events[16384];
	struct cgroup_watcher *watcher = arg;
	ssize_t len = read(fd, events, sizeof(events));

	(void)what;
	for (ssize_t at = 0; at < len;) {
		const struct inotify_event *event = (const void *)(events + at);

		deliver(watcher, event);
		at += (ssize_t)(sizeof(*event) + event->len);
	}
	bool drained = len < (ssize_t)(sizeof(events) - sizeof(struct inotify_event) - NAME_MAX - 1);
	evtimer_add(watcher->rested, DELAY(drained ? REST_NS : REST_NS / 10));
}

static void on_rested(evutil_socket_t fd, short what, void *arg)
{
	const struct cgroup_watcher *watcher = arg;

	(void)fd, (void)what;
	event_add(watcher->readable, NULL);
}

int cgroup_watcher_new(struct event_base *base, cgroup_change_fn *on_change, void *ctx,
                       struct cgroup_watcher **out, struct err *err)
{
	int fd = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);

	if (fd < 0)
		return err_sys(err, "watch cgroups (is fs.inotify.max_user_instances used up?)");
	struct cgroup_watcher *watcher = xcalloc(1, sizeof(*watcher));
	*watcher = (struct cgroup_watcher){ .fd = fd, .on_change = on_change, .ctx = ctx };
	watcher->readable = event_new(base, fd, EV_READ, on_readable, watcher);
	watcher->rested = evtimer_new(base, on_rested, watcher);
	event_add(watcher->readable, NULL);
	*out = watcher;
	return 0;
}

void cgroup_watcher_free(struct cgroup_watcher *watcher)
{
	if (!watcher)
		return;
	event_free(watcher->readable);
	event_free(watcher->rested);
	close(watcher->fd);
	map_free(&watcher->by_id);
	free(watcher);
}

int cgroup_watch_add(struct cgroup_watcher *watcher, watch_list *list, void *owner, struct cgroup cg,
                     enum cgroup_ctrl ctrl, bool files)
{
	char path[PATH_MAX];

	if (!cg.fs->mount[ctrl] || !cg.path[0])
		return -EOPNOTSUPP;
	snprintf(path, sizeof(path), "%s/%s", cg.fs->mount[ctrl], cg.path);
	int id = inotify_add_watch(watcher->fd, path,
	                           IN_ONLYDIR | IN_CREATE | IN_DELETE | (files ? IN_MODIFY : 0));
	if (id < 0)
		return -errno;

	struct cgroup_watch *watch = map_get(&watcher->by_id, key_of(&id));
	if (!watch) {
		watch = xcalloc(1, sizeof(*watch));
		*watch = (struct cgroup_watch){ .id = id, .owner = owner };
		map_put(&watcher->by_id, key_of(&watch->id), watch);
		*VEC_PUSH(list) = watch;
	}
	watch->wanted = true;
	return 0;
}

void cgroup_watch_prune(struct cgroup_watcher *watcher, watch_list *list)
{
	size_t kept = 0;

	VEC_EACH (each, list) {
		struct cgroup_watch *watch = *each;

		if (watch->wanted) {
			watch->wanted = false;
			list->at[kept++] = watch;
			continue;
		}
		inotify_rm_watch(watcher->fd, watch->id);
		free(map_remove(&watcher->by_id, key_of(&watch->id)));
	}
	list->len = kept;
}

void cgroup_watch_clear(struct cgroup_watcher *watcher, watch_list *list)
{
	VEC_EACH (watch, list)
		(*watch)->wanted = false;
	cgroup_watch_prune(watcher, list);
	free(list->at);
	*list = (watch_list){ 0 };
}
