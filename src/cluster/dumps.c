#include "cluster/dumps.h"

void dumps_note(struct dumps *dumps, enum cluster_kind kind, struct jv object)
{
	if (kind != KIND_NODE && kind != KIND_POD)
		return;

	struct jv metadata = jv_get(object, "metadata");
	struct str name = jv_str(jv_get(metadata, "name"));
	struct sighting now = { dumps->digests.len, str_hash(jv_str(jv_get(metadata, "resourceVersion"))) };
	dumps->digest += str_hash(name) ^ now.version;
	if (kind != KIND_NODE)
		return;

	uint32_t node = intern_hold(&dumps->nodes, name);
	struct sighting *earlier = intern_row(&dumps->nodes, node);
	if (intern_holders(&dumps->nodes, node) > 1 && earlier->list != now.list && !dumps->changed) {
		dumps->repeated = node;
		dumps->first_list = earlier->list;
		dumps->second_list = now.list;
		dumps->changed = earlier->version != now.version;
	}
	*earlier = now;
}

void dumps_end_list(struct dumps *dumps)
{
	*VEC_PUSH(&dumps->digests) = dumps->digest;
	dumps->digest = 0;
}

const char *dumps_overlap(const struct dumps *dumps)
{
	if (!dumps->repeated || dumps->second_list >= dumps->digests.len ||
	    dumps->digests.at[dumps->first_list] == dumps->digests.at[dumps->second_list])
		return NULL;
	return intern_text(&dumps->nodes, dumps->repeated).at;
}

void dumps_free(struct dumps *dumps)
{
	intern_free(&dumps->nodes);
	free(dumps->digests.at);
}
