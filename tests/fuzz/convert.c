/* Editing YAML in place, and conversion, whose annotations anyone may have written. */
#include "base/yaml.h"
#include "base/yaml_patch.h"
#include "convert/file.h"
#include "fuzz.h"

#define OUTPUT_MAX_BYTES (1 << 20)

/* The first part is edited to say what the second does. yaml_patch checks that itself, or refuses. */
void fuzz_yaml_patch(struct str input)
{
	struct str text = fuzz_part(&input);
	AUTO_YAML_DOCS struct yaml_docs old = { 0 };
	AUTO_YAML_DOCS struct yaml_docs new = { 0 };
	AUTO_BUF struct buf out = BUF(OUTPUT_MAX_BYTES);
	json_auto_t *values = json_array();
	struct err err;

	if (!str_ends(text, "\n") || (unsigned char)text.at[0] >= 0xef ||
	    yaml_parse(text.at, text.len, "old", &old, &err) < 0 ||
	    yaml_parse(input.at, input.len, "new", &new, &err) < 0)
		return;
	for (size_t i = 0; i < old.count; i++)
		json_array_append(values, (i < new.count ? new : old).docs[i].value);

	int rc = yaml_patch(text, "old", values, &out, &err);
	REQUIRE(new.count > 0 || (rc == 0 && str_equal(buf_str(&out), text)));
}

static bool run(convert_fn convert, struct str text, struct buf *out, size_t *changed)
{
	const struct convert_options options = { 0 };
	AUTO_CONVERT_REPORT struct convert_report report = { 0 };
	struct err err;
	int rc = convert_file(text, "input", convert, &options, out, &report, &err);

	*changed = report.changed;
	return rc == 0;
}

static bool say_the_same(struct str a, struct str b)
{
	AUTO_YAML_DOCS struct yaml_docs first = { 0 };
	AUTO_YAML_DOCS struct yaml_docs second = { 0 };
	struct err err;
	bool same = yaml_parse(a.at, a.len, "a", &first, &err) == 0 &&
	            yaml_parse(b.at, b.len, "b", &second, &err) == 0 && first.count == second.count;

	for (size_t i = 0; same && i < first.count; i++)
		same = json_equal(first.docs[i].value, second.docs[i].value);
	return same;
}

void fuzz_convert(struct str input)
{
	AUTO_BUF struct buf undone = BUF(OUTPUT_MAX_BYTES);
	AUTO_BUF struct buf converted = BUF(OUTPUT_MAX_BYTES);
	AUTO_BUF struct buf again = BUF(OUTPUT_MAX_BYTES);
	AUTO_BUF struct buf restored = BUF(OUTPUT_MAX_BYTES);
	size_t changed;
	bool is_original = run(convert_reverse, input, &undone, &changed) && changed == 0;

	if (!run(convert_object, input, &converted, &changed) || !is_original || !str_ends(input, "\n"))
		return;
	REQUIRE(run(convert_object, buf_str(&converted), &again, &changed) && changed == 0);
	if (run(convert_reverse, buf_str(&converted), &restored, &changed))
		REQUIRE(say_the_same(input, buf_str(&restored)));
}
