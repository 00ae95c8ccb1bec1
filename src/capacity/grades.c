#include "capacity/grades.h"

#include <inttypes.h>

#include "base/mem.h"

#define GIB (INT64_C(1) << 30)

/* A grade as it was written, and where. */
struct entry {
	int64_t number;
	size_t position;
	const json_t *ranges;
};

static struct grades grades_new(size_t count, size_t resource_count)
{
	struct grades grades = {
		.resources = xcalloc(resource_count, sizeof(*grades.resources)),
		.resource_count = resource_count,
		.items = xcalloc(count, sizeof(*grades.items)),
		.count = count,
	};

	for (size_t i = 0; i < count; i++)
		grades.items[i].mins = xcalloc(resource_count, sizeof(struct quantity));
	return grades;
}

void grades_default(struct grades *ret)
{
	static const struct {
		int64_t cpus, memory_gib;
	} mins[] = { { 0, 0 },    { 1, 4 },    { 2, 16 },   { 4, 32 },    { 8, 64 },
		     { 16, 128 }, { 32, 256 }, { 64, 512 }, { 128, 1024 } };

	*ret = grades_new(ARRAY_LEN(mins), 2);
	ret->resources[0] = xstrdup("cpu");
	ret->resources[1] = xstrdup("memory");
	for (size_t i = 0; i < ret->count; i++) {
		ret->items[i].number = (int64_t)i;
		ret->items[i].mins[0] = quantity_of(mins[i].cpus, QUANTITY_DECIMAL);
		ret->items[i].mins[1] = quantity_of(mins[i].memory_gib * GIB, QUANTITY_BINARY);
	}
}

void grades_copy(const struct grades *grades, struct grades *ret)
{
	*ret = grades_new(grades->count, grades->resource_count);
	for (size_t i = 0; i < grades->resource_count; i++)
		ret->resources[i] = xstrdup(grades->resources[i]);
	for (size_t i = 0; i < grades->count; i++) {
		ret->items[i].number = grades->items[i].number;
		memcpy(ret->items[i].mins, grades->items[i].mins,
		       grades->resource_count * sizeof(struct quantity));
	}
}

void grades_free(struct grades *grades)
{
	for (size_t i = 0; i < grades->resource_count; i++)
		free(grades->resources[i]);
	for (size_t i = 0; i < grades->count; i++)
		free(grades->items[i].mins);
	free(grades->resources);
	free(grades->items);
	*grades = (struct grades){ 0 };
}

static int read_entry(const json_t *grade, size_t position, struct entry *ret, struct err *err)
{
	const json_t *number = json_object_get(grade, "grade"), *ranges = json_object_get(grade, "ranges");

	if (!json_is_object(grade))
		return err_set(err, EINVAL, "[%zu]: not a grade, with `grade` and `ranges`", position);
	/* Karmada reads a missing number as 0. */
	if (number && (!json_is_integer(number) || json_integer_value(number) < 0))
		return err_set(err, EINVAL, "[%zu].grade: not a whole number of 0 or more", position);
	if (json_array_size(ranges) == 0)
		return err_set(err, EINVAL, "[%zu].ranges: a grade needs a list of {name, min, max}",
		               position);
	if (json_array_size(ranges) > GRADES_MAX_RESOURCES)
		return err_set(err, EFBIG, "[%zu].ranges: more than %d resources", position,
		               GRADES_MAX_RESOURCES);
	*ret = (struct entry){ json_integer_value(number), position, ranges };
	return 0;
}

static int compare_entries(const void *left, const void *right)
{
	const struct entry *a = left, *b = right;

	return COMPARE(a->number, b->number) ?: COMPARE(a->position, b->position);
}

/* An error starts with the key. */
static int read_bound(const json_t *range, const char *key, struct quantity *ret, struct err *err)
{
	const json_t *value = json_object_get(range, key);

	if (!json_is_string(value) && !json_is_number(value))
		return err_set(err, EINVAL, "%s: needs a quantity, such as 4 or 16Gi", key);

	AUTO_FREE char *number = json_dumps(value, JSON_ENCODE_ANY | JSON_REAL_PRECISION(15));
	if (quantity_parse(str_of(json_string_value(value) ?: number), ret, err) < 0)
		return err_wrap(err, "%s", key);
	return 0;
}

