#include "host/container_cgroups.h"

#include <ctype.h>

#include "host/kubepods.h"

enum {
	DEPTH_MAX = 8,
	VISITS_MAX = 20000,
	ID_DIGITS = CONTAINER_ID_SIZE - 1,
};

struct search {
	const char *kubepods;
	container_found_fn *found;
	void *ctx;
	int visits;
};

bool container_id_within(struct str name, char id[CONTAINER_ID_SIZE])
{
	size_t digits = 0;

	/* CRI-O names the cgroup of a container's monitor after the container too. */
	if (name.len && memmem(name.at, name.len, "conmon", strlen("conmon")))
		return false;
	for (size_t i = 0; i <= name.len; i++) {
		if (i < name.len && isxdigit((unsigned char)name.at[i]))
			digits++;
		else if (digits == ID_DIGITS)
			return str_copy(id, CONTAINER_ID_SIZE, (struct str){ name.at + i - digits, digits });
		else
			digits = 0;
	}
	return false;
}

static void visit(struct search *search, struct cgroup parent, int depth, bool in_kubepods)
{
	AUTO_DIR DIR *children = cgroup_list(parent, CTRL_CPU);

	for (const char *name; children && search->visits < VISITS_MAX && (name = dir_next_dir(children));) {
		char path[CGROUP_PATH_SIZE], id[CONTAINER_ID_SIZE], uid[POD_UID_SIZE];
		struct cgroup child = cgroup_child(parent, name, path);

		search->visits++;
		if (container_id_within(str_of(name), id))
			search->found(search->ctx, id, path);
		else if (depth < DEPTH_MAX && !(in_kubepods && kubepods_pod_uid(str_of(name), uid)) &&
		         !cgroup_is_leaf(child))
			visit(search, child, depth + 1, in_kubepods || strcmp(path, search->kubepods) == 0);
	}
}

void container_cgroups_search(const struct cgroupfs *fs, const char *kubepods, container_found_fn *found,
                              void *ctx)
{
	visit(&(struct search){ kubepods, found, ctx }, (struct cgroup){ fs, "." }, 1, false);
}

void container_cgroups_clear(container_cgroups *list)
{
	VEC_EACH (container, list) {
		cgroup_meter_close(&container->meter);
		free(container->path);
	}
	free(list->at);
	*list = (container_cgroups){ 0 };
}
