#include "answer/report.h"

#include <inttypes.h>

#include "base/buf.h"
#include "base/mem.h"
#include "capacity/fit_report.h"

enum {
	NODES_NAMED_MAX = 8 /* for each role; the JSON has them all */
};

const char *answer_verdict_name(enum verdict verdict)
{
	static const char *const names[] = {
		[VERDICT_NO] = "does-not-fit",
		[VERDICT_UNDETERMINED] = "undetermined",
		[VERDICT_YES] = "fits",
	};

	return names[verdict];
}

json_t *answer_placement_json(const struct job *job, const struct packing *packing)
{
	if (!packing->roles)
		return json_null();

	json_t *all = json_array();
	for (size_t role = 0; role < job->role_count; role++) {
		for (size_t i = 0; i < packing->roles[role].count; i++) {
			const struct placed *placed = &packing->roles[role].items[i];

			json_array_append_new(
				all, json_pack("{so so si}", "role", fit_text_json(job->roles[role].name),
			                       "node", fit_text_json(placed->node), "pods", placed->pods));
		}
	}
	return all;
}

static json_t *packing_json(const struct job *job, const struct packing *packing)
{
	return json_pack("{so so so so}", "placement", answer_placement_json(job, packing), "domain",
	                 fit_text_json(packing->domain), "proof", fit_text_json(packing->proof), "why",
	                 fit_text_json(packing->why));
}

json_t *answer_cluster_json(const struct answer *answer, const struct cluster_answer *own)
{
	const struct job *job = &answer->job;
	json_t *json = fit_cluster_json(own->name, &own->fit), *roles = json_array();
	bool packed = job->whole && own->fit.accuracy != FIT_UNKNOWN;

	for (size_t i = 0; own->roles && i < job->role_count; i++) {
		json_t *role = fit_cluster_json(job->roles[i].name, &own->roles[i]);

		json_object_del(role, "pendingPods");
		json_object_del(role, "error");
		json_array_append_new(roles, role);
	}
	json_object_set_new(json, "verdict", json_string(answer_verdict_name(own->verdict)));
	json_object_set_new(json, "roles", roles);
	json_object_set_new(json, "packing", packed ? packing_json(job, &own->packing) : json_null());
	json_object_update(json, own->additions);
	return json;
}

json_t *answer_json(const struct answer *answer)
{
	const struct job *job = &answer->job;
	json_t *roles = json_array(), *clusters = json_array();

	for (size_t i = 0; i < job->role_count; i++)
		json_array_append_new(roles, json_pack("{so sI}", "name", fit_text_json(job->roles[i].name),
		                                       "wanted", (json_int_t)job->roles[i].pod.wanted));
	for (size_t i = 0; i < answer->cluster_count; i++)
		json_array_append_new(clusters, answer_cluster_json(answer, &answer->clusters[i]));
	return json_pack("{so so so sI ss sb so so so so}", "kind", fit_text_json(job->kind), "namespace",
	                 fit_text_json(job->namespace), "name", fit_text_json(job->name), "wanted",
	                 (json_int_t)answer->wanted, "verdict", answer_verdict_name(answer_verdict(answer)),
	                 "whole", job->whole, "topologyKey", fit_text_json(job->topology_key), "roles", roles,
	                 "doubts", fit_strings_json(&job->doubts), "clusters", clusters);
}

static const char *room_text(struct arena *arena, const struct answer *answer, struct answer_room room)
{
	const char *text = arena_printf(arena, "%" PRId64, room.possible);

	if (room.certain < room.possible)
		text = room.certain ? arena_printf(arena, "%" PRId64 " to %s", room.certain, text)
		                    : arena_printf(arena, "at most %s", text);
	return arena_printf(arena, ", room for %s%s", text, answer->job.whole ? " in one cluster" : "");
}

const char *answer_heading(struct arena *arena, const struct answer *answer)
{
	const struct job *job = &answer->job;
	const char *who = arena_printf(arena, "%s %s/%s", job->kind, job->namespace, job->name);
	struct answer_room room = answer_room(answer);
	const char *word = "does not fit", *unknown = "";

	if (!job->role_count && job->doubts.count)
		return arena_printf(arena, "%s may fit: its pods are not known", who);
	if (room.certain >= answer->wanted)
		word = "fits";
	else if (room.unknown || room.possible >= answer->wanted)
		word = "may fit";
	if (room.unknown)
		unknown = arena_printf(arena, "; %zu cluster%s unknown", room.unknown,
		                       room.unknown == 1 ? " is" : "s are");
	return arena_printf(arena, "%s %s: wants %" PRId64 "%s%s", who, word, answer->wanted,
	                    job->role_count > 1 ? arena_printf(arena, " pods of %zu roles in one cluster",
	                                                       job->role_count)
	                                        : room_text(arena, answer, room),
	                    unknown);
}

const char *answer_explain(struct arena *arena, const struct answer *answer, const struct cluster_answer *own)
{
	if (!own->roles)
		return fit_explain(arena, &own->fit);
	if (own->packing.why)
		return own->packing.why;
	if (own->packing.domain)
		return arena_printf(arena, "all its pods have room in %s=%s", answer->job.topology_key,
		                    own->packing.domain);
	return "all its pods have room";
}

const char *answer_nodes_text(struct arena *arena, const struct placement *placement)
{
	AUTO_BUF struct buf text = BUF(4096);

	for (size_t i = 0; i < MIN(placement->count, NODES_NAMED_MAX); i++) {
		buf_printf(&text, "%s%s", i ? ", " : "", placement->items[i].node);
		if (placement->items[i].pods > 1)
			buf_printf(&text, " (%d)", placement->items[i].pods);
	}
	if (placement->count > NODES_NAMED_MAX)
		buf_printf(&text, " and %zu more", placement->count - NODES_NAMED_MAX);
	return arena_strdup(arena, placement->count ? buf_cstr(&text) : "no node");
}
