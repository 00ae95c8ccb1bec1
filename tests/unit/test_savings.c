/* The savings report: its sums, its CSV, and what it reads. tests/e2e/test_savings*.py run the queries. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <inttypes.h>
#include <math.h>
#include <regex.h>

#include "savings/csv.h"
#include "savings/period.h"
#include "savings/promql.h"
#include "savings/report.h"
#include "savings/scrape.h"

static const struct prices priced = { { 0.5, 0.25 } }, unpriced = { { NAN, NAN } };

/* Averages over the sheet's two hours. */
static void add(struct sheet *sheet, const char *pool, const char *namespace, const char *kind, double cores,
                double gib)
{
	sheet->seconds = 7200;
	sheet_add(sheet, &(struct growth){ SERIES_CPU, pool, namespace, kind, .amount = cores * 7200 });
	sheet_add(sheet, &(struct growth){ SERIES_MEMORY, pool, namespace, kind,
	                                   .amount = gib * BYTES_PER_GIB * 7200 });
}

/* By a path such as "pools.0.cpu.used". */
static const json_t *at(const json_t *json, const char *path)
{
	int64_t index;

	for (struct str rest = str_of(path), step; str_next(&rest, '.', &step);)
		json = str_to_int(step, &index) ? json_array_get(json, (size_t)index)
		                                : json_object_getn(json, step.at, step.len);
	assert_non_null(json);
	return json;
}

#define assert_figure(report, path, expected)                                                                \
	do {                                                                                                 \
		assert_true(json_is_number(at(report, path)));                                               \
		assert_float_equal(json_number_value(at(report, path)), expected, 1e-4);                     \
	} while (0)

static void what_is_saved_is_harvested_less_lost(void **state)
{
	AUTO_SHEET struct sheet sheet = { 0 };

	add(&sheet, "a", "", "offered", 10, 40);
	add(&sheet, "a", "etl", "harvested", 3, 8);
	add(&sheet, "b", "etl", "harvested", 1, 4);
	add(&sheet, "b", "etl", "lost", 2, 4);
	add(&sheet, "b", "etl", "of_a_later_agent", 2, 4);
	add(&sheet, "b", "etl", "harvested", NAN, -1);
	json_auto_t *report = savings_report(&sheet, &priced);
	assert_figure(report, "cluster.money.saved", 2 * (2 * 0.5 + 8 * 0.25));
	assert_figure(report, "cluster.moneyPerMonth.saved", 730 * 3);
	assert_figure(report, "cluster.money.offered", 30);
	assert_figure(report, "pools.1.money.saved", -1);
	assert_figure(report, "pools.0.namespaces.0.cpu.harvested", 3);
	assert_int_equal(json_array_size(at(report, "namespaces")), 1);
	assert_figure(report, "namespaces.0.cpu.harvested", 4);
	assert_true(json_is_null(at(report, "namespaces.0.cpu.offered")));

	json_auto_t *plain = savings_report(&sheet, &unpriced);
	assert_true(json_is_null(at(plain, "cluster.money")));
	sheet.live = true;
	json_auto_t *live = savings_report(&sheet, &priced);
	assert_true(json_is_null(at(live, "cluster.cpu.lost")) &&
	            json_is_null(at(live, "cluster.evictions")));
	assert_figure(live, "cluster.moneyPerMonth.saved", 730 * 5);
}

static void only_jobs_that_fit_in_the_spare_offer_could_move(void **state)
{
	static const struct {
		double offered_cores, offered_gib, held_cores, jobs_requested_cores, movable_cores;
	} cases[] = {
		{ 100, 100, 0, 8, 2 }, { 4, 100, 0, 8, 1 }, { 100, 4, 0, 8, 0.5 }, { 10, 100, 8, 8, 0.5 },
		{ 10, 100, 12, 8, 0 }, { 1, 100, 0, 0, 1 }, { 0, 0, 0, 8, 0 },
	};

	for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
		AUTO_SHEET struct sheet sheet = { 0 };

		add(&sheet, "web", "", "offered", cases[i].offered_cores, cases[i].offered_gib);
		add(&sheet, "web", "shop", "services_used", 50, 50);
		add(&sheet, "web", "etl", "batch_requested", cases[i].held_cores, 0);
		add(&sheet, "jobs", "etl", "jobs_requested", cases[i].jobs_requested_cores, 16);
		add(&sheet, "jobs", "etl", "jobs_used", 2, 1);
		json_auto_t *report = savings_report(&sheet, &priced);
		assert_figure(report, "cluster.cpu.movable", cases[i].movable_cores);
		assert_figure(report, "pools.0.cpu.movable", cases[i].movable_cores);
		assert_figure(report, "pools.1.cpu.movable", 0);
	}
}

static void no_name_becomes_a_formula(void **state)
{
	static const char *const cases[][2] = {
		{ "=1+1", "'=1+1" },     { "@SUM(A1)", "'@SUM(A1)" },
		{ " -2", " '-2" },       { "a,\"b\"", "\"a,\"\"b\"\"\"" },
		{ "a;=1", "\"a;'=1\"" }, { "\t=1\n", "?=1?" },
		{ "spot-4", "spot-4" },
	};

	for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
		AUTO_SHEET struct sheet sheet = { 0 };
		AUTO_FREE char *text = NULL, *row = xasprintf("\npool,%s,,", cases[i][1]);
		size_t len;

		add(&sheet, cases[i][0], "", "offered", 100, 1.5);
		json_auto_t *report = savings_report(&sheet, &unpriced);
		FILE *out = open_memstream(&text, &len);
		savings_csv(report, out);
		fclose(out);
		assert_non_null(strstr(text, row));
		assert_non_null(strstr(text, ",0,100,0,0,0,0,0,0,0,0,0,1.5,0,0,0,0,0,0,,,,,,,,\n"));
	}
}

