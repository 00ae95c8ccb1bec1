/* Clusters and workloads from short YAML, and seeded choices. Include after cmocka.h. */
#pragma once

#include <inttypes.h>

#include "base/buf.h"
#include "base/mem.h"
#include "base/yaml.h"
#include "capacity/fit_report.h"
#include "cluster/snapshot.h"

/* From 0 to bound - 1. */
static inline int draw(unsigned *seed, int bound)
{
	*seed = *seed * 1664525 + 1013904223;
	return (int)((*seed >> 8) % (unsigned)bound);
}

static inline int snapshot_from(struct str text, struct cluster *cluster, struct err *err)
{
	FILE *in = tmpfile();

	assert_int_equal(fwrite(text.at, 1, text.len, in), text.len);
	rewind(in);
	int rc = snapshot_read_stream(in, "test", cluster, NULL, err);
	fclose(in);
	return rc;
}

/* `objects` are in flow style, each followed by a comma. */
static inline struct cluster *cluster_of(const char *objects)
{
	AUTO_FREE char *text = xasprintf("kind: List\nitems: [%s]\n", objects);
	struct cluster *cluster = cluster_new();
	struct err err;

	if (snapshot_from(str_of(text), cluster, &err) < 0)
		fail_msg("%s", err.text);
	return cluster;
}

static inline struct jv jv_of_yaml(struct jv_parser *parser, const char *yaml)
{
	AUTO_YAML_DOCS struct yaml_docs docs = { 0 };
	struct jv root = { 0 };
	struct err err;

	if (yaml_parse(yaml, strlen(yaml), "test", &docs, &err) < 0)
		fail_msg("%s in %s", err.text, yaml);
	AUTO_FREE char *json = json_dumps(docs.docs[0].value, JSON_REAL_PRECISION(15));
	assert_int_equal(jv_parse(parser, str_of(json), &root, &err), 0);
	return root;
}

static inline struct workload workload_of(const char *yaml)
{
	AUTO_JV_PARSER struct jv_parser *parser = jv_parser_new();
	struct workload workload = { 0 };
	struct err err;

	if (workload_parse(jv_of_yaml(parser, yaml), NULL, &workload, &err) < 0)
		fail_msg("%s in %s", err.text, yaml);
	return workload;
}

/* "3 | 2 nodes: insufficient cpu", with what is uncounted after the number: "3 volumes | ...". */
static inline char *answer_for(const struct cluster *cluster, const struct workload *workload)
{
	AUTO_ARENA struct arena arena = { 0 };
	struct buf text = BUF(1 << 16);
	AUTO_FIT struct fit fit = { 0 };

	fit_count(cluster, workload, &fit);
	assert_int_equal(fit.accuracy == FIT_UPPER_BOUND, fit.uncounted.count > 0);
	if (fit.accuracy == FIT_UNKNOWN)
		buf_puts(&text, "unknown");
	else
		buf_printf(&text, "%" PRId64, fit.replicas);
	for (size_t i = 0; i < fit.uncounted.count; i++)
		buf_printf(&text, " %s", fit.uncounted.items[i]);
	buf_printf(&text, " | %s", fit_explain(&arena, &fit));
	return text.at;
}

#define assert_answer(cluster, yaml, expected)                                                               \
	do {                                                                                                 \
		AUTO_WORKLOAD struct workload asked = workload_of(yaml);                                     \
		AUTO_FREE char *answer = answer_for(cluster, &asked);                                        \
		assert_string_equal(answer, expected);                                                       \
	} while (0)

#define REQUIRED "requiredDuringSchedulingIgnoredDuringExecution"
#define NODE_WITH(name, labels, has, spec)                                                                   \
	"{kind: Node, metadata: {name: " name ", labels: {host: " name ", " labels "}}, spec: {" spec "}, "  \
	"status: {allocatable: {" has "}}},"
#define NODE(name, labels, cpu) NODE_WITH(name, labels, "cpu: " #cpu ", memory: 64Gi, pods: 110", "")
#define ASKING(requests) "containers: [{name: c, resources: {requests: {" requests "}}}], "
#define ONE_CPU ASKING("cpu: 1")
#define RUNNING(name, node, labels, spec)                                                                    \
	"{kind: Pod, metadata: {name: " name ", labels: {" labels "}}, spec: {nodeName: " node ", " spec "}" \
	"}"                                                                                                  \
	","
/* A workload whose pods have the label app=web. */
#define POD(spec) "{kind: Pod, metadata: {name: new, labels: {app: web}}, spec: {" spec "}}"
#define TERM(key, app, more) "{topologyKey: " key ", labelSelector: {matchLabels: {app: " app "}}, " more "},"
#define NEAR(terms) "affinity: {podAffinity: {" REQUIRED ": [" terms "]}}, "
#define APART(terms) "affinity: {podAntiAffinity: {" REQUIRED ": [" terms "]}}, "
#define SKEW(key, skew, more) TERM(key, "web", "whenUnsatisfiable: DoNotSchedule, maxSkew: " #skew ", " more)
#define SPREAD(constraints) "topologySpreadConstraints: [" constraints "], "
