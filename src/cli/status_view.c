#include "cli/status_view.h"

#include <inttypes.h>
#include <math.h>

#include "base/buf.h"
#include "base/timestamp.h"
#include "cli/gpu_table.h"
#include "cli/table.h"
#include "model/amount.h"

#define BAR_CELLS 60
#define MAX_PODS 10
#define MAX_DECISIONS 8
#define OFFER_TERMS "OFFER\tCAPACITY\t- MARGIN\t- SYSTEM\t- SERVICES\t= FREE\tCAP\tSTEADY\tHELD\t"
#define MID_TERMS "MID OFFER\tRECLAIMABLE\tUNUSED\tUNALLOCATED\tSTATIC\tCAP\tSTEADY\tHELD\t"
#define BUDGET_TERMS "CPU BUDGET\tALLOWED\t- SERVICES\t- SYSTEM\t= FIXED\tFLOOR\t"

static const char *const resource_keys[AMOUNTS] = { "cpu", "memory" };

static const char *text_at(const json_t *object, const char *key)
{
	return str_of(json_string_value(json_object_get(object, key))).at;
}

static int64_t amount_at(const json_t *object, const char *key)
{
	const json_t *value = json_object_get(object, key);

	return json_is_integer(value) ? json_integer_value(value) : UNSET;
}

static void amount_cell(struct table *table, enum amount resource, const json_t *object, const char *key)
{
	int64_t amount = amount_at(object, key);

	table_cell(table, "%s", amount == UNSET ? "-" : AMOUNT_TEXT(resource, amount));
}

static void print_section(const struct table *table)
{
	putchar('\n');
	table_print(table);
}

/* By the agent's clock, which need not agree with ours. */
static const char *age_text(const json_t *status, const char *timestamp, char *text, size_t size)
{
	int64_t now_s, then_s;

	if (!timestamp_parse(str_of(text_at(status, "time")), &now_s) ||
	    !timestamp_parse(str_of(timestamp), &then_s))
		return "?";
	int64_t age_s = MAX(now_s - then_s, 0);
	int64_t unit_s = age_s < 120 ? 1 : age_s < 7200 ? 60 : age_s < 172800 ? 3600 : 86400;

	snprintf(text, size, "%" PRId64 "%s", age_s / unit_s,
	         unit_s == 1      ? "s"
	         : unit_s == 60   ? "m"
	         : unit_s == 3600 ? "h"
	                          : "d");
	return text;
}

static void draw_notes(const char *title, enum colour colour, const json_t *texts)
{
	for (size_t i = 0; i < json_array_size(texts); i++) {
		printf("%s%s:%s ", output_colour(colour), title, output_colour(COLOUR_NONE));
		output_line("%s", str_of(json_string_value(json_array_get(texts, i))).at);
	}
}

static bool is_dry_run(const json_t *status)
{
	return json_is_true(json_object_get(status, "dryRun"));
}

static void draw_heading(const json_t *status)
{
	const json_t *config = json_object_get(status, "config");
	char age[32];

	output_line("Node %s%s%s: %s%s, isolation %s%s, cgroup %s, up %s", text_at(status, "node"),
	            *text_at(config, "pool") ? ", pool " : "", text_at(config, "pool"),
	            strcmp(text_at(status, "mode"), "koordinator") == 0 ? "under Koordinator" : "standalone",
	            is_dry_run(status) ? ", dry run" : "", text_at(status, "isolation"),
	            json_is_true(json_object_get(status, "boosted")) ? " with boost" : "",
	            text_at(status, "cgroups"),
	            age_text(status, text_at(status, "startTime"), age, sizeof(age)));
	if (*text_at(status, "isolationTrouble"))
		output_line("Weaker isolation: %s", text_at(status, "isolationTrouble"));
	if (is_dry_run(status))
		puts("Nothing is being changed: the isolation, offer, budget and evictions are what it would "
		     "do.");
	draw_notes("Not ready", COLOUR_RED, json_object_get(status, "missing"));
	draw_notes("Refused", COLOUR_RED, json_object_get(config, "errors"));
	draw_notes("Warning", COLOUR_YELLOW, json_object_get(status, "warnings"));
	draw_notes("Ignored", COLOUR_YELLOW, json_object_get(config, "ignored"));
}

