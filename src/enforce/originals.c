#include "enforce/originals.h"

#include <inttypes.h>
#include <stdio.h>

enum {
	HELD_NOTE_SIZE = 1024,
	ORIGINAL_NOTE_SIZE = 80,
};

unsigned held_note_read(struct cgroup pod)
{
	char note[HELD_NOTE_SIZE] = "";
	unsigned held = 0;

	cgroup_note_read(pod, "held", note, sizeof(note));
	for (struct str names = str_of(note), name; str_word(&names, &name);)
		for (enum control_id id = 0; id < CONTROLS; id++)
			held |= (unsigned)str_is(name, controls[id].name) << id;
	return held;
}

void held_note_write(struct cgroup pod, unsigned held)
{
	AUTO_BUF struct buf note = BUF(HELD_NOTE_SIZE - 1);

	for (enum control_id id = 0; id < CONTROLS; id++)
		if (held >> id & 1)
			buf_printf(&note, "%s%s", note.len ? " " : "", controls[id].name);
	cgroup_note_write(pod, "held", note.at);
}

int64_t original_value(const struct control *control, struct cgroup cg, int64_t current, bool after_koordlet)
{
	char note[ORIGINAL_NOTE_SIZE] = "";
	int64_t values[3];
	size_t count = 0;

	cgroup_note_read(cg, control->name, note, sizeof(note));
	for (struct str words = str_of(note), word;
	     count < ARRAY_LEN(values) && str_word(&words, &word) && str_to_int(word, &values[count]);)
		count++;
	if (count == ARRAY_LEN(values) && (current == values[1] || current == values[2]))
		return values[0];
	if (after_koordlet && control->set_by_koordlet)
		return control->original == ORIGINAL_CEILING ? NO_LIMIT : 0;
	return current;
}

int64_t original_target(const struct control *control, int64_t original, struct desired desired,
                        struct control_value current)
{
	if (control->original == ORIGINAL_SCALED ? original == NO_LIMIT : desired.undo)
		return original;
	int64_t target = control_target(control, desired, current);
	return control->original == ORIGINAL_CEILING ? MIN(target, original) : target;
}

void original_note_write(const struct control *control, struct cgroup cg, int64_t original, int64_t target,
                         int64_t current)
{
	char note[ORIGINAL_NOTE_SIZE];

	snprintf(note, sizeof(note), "%" PRId64 " %" PRId64 " %" PRId64, original, target, current);
	cgroup_note_write(cg, control->name, note);
}

void original_note_remove(const struct control *control, struct cgroup cg)
{
	cgroup_note_write(cg, control->name, NULL);
}
