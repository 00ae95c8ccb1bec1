/* What the tests of QoS settings add to the agent's rig. */
#pragma once

#include <sys/xattr.h>

#include "agent/serve/controls.h"
#include "agent/undo/release.h"
#include "agent_rig.h"

#define ASKS(cpu, memory, cpu_limit, memory_limit)                                                           \
	"{'requests': {'cpu': '" cpu "', 'memory': '" memory "'}, 'limits': {'cpu': '" cpu_limit             \
	"', 'memory': '" memory_limit "'}}"
#define CLASS(name) "'koordinator.sh/qosClass': '" name "'"
/* In `json`, \\' stands for a quote. */
#define NOTED(key, json) "'" key "': '" json "'"

static inline void set_nodeslo(const char *spec)
{
	json_auto_t *value = spec ? json_of(spec) : NULL;

	config_set_nodeslo(rig.agent.setup->config_store, value);
	pass_seconds(1);
}

/* As the kubelet and the runtime would. */
static inline void set_quota(const struct fake_pod *pod, int64_t us)
{
	put(pod->cgroup, by_version("cpu.cfs_quota_us", "cpu.max"), "%" PRId64 "%s", us,
	    by_version("", " 100000"));
	put(pod->container, by_version("cpu.cfs_quota_us", "cpu.max"), "%" PRId64 "%s", us,
	    by_version("", " 100000"));
}

static inline int64_t number_at(const char *cgroup, const char *file)
{
	return number_in(get(cgroup, file));
}

static inline void assert_control(const char *name, const char *state, const char *part_of_text)
{
	json_auto_t *lines = controls_status(&rig.agent.parts);
	json_t *control;
	size_t i;

	json_array_foreach (lines, i, control) {
		const char *text = json_string_value(json_object_get(control, "text"));

		if (strcmp(json_string_value(json_object_get(control, "name")), name) != 0)
			continue;
		if (strcmp(json_string_value(json_object_get(control, "state")), state) != 0 ||
		    !strstr(text, part_of_text))
			fail_msg("%s is %s: %s", name, json_string_value(json_object_get(control, "state")),
			         text);
		return;
	}
	fail_msg("there is no control named %s", name);
}

static inline void ignore_line(void *ctx, const char *what)
{
}

/* What `gleaner reset` does to the node, by a new agent that knows only what the last has left in its notes.
 */
static inline void reset_node(void)
{
	struct err err;

	stop_agent();
	rig.options.dry_run = true;
	start_agent("{}");
	rig.options.dry_run = rig.agent.setup->writer.dry_run = false;
	assert_int_equal(writer_claim(&rig.agent.setup->writer, KUBEPODS, &err), 0);
	if (release_node(rig.agent.context, ignore_line, NULL, &err) < 0)
		fail_msg("%s", err.text);
	stop_agent();
}

static inline void assert_no_notes(const char *cgroup)
{
	AUTO_FREE char *path = cgroup_file(cgroup, "cpu.x");
	char names[512] = "";

	*strrchr(path, '/') = '\0';
	for (ssize_t len = listxattr(path, names, sizeof(names)), at = 0; at < len;
	     at += (ssize_t)strlen(names + at) + 1)
		if (strncmp(names + at, "user.", 5) == 0)
			fail_msg("%s still has %s", cgroup, names + at);
}