/* The glyphs differ too, so that the bar reads without colour. */
static const struct part {
	const char *key, *glyph;
	enum colour colour;
} parts[] = {
	{ "services", "█", COLOUR_BLUE },
	{ "system", "▓", COLOUR_YELLOW },
	{ "batch", "▒", COLOUR_GREEN },
	{ "idle", "·", COLOUR_DIM },
};

static void draw_bar(const char *title, enum amount resource, const json_t *usage)
{
	double total = 0, so_far = 0;
	long cells = 0;

	for (size_t i = 0; i < ARRAY_LEN(parts); i++)
		total += fmax((double)amount_at(usage, parts[i].key), 0);
	printf("%s%-8s%s", output_colour(COLOUR_BOLD), title, output_colour(COLOUR_NONE));
	if (total <= 0) {
		puts("no sample");
		return;
	}
	for (size_t i = 0; i < ARRAY_LEN(parts); i++) {
		so_far += fmax((double)amount_at(usage, parts[i].key), 0);
		fputs(output_colour(parts[i].colour), stdout);
		for (; cells < lround(so_far / total * BAR_CELLS); cells++)
			fputs(parts[i].glyph, stdout);
		fputs(output_colour(COLOUR_NONE), stdout);
	}
	printf("  %s\n      ", AMOUNT_TEXT(resource, amount_at(usage, "capacity")));
	for (size_t i = 0; i < ARRAY_LEN(parts); i++)
		printf("  %s%s%s %s %s", output_colour(parts[i].colour), parts[i].glyph,
		       output_colour(COLOUR_NONE), parts[i].key,
		       AMOUNT_TEXT(resource, amount_at(usage, parts[i].key)));
	putchar('\n');
}

static void draw_offer(const json_t *offer, bool dry_run)
{
	static const char *const columns[] = { "capacity", "margin", "system", "services", "computed",
		                               "cap",      "steady", "held",   "published" };
	AUTO_TABLE struct table table = { 0 };

	table_header(&table, dry_run ? OFFER_TERMS "WOULD PUBLISH" : OFFER_TERMS "PUBLISHED");
	for (enum amount resource = 0; resource < AMOUNTS; resource++) {
		const json_t *terms = json_object_get(offer, resource_keys[resource]);
		const char *policy = text_at(terms, "policy");

		table_cell(&table, *policy && strcmp(policy, "usage") != 0 ? "%s (%s)" : "%s%.0s",
		           resource_keys[resource], policy);
		for (size_t i = 0; i < ARRAY_LEN(columns); i++)
			amount_cell(&table, resource, terms, columns[i]);
		table_end_row(&table);
	}
	print_section(&table);
	json_int_t kept_back =
		json_integer_value(json_object_get(json_object_get(offer, "memory"), "keptBack"));
	if (kept_back > 0)
		output_line("Keeping back %s that services are predicted to need",
		            AMOUNT_TEXT(AMOUNT_MEMORY, kept_back));
	if (*text_at(offer, "withheld"))
		output_line("Not publishing: %s", text_at(offer, "withheld"));
	else if (*text_at(offer, "closed"))
		output_line("%s no more than pods hold: %s", dry_run ? "Would offer" : "Offering",
		            text_at(offer, "closed"));
}

static void draw_mid_offer(const json_t *offer, bool dry_run)
{
	static const char *const columns[] = { "reclaimable", "unused", "unallocated", "static",
		                               "cap",         "steady", "held",        "published" };
	AUTO_TABLE struct table table = { 0 };

	if (!json_is_object(offer))
		return;
	table_header(&table, dry_run ? MID_TERMS "WOULD PUBLISH" : MID_TERMS "PUBLISHED");
	for (enum amount resource = 0; resource < AMOUNTS; resource++) {
		table_cell(&table, "%s", resource_keys[resource]);
		for (size_t i = 0; i < ARRAY_LEN(columns); i++)
			amount_cell(&table, resource, json_object_get(offer, resource_keys[resource]),
			            columns[i]);
		table_end_row(&table);
	}
	print_section(&table);
	if (*text_at(offer, "withheld"))
		output_line("Not publishing: %s", text_at(offer, "withheld"));
}

