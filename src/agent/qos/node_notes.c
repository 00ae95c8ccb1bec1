#include "agent/qos/node_notes.h"

enum {
	NOTE_SIZE = 32 << 10
};

json_t *node_notes_of(struct node_notes *notes, const struct context *context, const char *name)
{
	uint64_t generation = context->view->kubepods_generation * 2 + context->writer->acting;

	if (notes->entries && notes->kubepods_generation == generation)
		return notes->entries;
	AUTO_FREE char *text = xcalloc(1, NOTE_SIZE);
	cgroup_note_read(class_cgroup(context->view, QOS_GUARANTEED), name, text, NOTE_SIZE);
	json_auto_t *stored = json_loads(text, 0, NULL);
	notes->entries = notes->entries ?: json_object();
	json_object_update(notes->entries, stored);
	notes->kubepods_generation = generation;
	return notes->entries;
}

void node_notes_set(struct node_notes *notes, const struct context *context, const char *name,
                    const char *key, const char *text)
{
	json_t *entries = node_notes_of(notes, context, name);

	if (!context->writer->acting || (!text && !json_object_get(entries, key)))
		return;
	if (text)
		json_object_set_new(entries, key, json_string(text));
	else
		json_object_del(entries, key);
	AUTO_FREE char *note = json_object_size(entries) ? json_dumps(entries, JSON_COMPACT) : NULL;
	cgroup_note_write(class_cgroup(context->view, QOS_GUARANTEED), name, note);
}

void node_notes_clear(void *notes)
{
	json_decref(((struct node_notes *)notes)->entries);
}
