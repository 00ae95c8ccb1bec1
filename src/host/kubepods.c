#include "host/kubepods.h"

#include <stdio.h>
#include <unistd.h>

/*
 * With the cgroupRoot /a, the two drivers name a Burstable pod:
 *
 *	a/kubepods/burstable/podUID
 *	a.slice/a-kubepods.slice/a-kubepods-burstable.slice/a-kubepods-burstable-podUID.slice
 *
 * where systemd's names have '_' for each '-' in a component.
 */

enum {
	SEARCH_DEPTH = 3
};

typedef VEC(char *) path_list;

static struct kubepods layout_of(const char *top)
{
	static const char *const classes[] = {
		[QOS_BURSTABLE] = "burstable", [QOS_BEST_EFFORT] = "besteffort"
	};
	struct str stem = str_of(basename(top));
	struct kubepods pods = { .systemd = str_chop(&stem, ".slice"), .path[QOS_GUARANTEED] = xstrdup(top) };

	for (int qos = QOS_BURSTABLE; qos <= QOS_BEST_EFFORT; qos++)
		pods.path[qos] = pods.systemd
		                         ? xasprintf("%s/%.*s-%s.slice", top, STR_ARG(stem), classes[qos])
		                         : xasprintf("%s/%s", top, classes[qos]);
	return pods;
}

void kubepods_clear(struct kubepods *pods)
{
	for (int qos = 0; qos < KUBE_QOS_CLASSES; qos++)
		free(TAKE(pods->path[qos]));
}

static void add_if_there(const struct cgroupfs *fs, const char *path, path_list *found)
{
	if (faccessat(fs->fd[CTRL_CPU], path, F_OK, 0) == 0)
		*VEC_PUSH(found) = xstrdup(path);
}

static void look_under_root(const struct cgroupfs *fs, const char *root, path_list *found)
{
	AUTO_BUF struct buf plain = BUF(CGROUP_PATH_SIZE);
	AUTO_BUF struct buf sliced = BUF(CGROUP_PATH_SIZE);
	AUTO_BUF struct buf stem = BUF(CGROUP_PATH_SIZE);
	AUTO_FREE char *whole = xasprintf("%s/kubepods", root);
	struct str rest = str_of(whole);

	for (struct str part; str_next(&rest, '/', &part);) {
		if (!part.len)
			continue;
		buf_printf(&plain, "%s%.*s", plain.len ? "/" : "", STR_ARG(part));
		if (str_chop(&part, ".slice")) {
			buf_clear(&stem);
			buf_add(&stem, part.at, part.len);
		} else {
			buf_puts(&stem, stem.len ? "-" : "");
			for (size_t i = 0; i < part.len; i++)
				buf_add(&stem, part.at[i] == '-' ? "_" : &part.at[i], 1);
		}
		buf_printf(&sliced, "%s%s.slice", sliced.len ? "/" : "", buf_cstr(&stem));
	}
	if (!plain.overflowed && !sliced.overflowed && !stem.overflowed) {
		add_if_there(fs, buf_cstr(&plain), found);
		add_if_there(fs, buf_cstr(&sliced), found);
	}
}

static void search(struct cgroup parent, int depth, path_list *found)
{
	AUTO_DIR DIR *children = cgroup_list(parent, CTRL_CPU);

	for (const char *name; children && (name = dir_next_dir(children));) {
		char path[CGROUP_PATH_SIZE];
		struct cgroup child = cgroup_child(parent, name, path);
		struct str text = str_of(name);

		if (depth > 1)
			search(child, depth - 1, found);
		else if (str_is(text, "kubepods") || str_is(text, "kubepods.slice") ||
		         str_ends(text, "-kubepods.slice"))
			*VEC_PUSH(found) = xstrdup(path);
	}
}

static bool holds_pods(const struct cgroupfs *fs, const char *top)
{
	struct kubepods pods = layout_of(top);
	char uid[POD_UID_SIZE];
	bool holds = false;

	for (int qos = 0; qos < KUBE_QOS_CLASSES && !holds; qos++) {
		AUTO_DIR DIR *children = cgroup_list((struct cgroup){ fs, pods.path[qos] }, CTRL_CPU);
		for (const char *name; children && !holds && (name = dir_next_dir(children));)
			holds = kubepods_pod_uid(str_of(name), uid);
	}
	kubepods_clear(&pods);
	return holds;
}

/* A change of driver leaves an empty tree behind. */
static int choose(const struct cgroupfs *fs, const path_list *found, struct kubepods *out, struct err *err)
{
	const char *chosen = NULL;
	size_t fitting = 0;

	VEC_EACH (path, found) {
		if (found->len == 1 || holds_pods(fs, *path)) {
			chosen = *path;
			fitting++;
		}
	}
	if (fitting != 1)
		return err_set(err, ENOTUNIQ,
		               "both /%s and /%s could be the kubelet's cgroups; set --kubelet-cgroup-root",
		               found->at[0], found->at[1]);
	*out = layout_of(chosen);
	return 0;
}

int kubepods_find(const struct cgroupfs *fs, const char *root, struct kubepods *out, struct err *err)
{
	path_list found = { 0 };

	if (root)
		look_under_root(fs, root, &found);
	/* The shallowest wins: a deeper tree belongs to a cluster in a container. */
	for (int depth = 1; !root && !found.len && depth <= SEARCH_DEPTH; depth++)
		search((struct cgroup){ fs, "." }, depth, &found);
	int r = found.len ? choose(fs, &found, out, err)
	                  : err_set(err, ENOENT, "no kubepods cgroup under %s%s", fs->mount[CTRL_CPU],
	                            root ?: "");
	VEC_EACH (path, &found)
		free(*path);
	free(found.at);
	return r;
}

static bool only_has(const char *text, const char *allowed)
{
	return text[0] && !text[strspn(text, allowed)];
}

bool kubepods_pod_uid(struct str name, char uid[POD_UID_SIZE])
{
	bool systemd = str_chop(&name, ".slice");
	const char *dash = systemd && name.len ? memrchr(name.at, '-', name.len) : NULL;

	if (dash)
		name = (struct str){ dash + 1, name.len - (size_t)(dash + 1 - name.at) };
	if (!str_skip(&name, "pod") || !str_copy(uid, POD_UID_SIZE, name))
		return false;
	for (char *c = uid; systemd && (c = strchr(c, '_'));)
		*c = '-';
	return only_has(uid, "0123456789abcdefghijklmnopqrstuvwxyz-");
}

bool kubepods_container_id(struct str name, char id[CONTAINER_ID_SIZE])
{
	static const char *const prefixes[] = { "cri-containerd-", "crio-", "docker-" };

	str_chop(&name, ".scope");
	for (size_t i = 0; i < ARRAY_LEN(prefixes) && !str_skip(&name, prefixes[i]);)
		i++;
	return str_copy(id, CONTAINER_ID_SIZE, name) && only_has(id, "0123456789abcdef");
}

bool kubepods_container_name(struct str mountinfo, const char *pod_uid, struct str *name)
{
	char marker[POD_UID_SIZE + 32];
	size_t len = (size_t)snprintf(marker, sizeof(marker), "/pods/%s/containers/", pod_uid);
	const char *found = mountinfo.len ? memmem(mountinfo.at, mountinfo.len, marker, len) : NULL;

	if (!found)
		return false;
	struct str rest = { found + len, mountinfo.len - len - (size_t)(found - mountinfo.at) };
	return str_next(&rest, '/', name) && name->len > 0 && rest.len > 0;
}