static void draw_budget(const json_t *budget, bool acting)
{
	static const char *const columns[] = { "allowed", "services", "system", "budget", "floor" };
	AUTO_TABLE struct table table = { 0 };
	int64_t limit_mcpu = amount_at(budget, "limit"),
		wait_permille = amount_at(budget, "serviceWaitPermille");

	if (!json_is_object(budget)) {
		puts("\nBatch CPU is not being suppressed.");
		return;
	}
	table_header(&table, acting ? BUDGET_TERMS "IN FORCE\tCAN GET" : BUDGET_TERMS "WOULD SET\tWOULD GET");
	table_cell(&table, "%s", text_at(budget, "policy"));
	for (size_t i = 0; i < ARRAY_LEN(columns); i++)
		amount_cell(&table, AMOUNT_CPU, json_object_get(budget, "fixed"), columns[i]);
	table_cell(&table, "%s", limit_mcpu == UNSET ? "no limit" : AMOUNT_TEXT(AMOUNT_CPU, limit_mcpu));
	amount_cell(&table, AMOUNT_CPU, budget, "realLimit");
	table_end_row(&table);
	print_section(&table);
	if (*text_at(budget, "reason"))
		output_line("Why: %s", text_at(budget, "reason"));
	if (*text_at(budget, "cpus"))
		output_line("Batch %s on CPUs %s.", acting ? "runs" : "would run", text_at(budget, "cpus"));
	if (wait_permille != UNSET)
		output_line("Services wait for a CPU %.1f%% of the time.", (double)wait_permille / 10);
	if (*text_at(budget, "waitingService"))
		output_line("The worst off is %s, at %.1f%%.", text_at(budget, "waitingService"),
		            (double)amount_at(budget, "waitingServicePermille") / 10);
}

static void draw_rules(const json_t *rules, bool acting)
{
	AUTO_TABLE struct table table = { 0 };
	bool any = false;

	table_header(&table, "EVICTION\tSTATE\tEVICTED\tREADING");
	for (size_t i = 0; i < json_array_size(rules); i++) {
		const json_t *rule = json_array_get(rules, i);
		struct str state = str_of(text_at(rule, "state"));

		if (str_is(state, "off"))
			continue;
		any = true;
		table_cell(&table, "%s", text_at(rule, "rule"));
		table_cell(&table, "%s", !acting && str_is(state, "evicting") ? "would evict" : state.at);
		table_colour(&table, str_is(state, "watching")  ? COLOUR_GREEN
		                     : str_is(state, "blocked") ? COLOUR_RED
		                                                : COLOUR_YELLOW);
		table_cell(&table, "%lld", json_integer_value(json_object_get(rule, "evicted")));
		table_cell(&table, "%s", text_at(rule, "reading"));
		table_end_row(&table);
	}
	if (any)
		print_section(&table);
	else
		puts("\nNo eviction rule is on.");
}

static void draw_pods(const json_t *pods)
{
	AUTO_TABLE struct table table = { 0 };
	size_t count = json_array_size(pods);

	if (count == 0) {
		puts("\nNo batch pods.");
		return;
	}
	table_header(&table, "BATCH POD\tSTATE\tCPU\tREQUEST\tMEMORY\tREQUEST");
	for (size_t i = 0; i < MIN(count, MAX_PODS); i++) {
		const json_t *pod = json_array_get(pods, i);

		table_cell(&table, "%s/%s", text_at(pod, "namespace"), text_at(pod, "name"));
		table_cell(&table, "%s",
		           json_is_true(json_object_get(pod, "starved")) ? "Starved" : text_at(pod, "state"));
		for (enum amount resource = 0; resource < AMOUNTS; resource++) {
			amount_cell(&table, resource, json_object_get(pod, resource_keys[resource]), "used");
			amount_cell(&table, resource, json_object_get(pod, resource_keys[resource]),
			            "request");
		}
		if (*text_at(pod, "problem"))
			table_cell(&table, "%s", text_at(pod, "problem"));
		table_end_row(&table);
	}
	print_section(&table);
	if (count > MAX_PODS)
		output_line("and %zu more; -o yaml lists all", count - MAX_PODS);
}