/* The first grade names the resources; the others repeat them. */
static int read_name(struct grades *grades, size_t grade, size_t column, const json_t *range, struct err *err)
{
	const char *name = json_string_value(json_object_get(range, "name"));

	if (!name || !*name)
		return err_set(err, EINVAL, "name: needs a resource's name, such as cpu");
	if (grade > 0 && strcmp(name, grades->resources[column]) != 0)
		return err_set(err, EINVAL,
		               "name: %s, where grade %" PRId64 " has %s; "
		               "every grade needs the same resources in the same order",
		               name, grades->items[0].number, grades->resources[column]);
	if (grade > 0)
		return 0;
	for (size_t i = 0; i < column; i++)
		if (strcmp(name, grades->resources[i]) == 0)
			return err_set(err, EINVAL, "name: %s is in this grade twice", name);
	grades->resources[column] = xstrdup(name);
	return 0;
}

/* `reached` is where the grade below ends, and becomes where this one does. */
static int read_range(struct grades *grades, size_t grade, size_t column, const json_t *range,
                      struct quantity *reached, struct err *err)
{
	struct quantity min = { 0 }, max = quantity_of(INT64_MAX, QUANTITY_DECIMAL);
	char one[QUANTITY_TEXT_SIZE], other[QUANTITY_TEXT_SIZE];

	/* Karmada overwrites the outermost bounds, so they may say anything or be left out. */
	if (read_name(grades, grade, column, range, err) < 0 ||
	    (grade > 0 && read_bound(range, "min", &min, err) < 0) ||
	    (grade + 1 < grades->count && read_bound(range, "max", &max, err) < 0))
		return -err->code;
	if (max.nano <= min.nano)
		return err_set(err, EINVAL, "max: %s must be greater than the min, %s",
		               quantity_format(max, one), quantity_format(min, other));
	if (min.nano != reached->nano)
		return err_set(err, EINVAL,
		               "min: %s starts at %s, but ends at %s in grade %" PRId64 "; ranges must meet",
		               grades->resources[column], quantity_format(min, one),
		               quantity_format(*reached, other), grades->items[grade - 1].number);
	grades->items[grade].mins[column] = min;
	*reached = max;
	return 0;
}

static int read_grade(struct grades *grades, size_t grade, const struct entry *entry,
                      struct quantity *reached, struct err *err)
{
	struct err cause;

	if (grade > 0 && entry->number == grades->items[grade - 1].number)
		return err_set(err, EINVAL, "[%zu].grade: there is already a grade %" PRId64, entry->position,
		               entry->number);
	if (json_array_size(entry->ranges) != grades->resource_count)
		return err_set(err, EINVAL, "[%zu].ranges: there are %zu, but grade %" PRId64 " has %zu",
		               entry->position, json_array_size(entry->ranges), grades->items[0].number,
		               grades->resource_count);
	grades->items[grade].number = entry->number;
	for (size_t i = 0; i < grades->resource_count; i++)
		if (read_range(grades, grade, i, json_array_get(entry->ranges, i), &reached[i], &cause) < 0)
			return err_set(err, cause.code, "[%zu].ranges[%zu].%s", entry->position, i,
			               cause.text);
	return 0;
}

int grades_from_json(const json_t *list, struct grades *ret, struct err *err)
{
	size_t count = json_array_size(list);
	struct entry entries[GRADES_MAX];
	struct quantity reached[GRADES_MAX_RESOURCES] = { 0 };

	if (list && !json_is_null(list) && !json_is_array(list))
		return err_set(err, EINVAL, "not a list of grades");
	if (count > GRADES_MAX)
		return err_set(err, EFBIG, "[%d]: more than %d grades", GRADES_MAX, GRADES_MAX);
	if (count == 0) {
		grades_default(ret);
		return 0;
	}
	for (size_t i = 0; i < count; i++) {
		int r = read_entry(json_array_get(list, i), i, &entries[i], err);

		if (r < 0)
			return r;
	}
	sort_array(entries, count, sizeof(*entries), compare_entries);

	AUTO_GRADES struct grades grades = grades_new(count, json_array_size(entries[0].ranges));
	for (size_t i = 0; i < count; i++)
		if (read_grade(&grades, i, &entries[i], reached, err) < 0)
			return -err->code;
	*ret = grades;
	grades = (struct grades){ 0 };
	return 0;
}
