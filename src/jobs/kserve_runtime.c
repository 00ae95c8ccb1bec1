#include "jobs/kserve_runtime.h"

#include "base/mem.h"
#include "capacity/store.h"
#include "model/field.h"

struct candidate {
	const struct stored *runtime;
	int64_t priority; /* 0 if it has none */
	int protocol;     /* the rank of the first that it speaks */
	char created[32];
};

static bool lists(struct jv list, const char *text)
{
	struct jv item;

	JV_EACH (item, list)
		if (str_is(jv_str(item), text))
			return true;
	return false;
}

static int protocol_rank(struct jv protocols)
{
	int rank = 0;

	for (const char *const *name = CHOICES("v1", "v2", "grpc-v1", "grpc-v2"); *name; name++, rank++)
		if (lists(protocols, *name))
			break;
	return rank;
}

/* A runtime that cannot be read serves nothing, and spoils no other. */
static bool serves(struct jv runtime, const struct served_model *model, struct candidate *candidate)
{
	struct jv spec = jv_get(runtime, "spec"), protocols = jv_get(spec, "protocolVersions"), format;

	if (jv_true(jv_get(spec, "disabled")) || jv_true(jv_get(spec, "multiModel")) ||
	    jv_present(jv_get(spec, "workerSpec")) != model->multi_node ||
	    (jv_len(protocols) && !lists(protocols, model->protocol)))
		return false;
	JV_EACH (format, jv_get(spec, "supportedModelFormats")) {
		if (!str_is(jv_str(jv_get(format, "name")), model->format) ||
		    !jv_true(jv_get(format, "autoSelect")) ||
		    (model->version && !str_is(jv_str(jv_get(format, "version")), model->version)))
			continue;
		candidate->priority = jv_int(jv_get(format, "priority"), 0);
		candidate->protocol = protocol_rank(protocols);
		str_copy(candidate->created, sizeof(candidate->created),
		         jv_str(jv_path(runtime, "metadata.creationTimestamp")));
		return true;
	}
	return false;
}

/* The highest priority, then the oldest protocol, the newest object and the first name. */
static bool is_better(const struct candidate *a, const struct candidate *b)
{
	return (COMPARE(a->priority, b->priority) ?: COMPARE(b->protocol, a->protocol) ?: strcmp(a->created, b->created)
	        ?: strcmp(b->runtime->name, a->runtime->name)) > 0;
}

static const struct stored *select_among(struct reading *reading, enum cluster_kind kind,
                                         const struct served_model *model)
{
	AUTO_JV_PARSER struct jv_parser *parser = jv_parser_new();
	struct candidate best = { 0 };
	const struct stored *runtime;

	STORE_EACH (runtime, reading->cluster, kind) {
		struct candidate candidate = { runtime };
		struct err err;
		struct jv root;

		if ((!*runtime->namespace || strcmp(runtime->namespace, reading->job->namespace) == 0) &&
		    jv_parse(parser, str_of(runtime->record), &root, &err) == 0 &&
		    serves(root, model, &candidate) && (!best.runtime || is_better(&candidate, &best)))
			best = candidate;
	}
	return best.runtime;
}

struct field kserve_find_runtime(struct reading *reading, const struct served_model *model)
{
	static const enum cluster_kind kinds[] = { KIND_SERVING_RUNTIME, KIND_CLUSTER_SERVING_RUNTIME };

	for (size_t i = 0; i < ARRAY_LEN(kinds) && reading->cluster; i++) {
		const struct stored *runtime = model->runtime
		                                       ? store_find(reading->cluster, kinds[i],
		                                                    reading->job->namespace, model->runtime)
		                                       : select_among(reading, kinds[i], model);

		if (cluster_incomplete(reading->cluster, kinds[i]) && !(runtime && model->runtime))
			reading_doubt(reading, "Not all %s could be read, and another may serve it.",
			              cluster_kinds[kinds[i]].plural);
		if (runtime)
			return reading_parse(reading, runtime->record, cluster_kinds[kinds[i]].kind);
	}
	return (struct field){ reading, .path = "" };
}
