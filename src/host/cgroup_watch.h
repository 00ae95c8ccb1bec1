/* Being told of changes to cgroups. The kernel reports every mkdir, rmdir and write, whoever makes it. */
#pragma once

#include "host/cgroup.h"

struct cgroup_watcher;
struct event_base;

enum cgroup_change {
	CHANGE_CHILD_MADE,
	CHANGE_CHILD_REMOVED,
	CHANGE_FILE, /* written to, or an event file that the kernel updated */
	CHANGE_LOST, /* too many at once: anything may have changed. The owner is NULL. */
};

typedef void cgroup_change_fn(void *ctx, void *owner, enum cgroup_change change, const char *name);

int cgroup_watcher_new(struct event_base *base, cgroup_change_fn *on_change, void *ctx,
                       struct cgroup_watcher **out, struct err *err);
/* Clear its lists first. */
void cgroup_watcher_free(struct cgroup_watcher *watcher);

struct cgroup_watch {
	int id;
	void *owner;
	bool wanted;
};

/* The watches of one owner. All zeros is empty. */
typedef VEC(struct cgroup_watch *) watch_list;

/* Watches a cgroup's children, and its files too if `files`. Adding one again only marks it wanted. */
int cgroup_watch_add(struct cgroup_watcher *watcher, watch_list *list, void *owner, struct cgroup cg,
                     enum cgroup_ctrl ctrl, bool files);
/* Ends the watches that were not added since the last call; the kernel keeps those of a removed cgroup. */
void cgroup_watch_prune(struct cgroup_watcher *watcher, watch_list *list);
void cgroup_watch_clear(struct cgroup_watcher *watcher, watch_list *list);
