#include "agent/observe/pod_cgroups.h"

#include "agent/observe/pod_table.h"
#include "host/cgroup_watch.h"

enum {
	RESCAN_TICKS = 30 /* a safety net; the kernel tells us of new pods */
};

struct pod_cgroups {
	struct observation *seen;
	struct cgroup_watcher *watcher;
	watch_list watches;
	enum kube_qos classes[KUBE_QOS_CLASSES]; /* the owners of the watches */
	int ticks_to_rescan;
	struct err trouble;
	struct complaint complaint;
};

static void note_child(struct observation *seen, enum kube_qos qos, const char *name, bool exists)
{
	char path[CGROUP_PATH_SIZE];
	char uid[POD_UID_SIZE];

	if (kubepods_pod_uid(str_of(name), uid))
		pods_set_cgroup(seen, uid, qos,
		                exists ? cgroup_child(class_cgroup(&seen->view, qos), name, path).path
		                       : NULL);
}

/* Watches before it lists, so that no pod falls in between. */
static int scan_class(struct pod_cgroups *cgroups, enum kube_qos qos)
{
	struct cgroup parent = class_cgroup(&cgroups->seen->view, qos);

	if (cgroup_watch_add(cgroups->watcher, &cgroups->watches, &cgroups->classes[qos], parent, CTRL_CPU,
	                     false) < 0)
		cgroups->ticks_to_rescan = 0;
	AUTO_DIR DIR *children = cgroup_list(parent, CTRL_CPU);
	if (!children)
		return -errno;
	for (const char *name; (name = dir_next_dir(children));)
		note_child(cgroups->seen, qos, name, true);
	return 0;
}

static void scan(struct pod_cgroups *cgroups)
{
	struct observation *seen = cgroups->seen;
	bool complete = true;
	bool top_gone = false;
	struct node_pod *pod;

	cgroups->ticks_to_rescan = RESCAN_TICKS;
	MAP_EACH (pod, &seen->view.pods.by_uid)
		pod->scanned = false;
	for (int qos = 0; qos < KUBE_QOS_CLASSES; qos++) {
		int r = scan_class(cgroups, qos);

		complete &= r == 0 || cgroup_gone(r);
		top_gone |= qos == QOS_GUARANTEED && cgroup_gone(r);
	}
	cgroup_watch_prune(cgroups->watcher, &cgroups->watches);
	if (complete)
		pods_drop_unscanned(seen);
	if (top_gone) {
		kubepods_clear(&seen->view.kubepods);
		err_set(&cgroups->trouble, ENOENT, "the kubelet's cgroups have been removed");
	}
}

static void on_change(void *ctx, void *owner, enum cgroup_change change, const char *name)
{
	struct pod_cgroups *cgroups = ctx;
	char uid[POD_UID_SIZE];

	if (!cgroups->seen->view.kubepods.path[QOS_GUARANTEED])
		return;
	if (change == CHANGE_LOST || !kubepods_pod_uid(str_of(name), uid))
		scan(cgroups); /* a QoS class's own cgroup, perhaps */
	else
		note_child(cgroups->seen, *(enum kube_qos *)owner, name, change == CHANGE_CHILD_MADE);
}

static bool find(struct pod_cgroups *cgroups)
{
	struct observation *seen = cgroups->seen;

	if (kubepods_find(&seen->view.cgroupfs, seen->options->kubelet_cgroup_root, &seen->view.kubepods,
	                  &cgroups->trouble) < 0) {
		if (complaint_is_new(&cgroups->complaint, cgroups->trouble.text))
			journal_add(seen->journal, LEVEL_WARN, "agent", "%s", cgroups->trouble.text);
		return false;
	}
	complaint_is_new(&cgroups->complaint, NULL);
	seen->view.kernel = kernel_probe(&seen->view.cgroupfs, seen->view.kubepods.path[QOS_GUARANTEED],
	                                 &seen->view.proc);
	seen->view.kubepods_generation++;
	journal_add(seen->journal, LEVEL_INFO, "agent", "cgroups are %s, with the %s driver, at /%s",
	            cgroup_mode_name(seen->view.cgroupfs.mode),
	            seen->view.kubepods.systemd ? "systemd" : "cgroupfs",
	            seen->view.kubepods.path[QOS_GUARANTEED]);
	return true;
}

void pod_cgroups_tick(struct pod_cgroups *cgroups)
{
	bool known = cgroups->seen->view.kubepods.path[QOS_GUARANTEED];

	if (known ? --cgroups->ticks_to_rescan <= 0 : find(cgroups))
		scan(cgroups);
}

const struct err *pod_cgroups_trouble(const struct pod_cgroups *cgroups)
{
	return cgroups->seen->view.kubepods.path[QOS_GUARANTEED] ? NULL : &cgroups->trouble;
}

int pod_cgroups_new(struct observation *seen, struct event_base *base, struct pod_cgroups **out,
                    struct err *err)
{
	AUTO_FREE struct pod_cgroups *cgroups = xcalloc(1, sizeof(*cgroups));
	int r = cgroup_watcher_new(base, on_change, cgroups, &cgroups->watcher, err);

	if (r < 0)
		return r;
	cgroups->seen = seen;
	for (int qos = 0; qos < KUBE_QOS_CLASSES; qos++)
		cgroups->classes[qos] = qos;
	*out = TAKE(cgroups);
	return 0;
}

void pod_cgroups_free(struct pod_cgroups *cgroups)
{
	if (!cgroups)
		return;
	cgroup_watch_clear(cgroups->watcher, &cgroups->watches);
	cgroup_watcher_free(cgroups->watcher);
	free(cgroups);
}