static void draw_reports(const json_t *reports)
{
	const json_t *objects = json_object_get(reports, "objects"), *gpus = json_object_get(reports, "gpus");
	const json_t *kubelet = json_object_get(reports, "kubelet");
	AUTO_TABLE struct table table = { 0 };

	table_header(&table, "REPORT\tSTATE");
	for (size_t i = 0; i < json_array_size(objects); i++) {
		const json_t *object = json_array_get(objects, i);
		const char *error = text_at(object, "error");

		/* A cluster without Koordinator's CRDs wants no reports. */
		if (strcmp(text_at(object, "state"), "no CRD") == 0)
			continue;
		table_cell(&table, "%s", text_at(object, "kind"));
		table_cell(&table, "%s%s%s", text_at(object, "state"), *error ? ": " : "", error);
		table_colour(&table, *error ? COLOUR_RED : COLOUR_NONE);
		table_end_row(&table);
	}
	if (table.cells.len > 2)
		print_section(&table);
	if (*text_at(kubelet, "pinnedCPUs"))
		output_line("The kubelet has pinned CPUs %s.", text_at(kubelet, "pinnedCPUs"));
	if (*text_at(kubelet, "configError"))
		output_line("The kubelet's configuration is unknown: %s", text_at(kubelet, "configError"));
	if (json_is_object(gpus) && strcmp(text_at(gpus, "state"), "absent") != 0) {
		putchar('\n');
		gpu_table_print(gpus);
	}
}

static void draw_decisions(const json_t *status)
{
	const json_t *decisions = json_object_get(status, "decisions");
	AUTO_TABLE struct table table = { 0 };
	char age[32];

	if (json_array_size(decisions) == 0)
		return;
	table_header(&table, "AGE\tTOPIC\tDECISION");
	for (size_t i = 0; i < MIN(json_array_size(decisions), MAX_DECISIONS); i++) {
		const json_t *decision = json_array_get(decisions, i);

		table_cell(&table, "%s", age_text(status, text_at(decision, "time"), age, sizeof(age)));
		table_cell(&table, "%s", text_at(decision, "topic"));
		table_colour(&table,
		             strcmp(text_at(decision, "level"), "info") == 0 ? COLOUR_NONE : COLOUR_YELLOW);
		table_cell(&table, "%s", text_at(decision, "text"));
		table_end_row(&table);
	}
	print_section(&table);
}

/* Those that are off share one line. */
static void draw_controls(const json_t *controls)
{
	AUTO_TABLE struct table table = { 0 };
	AUTO_BUF struct buf off = BUF(1024);

	if (!json_array_size(controls))
		return;
	table_header(&table, "CONTROL\tSTATE\tDETAIL");
	for (size_t i = 0; i < json_array_size(controls); i++) {
		const json_t *control = json_array_get(controls, i);
		const char *state = text_at(control, "state");

		if (strcmp(state, "off") == 0) {
			buf_printf(&off, "%s%s", off.len ? ", " : "", text_at(control, "name"));
			continue;
		}
		table_cell(&table, "%s", text_at(control, "name"));
		table_colour(&table, strcmp(state, "failing") == 0 ? COLOUR_YELLOW : COLOUR_NONE);
		table_cell(&table, "%s", strcmp(state, "inForce") == 0 ? "in force" : state);
		table_cell(&table, "%s", text_at(control, "text"));
		table_end_row(&table);
	}
	if (off.len) {
		table_cell(&table, "others");
		table_cell(&table, "off");
		table_cell(&table, "%s", buf_cstr(&off));
		table_end_row(&table);
	}
	print_section(&table);
}

void status_draw(const json_t *status)
{
	const json_t *usage = json_object_get(status, "usage");
	bool acting = !json_is_false(json_object_get(status, "acting"));

	draw_heading(status);
	putchar('\n');
	draw_bar("CPU", AMOUNT_CPU, json_object_get(usage, "cpu"));
	draw_bar("Memory", AMOUNT_MEMORY, json_object_get(usage, "memory"));
	draw_offer(json_object_get(status, "offer"), is_dry_run(status));
	draw_mid_offer(json_object_get(status, "midOffer"), is_dry_run(status));
	draw_budget(json_object_get(status, "budget"), acting);
	draw_rules(json_object_get(status, "eviction"), acting);
	draw_pods(json_object_get(status, "batchPods"));
	draw_controls(json_object_get(status, "controls"));
	draw_reports(json_object_get(status, "reports"));
	draw_decisions(status);
}
