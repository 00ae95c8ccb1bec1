#include <inttypes.h>

#include "answer/report.h"
#include "base/buf.h"
#include "base/mem.h"
#include "capacity/fit_report.h"

enum {
	NODES_NAMED_MAX = 8 /* for each role; the JSON has them all */
};

static const char *plural(int64_t count)
{
	return count == 1 ? "" : "s";
}

static const char *room_text(struct arena *arena, const struct answer *answer, struct answer_room room)
{
	const char *text = arena_printf(arena, "%" PRId64, room.possible);
	bool apart = answer->job.whole && answer->wanted > 1 && answer->cluster_count > 1;

	if (room.certain < room.possible)
		text = room.certain ? arena_printf(arena, "%" PRId64 " to %s", room.certain, text)
		                    : arena_printf(arena, "at most %s", text);
	return arena_printf(arena, ", room for %s%s", text, apart ? " in one cluster" : "");
}

static const char *pods_text(struct arena *arena, const struct answer *answer, const struct job *job)
{
	return arena_printf(arena, " pod%s%s in one %s", plural(answer->wanted),
	                    job->role_count > 1 ? arena_printf(arena, " of %zu roles", job->role_count) : "",
	                    job->topology_key ?: "cluster");
}

const char *answer_heading(struct arena *arena, const struct answer *answer)
{
	const struct job *job = answer_shown_job(answer);
	const char *who = arena_printf(arena, "%s %s/%s", job->kind, job->namespace, job->name);
	struct answer_room room = answer_room(answer);
	enum verdict verdict = answer_known_verdict(answer);
	const char *word = "does not fit", *unknown = "";

	if (job->unknown)
		return arena_printf(arena, "%s may fit: its pods are not known", who);
	if (verdict == VERDICT_YES)
		word = "fits";
	else if (verdict == VERDICT_UNDETERMINED || room.unknown)
		word = "may fit";
	if (room.unknown)
		unknown = arena_printf(arena, "; %zu cluster%s unknown", room.unknown,
		                       room.unknown == 1 ? " is" : "s are");
	return arena_printf(arena, "%s %s: wants %" PRId64 "%s%s", who, word, answer->wanted,
	                    answer_needs_packing(job) ? pods_text(arena, answer, job)
	                                              : room_text(arena, answer, room),
	                    unknown);
}

const char *answer_explain(struct arena *arena, const struct answer *answer, const struct cluster_answer *own)
{
	(void)answer;
	if (own->fit.accuracy == FIT_UNKNOWN || !answer_needs_packing(&own->job) ||
	    (!own->roles && own->fit.replicas < job_pods(&own->job)))
		return fit_explain(arena, &own->fit);
	if (own->packing.why)
		return own->packing.why;
	if (own->packing.domain)
		return arena_printf(arena, "all its pods have room in %s", own->packing.domain);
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

/* Where a role's pods go, or else what it could do by itself. NULL if there is nothing to say. */
static const char *role_text(struct arena *arena, const struct cluster_answer *own, size_t index)
{
	const struct role *role = &own->job.roles[index];
	const int64_t pods = role->pod.wanted;
	const char *who = arena_printf(arena, "%s%s%" PRId64 " pod%s", own->roles ? role->name : "",
	                               own->roles ? ", " : "", pods, plural(pods));

	if (!pods || (job_pods(&own->job) == 1 && !answer_needs_packing(&own->job)))
		return NULL;
	if (own->packing.roles)
		return arena_printf(arena, "%s: on %s", who,
		                    answer_nodes_text(arena, &own->packing.roles[index]));
	if (!own->roles)
		return NULL;
	return arena_printf(arena, "%s: by itself, room for %s%" PRId64 "; %s", who,
	                    own->roles[index].accuracy == FIT_EXACT ? "" : "at most ",
	                    own->roles[index].replicas, fit_explain(arena, &own->roles[index]));
}

static void add_note(struct arena *arena, struct strings *notes, const struct answer *answer,
                     const struct cluster_answer *own, const char *text)
{
	if (text && !strings_contain(&answer->job.doubts, text) && !strings_contain(&answer->job.notes, text))
		*ARENA_PUSH(arena, notes->items, notes->count) =
			arena_printf(arena, "%s: %s", own->name, text);
}

struct strings answer_notes(struct arena *arena, const struct answer *answer)
{
	struct strings notes = { 0 };

	strings_merge(arena, &notes, &answer->job.notes);
	strings_merge(arena, &notes, &answer->job.doubts);
	for (size_t i = 0; i < answer->cluster_count; i++) {
		const struct cluster_answer *own = &answer->clusters[i];
		const struct strings *lists[] = { &own->job.notes, &own->fit.uncounted_details,
			                          &own->fit.warnings, &own->notes };

		for (size_t role = 0; role < own->job.role_count; role++)
			add_note(arena, &notes, answer, own, role_text(arena, own, role));
		for (size_t list = 0; list < ARRAY_LEN(lists); list++)
			for (size_t j = 0; j < lists[list]->count; j++)
				add_note(arena, &notes, answer, own, lists[list]->items[j]);
	}
	return notes;
}
