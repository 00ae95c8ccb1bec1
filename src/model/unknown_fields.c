/* Finds the fields that known_fields.c lacks. It runs on every pod of a cluster, so it makes one pass, and
 * builds a path only for a field that it reports. */
#include "base/buf.h"
#include "base/mem.h"
#include "model/known_fields.h"

enum {
	BUCKETS = 128, /* more than any shape has fields */
	PATHS_MAX = 8,
	NAME_MAX_BYTES = 64,
};

struct bucket {
	uint8_t length; /* of the name; 0 if the bucket is empty */
	uint8_t index;
};

/* Filled before main() runs, and only read afterwards. */
static struct bucket buckets[SHAPE_METADATA][BUCKETS];

static size_t hash(struct str name)
{
	const unsigned char *bytes = (const unsigned char *)name.at;

	return (name.len * 37 + (size_t)bytes[0] * 11 + (size_t)bytes[name.len / 2] * 5) % BUCKETS;
}

__attribute__((constructor)) static void fill_buckets(void)
{
	for (int shape = SHAPE_OPAQUE + 1; shape_is_whole(shape); shape++) {
		for (uint8_t i = 0; known_fields[shape][i].name; i++) {
			struct str name = str_of(known_fields[shape][i].name);
			size_t at = hash(name);

			while (buckets[shape][at].length)
				at = (at + 1) % BUCKETS;
			buckets[shape][at] = (struct bucket){ (uint8_t)name.len, i };
		}
	}
}

static const struct known_field *find(enum shape shape, struct str name)
{
	for (size_t at = hash(name); buckets[shape][at].length; at = (at + 1) % BUCKETS) {
		const struct known_field *field = &known_fields[shape][buckets[shape][at].index];

		if (buckets[shape][at].length == name.len && memcmp(field->name, name.at, name.len) == 0)
			return field;
	}
	return NULL;
}

struct walk {
	struct arena *arena;
	struct strings *paths;
	bool bound;
};

/* The way from the object's root to a value. */
struct step {
	const struct step *outer;
	const char *name;
	bool is_list;
};

static void put_steps(struct buf *path, const struct step *step)
{
	if (!step)
		return;
	put_steps(path, step->outer);
	buf_printf(path, "%s%s.", step->name, step->is_list ? "[]" : "");
}

/* Ends the path with someone else's text, cut short and made printable. */
static void add_path(struct arena *arena, struct buf *path, struct str text, struct strings *paths)
{
	for (size_t i = 0; i < MIN(text.len, (size_t)NAME_MAX_BYTES); i++)
		buf_putc(path, text.at[i] >= ' ' && text.at[i] <= '~' ? text.at[i] : '?');
	if (paths->count < PATHS_MAX && !strings_contain(paths, buf_cstr(path)))
		*ARENA_PUSH(arena, paths->items, paths->count) = arena_strdup(arena, buf_cstr(path));
}

static void report(const struct walk *walk, const struct step *outer, struct str name, struct jv value)
{
	AUTO_BUF struct buf path = BUF(PTRDIFF_MAX);

	if (!jv_present(value) || (jv_type(value) == JV_ARRAY && !jv_len(value)))
		return;
	put_steps(&path, outer);
	add_path(walk->arena, &path, name, walk->paths);
}

static void check(const struct walk *walk, const struct step *outer, enum shape shape, struct jv object)
{
	struct str name;
	struct jv value, item;

	JV_EACH_MEMBER (name, value, object) {
		const struct known_field *field = find(shape, name);

		if (!field)
			report(walk, outer, name, value);
		if (!field || !shape_is_whole(field->inner) || (walk->bound && field->until_it_binds))
			continue;

		struct step step = { outer, field->name, jv_type(value) == JV_ARRAY };
		if (step.is_list)
			JV_EACH (item, value)
				check(walk, &step, field->inner, item);
		else
			check(walk, &step, field->inner, value);
	}
}

void unknown_in_template(struct arena *arena, struct jv template, struct strings *paths)
{
	check(&(struct walk){ arena, paths }, &(struct step){ .name = "spec" }, SHAPE_POD_SPEC,
	      jv_get(template, "spec"));
}

void unknown_in_bound_pod(struct arena *arena, struct jv pod, struct strings *paths)
{
	check(&(struct walk){ arena, paths, .bound = true }, NULL, SHAPE_POD, pod);
}

void unknown_in_node(struct arena *arena, struct jv node, struct strings *paths)
{
	check(&(struct walk){ arena, paths }, NULL, SHAPE_NODE, node);
}

void unknown_value(struct arena *arena, const char *path, const char *value, struct strings *paths)
{
	AUTO_BUF struct buf text = BUF(PTRDIFF_MAX);

	buf_printf(&text, "%s: ", path);
	add_path(arena, &text, str_of(value), paths);
}
