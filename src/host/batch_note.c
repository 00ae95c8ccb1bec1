#include "host/batch_note.h"

#include <inttypes.h>
#include <stdio.h>

#include "model/pod.h"

bool batch_note_read(struct cgroup cg, struct batch_note *out)
{
	int64_t numbers[3];
	char space[256];

	if (cgroup_note_read(cg, "batch", space, sizeof(space)) < 0)
		return false;
	struct str text = str_of(space);
	for (size_t i = 0; i < ARRAY_LEN(numbers); i++) {
		struct str word;
		if (!str_word(&text, &word) || !str_to_int(word, &numbers[i]))
			return false;
	}
	*out = (struct batch_note){ MAX(numbers[1], 0), numbers[2] > 0 ? numbers[2] : NO_LIMIT };
	return true;
}

int batch_note_write(struct cgroup cg, const struct batch_note *note)
{
	char text[64];

	if (!note)
		return cgroup_note_write(cg, "batch", NULL);
	snprintf(text, sizeof(text), "1 %" PRId64 " %" PRId64, note->request_mcpu,
	         note->limit_mcpu == NO_LIMIT ? -1 : note->limit_mcpu);
	return cgroup_note_write(cg, "batch", text);
}
