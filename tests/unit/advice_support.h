/* Crowded clusters from short YAML, and advice as text. Include after cmocka.h. */
#pragma once

#include "advice/words.h"
#include "fit_support.h"
#include "model/job.h"

#define GPU_NODE(name, labels, gpus, spec)                                                                   \
	NODE_WITH(name, labels, "cpu: 16, memory: 64Gi, pods: 110, nvidia.com/gpu: " #gpus, spec)
#define CPUS(count) ASKING("cpu: " #count)
#define GPUS(count) ASKING("cpu: 1, nvidia.com/gpu: " #count)
#define PRIORITY_CLASS(name, value, more)                                                                    \
	"{kind: PriorityClass, metadata: {name: " name "}, value: " #value ", " more "},"
#define HIGH "priorityClassName: high, "
#define HIGH_CLASS PRIORITY_CLASS("high", 100, "")

#define OWNED(name, owner, node, labels, spec, status)                                                       \
	"{kind: Pod, metadata: {name: " name ", labels: {" labels "}, ownerReferences: [{kind: " owner       \
	", controller: true}]}, spec: {nodeName: " node ", " spec "}, status: {" status "}},"
/* A ReplicaSet's pod that started at that minute, which has two digits. */
#define RANKED(name, node, priority, minute, labels, spec)                                                   \
	OWNED(name, "ReplicaSet", node, labels, "priority: " #priority ", " spec,                            \
	      "startTime: '2026-01-01T00:" #minute ":00Z'")
#define REPLICA(name, node, labels, spec) OWNED(name, "ReplicaSet", node, labels, spec, "")
#define DAEMON(name, node, spec) OWNED(name, "DaemonSet", node, "app: agent", spec, "")
#define BUDGET(app, allowed)                                                                                 \
	"{kind: PodDisruptionBudget, metadata: {name: " app "}, spec: {selector: {matchLabels: {app: " app   \
	"}}}, status: {disruptionsAllowed: " #allowed "}},"
/* Replicas with the label app=web. */
#define WANTING(replicas, spec)                                                                              \
	"{kind: ReplicaSet, metadata: {name: new}, spec: {replicas: " #replicas                              \
	", template: {metadata: {labels: {app: web}}, spec: {" spec "}}}}"

struct test_sheet {
	struct arena arena;
	struct strings lines;
	struct advice_sheet sheet;
};

static inline void test_sheet_free(struct test_sheet *own)
{
	json_decref(own->sheet.keys);
	arena_free(&own->arena);
}

#define TEST_SHEET(name)                                                                                     \
	__attribute__((cleanup(test_sheet_free))) struct test_sheet name = {                                 \
		.sheet = { &(name).arena, json_object(), &(name).lines }                                     \
	}

/* The lines, with " | " between them and no indentation. */
static inline const char *lines_text(struct arena *arena, const struct strings *lines)
{
	const char *text = "";

	for (size_t i = 0; i < lines->count; i++)
		text = arena_printf(arena, "%s%s%s", text, i ? " | " : "",
		                    lines->items[i] + strspn(lines->items[i], " "));
	return text;
}

#define assert_lines(own, expected) assert_string_equal(lines_text(&(own).arena, &(own).lines), expected)

/* A whole job with one role for each manifest. */
static inline struct job job_of(const char *const *manifests)
{
	struct job job = { .kind = "Test", .namespace = "default", .name = "job", .whole = true };

	for (; *manifests; manifests++) {
		struct role *role = ARENA_PUSH(&job.arena, job.roles, job.role_count);

		role->name = arena_printf(&job.arena, "role%zu", job.role_count);
		role->pod = workload_of(*manifests);
	}
	return job;
}
#define JOB_OF(...) job_of((const char *const[]){ __VA_ARGS__, NULL })
