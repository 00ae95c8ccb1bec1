#include "fleet/roster.h"

#include "base/arena.h"

struct roster_entry *roster_add(struct roster *roster, struct source *source)
{
	struct roster_entry *entry = VEC_PUSH(&roster->entries);
	const char *why;

	entry->name = xstrdup(source->name);
	entry->status = source_status(source);
	entry->copies = shared_copies(source->shared);
	if (source_cluster(source, &why))
		entry->shared = shared_hold(source->shared);
	else
		entry->why_unknown = xstrdup(why);
	return entry;
}

void roster_free(struct roster *roster)
{
	VEC_EACH (entry, &roster->entries) {
		shared_release(entry->shared);
		grades_free(&entry->grades);
		free(entry->why_unknown);
		free(entry->name);
	}
	free(roster->entries.at);
	*roster = (struct roster){ 0 };
}

struct cluster_pin roster_pin(struct arena *arena, const struct roster_entry *entry, const char **why)
{
	struct cluster_pin pin = entry->shared ? shared_pin(entry->shared) : (struct cluster_pin){ 0 };

	*why = pin.cluster ? cluster_why_unknown(pin.cluster) : entry->why_unknown;
	if (*why) {
		*why = arena_strdup(arena, *why);
		shared_unpin(&pin);
	}
	return pin;
}
