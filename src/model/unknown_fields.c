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
	const char *name; /* NULL if the bucket is empty */
	uint8_t length, index;
	uint8_t inner[2]; /* the shape to go on with, if any: in a pod that is not bound, and in one that is
	                   */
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
			const struct known_field *field = &known_fields[shape][i];
			uint8_t inner = shape_is_whole(field->inner) ? field->inner : SHAPE_OPAQUE;
			struct str name = str_of(field->name);
			size_t at = hash(name);

			while (buckets[shape][at].name)
				at = (at + 1) % BUCKETS;
			buckets[shape][at] =
				(struct bucket){ name.at,
				                 (uint8_t)name.len,
				                 i,
				                 { inner, field->until_it_binds ? SHAPE_OPAQUE : inner } };
		}
	}
}

/* With a size that is constant, each comparison is one instruction and not a call. */
static inline bool same_bytes(const char *a, const char *b, size_t length)
{
	if (length < 4)
		return memcmp(a, b, length) == 0;
	if (length < 8)
		return memcmp(a, b, 4) == 0 && memcmp(a + length - 4, b + length - 4, 4) == 0;
	for (size_t at = 0; at < length - 8; at += 8)
		if (memcmp(a + at, b + at, 8) != 0)
			return false;
	return memcmp(a + length - 8, b + length - 8, 8) == 0;
}

static inline const struct bucket *find(const struct bucket *table, struct str name)
{
	for (size_t at = hash(name); table[at].name; at = (at + 1) % BUCKETS)
		if (table[at].length == name.len && same_bytes(table[at].name, name.at, name.len))
			return &table[at];
	return NULL;
}

bool fields_seen(const struct seen_fields *seen, enum shape shape, const char *name)
{
	const struct bucket *field = find(buckets[shape], str_of(name));

	return !field || (seen->by_shape[shape] >> field->index % 64 & 1);
}

struct walk {
	struct arena *arena;
	struct strings *paths;
	bool bound;
	struct seen_fields seen;
};

/* The way from the object's root to a value. */
struct step {
	const struct step *outer;
	const char *name;
	bool is_list;
};

/* NOLINTNEXTLINE(misc-no-recursion): as deep as the shapes nest. */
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

__attribute__((cold, noinline)) static void report(const struct walk *walk, const struct step *outer,
                                                   struct str name, struct jv value)
{
	AUTO_BUF struct buf path = BUF(PTRDIFF_MAX);

	if (!jv_present(value) || (jv_type(value) == JV_ARRAY && !jv_len(value)))
		return;
	put_steps(&path, outer);
	add_path(walk->arena, &path, name, walk->paths);
}

/* NOLINTNEXTLINE(misc-no-recursion): no shape contains itself. */
static void check(struct walk *walk, const struct step *outer, enum shape shape, struct jv object)
{
	const struct bucket *table = buckets[shape];
	uint64_t seen = 0;
	struct str name;
	struct jv value, item;

	JV_EACH_MEMBER (name, value, object) {
		const struct bucket *field = find(table, name);

		if (!field) {
			report(walk, outer, name, value);
			continue;
		}
		seen |= UINT64_C(1) << field->index % 64;
		enum shape inner = field->inner[walk->bound];
		if (inner == SHAPE_OPAQUE)
			continue;

		struct step step = { outer, field->name, jv_type(value) == JV_ARRAY };
		if (step.is_list)
			JV_EACH (item, value)
				check(walk, &step, inner, item);
		else
			check(walk, &step, inner, value);
	}
	walk->seen.by_shape[shape] |= seen;
}

void unknown_in_template(struct arena *arena, struct jv template, struct strings *paths)
{
	check(&(struct walk){ arena, paths }, &(struct step){ .name = "spec" }, SHAPE_POD_SPEC,
	      jv_get(template, "spec"));
}

struct seen_fields unknown_in_bound_pod(struct arena *arena, struct jv pod, struct strings *paths)
{
	struct walk walk = { arena, paths, .bound = true };

	check(&walk, NULL, SHAPE_POD, pod);
	return walk.seen;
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
