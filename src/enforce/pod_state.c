#include "enforce/pod_state.h"

#include "base/timestamp.h"
#include "enforce/originals.h"
#include "host/kubepods.h"

enum {
	MOUNTINFO_MAX_BYTES = 256 << 10
};

static int by_path(const void *a, const void *b)
{
	return strcmp(((const struct cgroup_state *)a)->path, ((const struct cgroup_state *)b)->path);
}

struct cgroup_state *pod_state_find(const struct pod_state *state, const char *path)
{
	if (!state->cgroups.len)
		return NULL;
	if (strcmp(state->cgroups.at->path, path) == 0)
		return state->cgroups.at;
	return bsearch(&(struct cgroup_state){ (char *)path }, state->cgroups.at + 1, state->cgroups.len - 1,
	               sizeof(struct cgroup_state), by_path);
}

static void clear_cgroups(struct pod_state *state)
{
	VEC_EACH (cgroup, &state->cgroups) {
		free(cgroup->path);
		free(cgroup->container_name);
	}
	free(state->cgroups.at);
}

void pod_state_clear(struct pod_state *state)
{
	clear_cgroups(state);
	*state = (struct pod_state){ 0 };
}

static struct cgroup_state carry_over(struct pod_state *old, const char *path, enum cgroup_role role,
                                      int64_t now_ns)
{
	struct cgroup_state *known = pod_state_find(old, path);
	struct cgroup_state cgroup =
		known ? *known : (struct cgroup_state){ .role = role, .seen_ns = now_ns };

	cgroup.path = xstrdup(path);
	if (known)
		known->container_name = NULL;
	return cgroup;
}

void pod_state_list(struct pod_state *state, struct cgroup pod, const container_cgroups *outside,
                    int64_t now_ns)
{
	AUTO_DIR DIR *children = cgroup_list(pod, CTRL_CPU);
	__typeof__(state->cgroups) listed = { 0 };

	if (!children && state->cgroups.len)
		return;
	*VEC_PUSH(&listed) = carry_over(state, pod.path, ROLE_POD, now_ns);
	for (const char *name; children && (name = dir_next_dir(children));) {
		char path[CGROUP_PATH_SIZE];
		struct cgroup_state child =
			carry_over(state, cgroup_child(pod, name, path).path, ROLE_CHILD, now_ns);

		if (!kubepods_container_id(str_of(name), child.id))
			child.id[0] = '\0';
		*VEC_PUSH(&listed) = child;
	}
	for (size_t i = 0; outside && i < outside->len; i++) {
		struct cgroup_state container = carry_over(state, outside->at[i].path, ROLE_OUTSIDE, now_ns);

		memcpy(container.id, outside->at[i].id, sizeof(container.id));
		*VEC_PUSH(&listed) = container;
	}
	sort_array(listed.at + 1, listed.len - 1, sizeof(*listed.at), by_path);
	clear_cgroups(state);
	/* Each entry is a kilobyte, and the list is kept for every pod. */
	listed.at = xrealloc(listed.at, listed.len, sizeof(*listed.at));
	listed.cap = listed.len;
	state->cgroups = listed;
}

unsigned pod_state_held(struct pod_state *state, struct cgroup pod, bool after_koordlet)
{
	if (state->held_known)
		return state->held;
	state->held = held_note_read(pod) | (unsigned)after_koordlet << CONTROL_CPUSET;
	state->held_known = true;
	if (after_koordlet)
		held_note_write(pod, state->held);
	return state->held;
}

const struct container *cgroup_container(const struct cgroup_state *cgroup, const struct pod *spec)
{
	const struct container *by_status = spec ? pod_container_by_id(spec, cgroup->id) : NULL;

	if (!by_status && spec && cgroup->container_name)
		VEC_EACH (container, &spec->containers)
			if (strcmp(container->name, cgroup->container_name) == 0)
				return container;
	return by_status;
}

void pod_state_name_container(struct pod_state *state, const char *id, const char *name)
{
	VEC_EACH (cgroup, &state->cgroups) {
		if (strcmp(cgroup->id, id) == 0) {
			free(cgroup->container_name);
			cgroup->container_name = xstrdup(name);
			cgroup->created = true;
		}
	}
}

/* Then what is left is the sandbox, which has no name to find. */
static bool all_containers_found(const struct pod_state *state, const struct pod *spec)
{
	size_t missing = 0;

	VEC_EACH (container, &spec->containers)
		missing += !container->init;
	VEC_EACH (cgroup, &state->cgroups) {
		const struct container *container = cgroup_container(cgroup, spec);

		if (container && !container->init && missing)
			missing--;
	}
	return missing == 0;
}

static char *name_from_mounts(struct cgroup cg, const struct procfs *proc, const struct pod *spec)
{
	AUTO_BUF struct buf mounts = BUF(MOUNTINFO_MAX_BYTES);
	pid_list processes = { 0 };
	struct str name;

	if (cgroup_members(cg, KNOB_PROCESSES, &processes, NULL) == 0 && processes.len)
		proc_mountinfo(proc, processes.at[0], &mounts);
	free(processes.at);
	return kubepods_container_name(buf_str(&mounts), spec->cgroup_uid, &name) ? str_dup(name) : NULL;
}

/*
 * A container's ID reaches the pod's status a second or more after it has started. Its mounts name it at
 * once. An author who forges them only swaps limits between the pod's own containers, until the status comes.
 */
bool pod_state_name_containers(struct pod_state *state, const struct cgroupfs *fs, const struct procfs *proc,
                               const struct pod *spec, int64_t now_ns)
{
	bool again = false;

	if (all_containers_found(state, spec))
		return false;
	VEC_EACH (cgroup, &state->cgroups) {
		if (cgroup->role != ROLE_CHILD || cgroup->container_name || cgroup_container(cgroup, spec))
			continue;
		cgroup->container_name = name_from_mounts((struct cgroup){ fs, cgroup->path }, proc, spec);
		again |= !cgroup->container_name && now_ns - cgroup->seen_ns < SETTING_UP_NS;
	}
	return again;
}

bool pod_state_over_limit(const struct pod_state *state)
{
	VEC_EACH (cgroup, &state->cgroups)
		if (cgroup->controls[CONTROL_MEMORY_LIMIT].over_limit && !cgroup->capped)
			return true;
	return false;
}
