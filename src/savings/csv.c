#include "savings/csv.h"

#include "base/mem.h"
#include "savings/report.h"

static const struct field {
	const char *key, *title;
} amounts[] = {
	{ "allocatable", "allocatable" },
	{ "requested", "requested" },
	{ "used", "used" },
	{ "offered", "offered" },
	{ "batchRequested", "batch_requested" },
	{ "harvested", "harvested" },
	{ "lost", "lost" },
	{ "jobsRequested", "jobs_requested" },
	{ "jobsUsed", "jobs_used" },
	{ "movable", "movable" },
}, moneys[] = { { "saved", "saved" }, { "lost", "lost" }, { "movable", "movable" }, { "offered", "offered" } },
  counts[] = { { "nodes", "nodes" }, { "dryRunNodes", "dry_run_nodes" }, { "evictions", "evictions" } };

static const struct group {
	const char *key; /* in a row; NULL is the row itself */
	const char *prefix, *suffix;
	const struct field *fields;
	size_t count;
	double unit;
} groups[] = {
	{ NULL, "", "", counts, ARRAY_LEN(counts), 1 },
	{ "cpu", "", "_cores", amounts, ARRAY_LEN(amounts), 1 },
	{ "memory", "", "_gib", amounts, ARRAY_LEN(amounts), BYTES_PER_GIB },
	{ "money", "money_", "", moneys, ARRAY_LEN(moneys), 1 },
	{ "moneyPerMonth", "money_", "_per_month", moneys, ARRAY_LEN(moneys), 1 },
};

/* An apostrophe goes before what would start a formula, also where a semicolon might start a new cell. */
static void put_text(const json_t *value, FILE *out)
{
	AUTO_FREE char *text = xstrdup(json_string_value(value) ?: "");

	str_defuse(text);
	bool quoted = strpbrk(text, ",;\"");
	bool starts_cell = true;
	fputs(quoted ? ",\"" : ",", out);
	for (const char *c = text; *c; c++) {
		if (starts_cell && strchr("=+-@", *c))
			putc('\'', out);
		if (*c == '"')
			putc('"', out);
		putc(*c, out);
		starts_cell = *c == ';' || (starts_cell && (*c == ' ' || *c == '"'));
	}
	fputs(quoted ? "\"" : "", out);
}

/* What is not known is an empty cell. */
static void put_number(const json_t *value, double unit, FILE *out)
{
	char text[64];

	snprintf(text, sizeof(text), "%.6f", json_number_value(value) / unit);
	struct str digits = str_of(json_is_number(value) ? text : "");
	while (str_chop(&digits, "0"))
		continue;
	str_chop(&digits, ".");
	fprintf(out, ",%.*s", STR_ARG(digits));
}

static void put_row(const json_t *report, const char *scope, const json_t *pool, const json_t *namespace,
                    FILE *out)
{
	const json_t *row = namespace ?: pool ?: json_object_get(report, "cluster");

	fputs(scope, out);
	put_text(json_object_get(pool, "name"), out);
	put_text(json_object_get(namespace, "name"), out);
	put_text(json_object_get(report, "start"), out);
	put_text(json_object_get(report, "end"), out);
	put_number(json_object_get(report, "hours"), 1, out);
	for (const struct group *group = groups; group < groups + ARRAY_LEN(groups); group++) {
		const json_t *values = group->key ? json_object_get(row, group->key) : row;

		for (size_t i = 0; i < group->count; i++)
			put_number(json_object_get(values, group->fields[i].key), group->unit, out);
	}
	putc('\n', out);
}

void savings_csv(const json_t *report, FILE *out)
{
	size_t i, j;
	json_t *pool, *namespace;

	fputs("scope,pool,namespace,start,end,hours", out);
	for (const struct group *group = groups; group < groups + ARRAY_LEN(groups); group++)
		for (i = 0; i < group->count; i++)
			fprintf(out, ",%s%s%s", group->prefix, group->fields[i].title, group->suffix);
	putc('\n', out);
	put_row(report, "cluster", NULL, NULL, out);
	json_array_foreach (json_object_get(report, "pools"), i, pool)
		put_row(report, "pool", pool, NULL, out);
	json_array_foreach (json_object_get(report, "namespaces"), i, namespace)
		put_row(report, "namespace", NULL, namespace, out);
	json_array_foreach (json_object_get(report, "pools"), i, pool)
		json_array_foreach (json_object_get(pool, "namespaces"), j, namespace)
			put_row(report, "pool_namespace", pool, namespace, out);
}
