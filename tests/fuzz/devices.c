#include "fuzz.h"

#include "cel/cel.h"
#include "cel/pattern.h"

/* An expression, and the text of a device's attributes. The two also serve as a pattern and its text. */
FUZZ_TARGET(cel)
{
	AUTO_ARENA struct arena arena = { 0 };
	struct str source = fuzz_part(&input);
	AUTO_FREE char *text = str_dup(input);
	struct cel_entry entries[] = {
		{ "d", "i", "3", CEL_ENTRY_INT },       { "d", "b", "true", CEL_ENTRY_BOOL },
		{ "d", "s", text, CEL_ENTRY_STRING },   { "d", "v", text, CEL_ENTRY_VERSION },
		{ "d", "q", text, CEL_ENTRY_CAPACITY }, { "e", "l", "", CEL_ENTRY_OTHER },
	};
	struct cel_device device = { "d", entries, ARRAY_LEN(entries) };
	const struct cel_node *root;
	struct err err;

	pattern_search(source, input, &(int64_t){ CEL_STEPS_MAX });
	if (cel_parse(&arena, source, &root, &err) < 0)
		return;
	struct cel_outcome outcome = cel_judge(root, &device);
	REQUIRE((outcome.verdict >= CEL_FAILS) == (*outcome.why != 0));

	/* Devices are judged once for all that differ only in what was not read. */
	for (size_t i = 0; i < ARRAY_LEN(entries); i++)
		if (!(outcome.read >> i & 1))
			entries[i].text = "0";
	REQUIRE(cel_judge(root, &device).verdict == outcome.verdict);
}