static void the_pattern_for_young_series_compares_numbers(void **state)
{
	unsigned seed = 7;

	for (int round = 0; round < 200; round++) {
		AUTO_BUF struct buf pattern = BUF(1024);
		int64_t least = round ? INT64_C(1500000000) + rand_r(&seed) % 900000000 : 1799999999;
		regex_t compiled;

		buf_puts(&pattern, "^(");
		promql_at_least(&pattern, least);
		buf_puts(&pattern, ")$");
		assert_int_equal(regcomp(&compiled, buf_cstr(&pattern), REG_EXTENDED | REG_NOSUB), 0);
		for (int64_t reach = 2; reach < 400000000; reach *= 3) {
			int64_t since = least + rand_r(&seed) % (2 * reach) - reach;
			AUTO_FREE char *text = xasprintf("%" PRId64, since);

			assert_int_equal(regexec(&compiled, text, 0, NULL, 0) == 0, since >= least);
		}
		regfree(&compiled);
	}
}

static void a_matcher_stays_text(void **state)
{
	static const char *const bad[] = { "", "cluster", "=a", "a b=c", "1a=b", "a=~b", "a!=b" };
	AUTO_BUF struct buf matchers = BUF(256);
	struct err err;

	for (size_t i = 0; i < ARRAY_LEN(bad); i++)
		assert_int_equal(promql_add_matcher(&matchers, bad[i], &err), -EINVAL);
	assert_int_equal(promql_add_matcher(&matchers, "a=\"prod\"", &err), 0);
	assert_int_equal(promql_add_matcher(&matchers, "b=x\"} or up{\\\n", &err), 0);
	assert_string_equal(buf_cstr(&matchers), "a=\"prod\",b=\"x\\x22} or up{\\x5c\\x0a\",");
}

static void lengths_and_times(void **state)
{
	static const struct {
		const char *text;
		int64_t seconds; /* 0: refused */
	} cases[] = {
		{ "7d", 604800 }, { "1w1d1h", 694800 }, { "1.5d", 129600 }, { "90m", 5400 }, { "7", 0 },
		{ "", 0 },        { "0d", 0 },          { "-1d", 0 },       { "401d", 0 },   { "7 days", 0 },
		{ "1d1w", 0 },    { "10ms", 0 },
	};
	struct err err;
	int64_t unix_s;

	for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
		int64_t seconds = 0;

		assert_int_equal(period_parse_length(cases[i].text, &seconds, &err) == 0,
		                 cases[i].seconds != 0);
		assert_int_equal(seconds, cases[i].seconds);
	}
	assert_int_equal(period_parse_time("1970-01-02", &unix_s, &err), 0);
	assert_int_equal(unix_s, 86400);
	assert_int_equal(period_parse_time("01/02/2026", &unix_s, &err), -EINVAL);
}

static void two_pages_give_rates(void **state)
{
#define SECONDS SERIES_SECONDS "{node_pool=\"a\\\"}\",since=\"1\",dry_run=\"true\"} "
#define HARVESTED(since)                                                                                     \
	SERIES_CPU "{node_pool=\"a\\\"}\",pod_namespace=\"etl\",since=\"" since "\",kind=\"harvested\"} "
	const struct str first = STR(SECONDS "100\n" HARVESTED("1") "50\n" HARVESTED("2") "7\n");
	const struct str second = STR("# HELP x\n" SECONDS "104\n" HARVESTED("1") "52\n" HARVESTED(
		"3") "1\n" SERIES_NODE_LABEL "{key=\"zone\",value=\"east\"} 1\n");
	AUTO_SHEET struct sheet sheet = { .seconds = 1 };
	scraped_values before = { 0 };

	scrape_remember(first, &before);
	assert_false(scrape_add_rates(first, &before, NULL, &sheet));
	assert_true(scrape_add_rates(second, &before, NULL, &sheet));
	assert_true(scrape_add_rates(second, &before, "zone", &sheet));
	free(before.at);
	json_auto_t *report = savings_report(&sheet, &unpriced);
	assert_string_equal(json_string_value(at(report, "pools.0.name")), "a\"}");
	assert_string_equal(json_string_value(at(report, "pools.1.name")), "east");
	assert_figure(report, "pools.0.dryRunNodes", 1);
	assert_figure(report, "pools.1.cpu.harvested", 0.75);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(what_is_saved_is_harvested_less_lost),
		cmocka_unit_test(only_jobs_that_fit_in_the_spare_offer_could_move),
		cmocka_unit_test(no_name_becomes_a_formula),
		cmocka_unit_test(the_pattern_for_young_series_compares_numbers),
		cmocka_unit_test(a_matcher_stays_text),
		cmocka_unit_test(lengths_and_times),
		cmocka_unit_test(two_pages_give_rates),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
