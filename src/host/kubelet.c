#include "host/kubelet.h"

#include "base/file.h"
#include "base/jv.h"
#include "base/mem.h"

#define CHECKPOINT_MAX_BYTES (1 << 20)

void kubelet_cpus_clear(struct kubelet_cpus *state)
{
	for (size_t i = 0; i < state->n_pods; i++) {
		free(state->pods[i].uid);
		free(state->pods[i].cpus);
	}
	free(state->pods);
	*state = (struct kubelet_cpus){ 0 };
}

/* An init container's CPUs go on to the pod's other containers, so the lists may overlap. */
static int add_pod(struct kubelet_cpus *state, struct str uid, struct jv containers, struct err *err)
{
	struct cpuset all = { 0 }, cpus;
	struct str name;
	struct jv list;

	if (jv_present(containers) && jv_type(containers) != JV_OBJECT)
		return err_set(err, EINVAL, "expected a CPU list for each container");
	JV_EACH_MEMBER (name, list, containers) {
		if (jv_type(list) != JV_STRING)
			return err_set(err, EINVAL, "container %s: expected a CPU list", name.at);
		if (cpuset_parse(jv_cstr(list), jv_str(list).len, &cpus, err) < 0)
			return err_wrap(err, "container %s", name.at);
		cpuset_union(&all, &cpus);
	}
	if (!cpuset_is_empty(&all))
		state->pods[state->n_pods++] =
			(struct pinned_pod){ str_dup(uid), cpuset_format(&all), cpuset_count(&all) };
	cpuset_union(&state->pinned, &all);
	return 0;
}

static int compare_uids(const void *a, const void *b)
{
	return strcmp(((const struct pinned_pod *)a)->uid, ((const struct pinned_pod *)b)->uid);
}

int kubelet_cpus_parse(struct kubelet_cpus *state, const char *text, size_t len, struct err *err)
{
	AUTO_JV_PARSER struct jv_parser *parser = jv_parser_new();
	struct jv root, containers;
	struct str uid;

	int rc = jv_parse(parser, (struct str){ text, len }, &root, err);
	if (rc < 0)
		return rc;
	struct str policy = jv_str(jv_get(root, "policyName"));
	struct jv entries = jv_get(root, "entries");
	if (policy.len == 0 || (jv_present(entries) && jv_type(entries) != JV_OBJECT))
		return err_set(err, EINVAL, "not a checkpoint of the CPU manager");

	struct kubelet_cpus read = { .known = true, .generation = state->generation + 1 };
	str_copy(read.policy, sizeof(read.policy), policy);
	struct str shared = jv_str(jv_get(root, "defaultCpuSet"));
	if (cpuset_parse(shared.len ? shared.at : "", shared.len, &read.shared, err) < 0)
		return err_wrap(err, "defaultCpuSet");
	read.pods = xcalloc(jv_len(entries) + 1, sizeof(*read.pods));
	JV_EACH_MEMBER (uid, containers, entries) {
		if (add_pod(&read, uid, containers, err) < 0) {
			kubelet_cpus_clear(&read);
			return err_wrap(err, "pod %s", uid.at);
		}
	}
	sort_array(read.pods, read.n_pods, sizeof(*read.pods), compare_uids);
	kubelet_cpus_clear(state);
	*state = read;
	return 0;
}

static bool same_file(const struct stat *a, const struct stat *b)
{
	return a->st_ino == b->st_ino && a->st_size == b->st_size && a->st_ctim.tv_sec == b->st_ctim.tv_sec &&
	       a->st_ctim.tv_nsec == b->st_ctim.tv_nsec;
}

int kubelet_cpus_refresh(struct kubelet_cpus *state, const char *kubelet_dir, struct err *err)
{
	AUTO_FREE char *path = xasprintf("%s/cpu_manager_state", kubelet_dir);
	AUTO_BUF struct buf text = BUF(CHECKPOINT_MAX_BYTES);
	struct stat source;

	/* Before the read: a change between the two is then read again next time, not missed. */
	if (stat(path, &source) < 0)
		return err_sys(err, "%s", path);
	if (state->known && same_file(&source, &state->source))
		return 0;
	if (!S_ISREG(source.st_mode))
		return err_set(err, EINVAL, "%s is not a regular file", path);
	int rc = file_read(AT_FDCWD, path, &text, err);
	if (rc < 0)
		return rc;
	if (kubelet_cpus_parse(state, buf_cstr(&text), text.len, err) < 0)
		return err_wrap(err, "%s", path);
	state->source = source;
	return 1;
}

bool kubelet_restarted(struct stat *last, const char *kubelet_dir)
{
	AUTO_FREE char *path = xasprintf("%s/pod-resources/kubelet.sock", kubelet_dir);
	struct stat now;

	if (stat(path, &now) < 0 || same_file(&now, last))
		return false;
	*last = now;
	return true;
}
