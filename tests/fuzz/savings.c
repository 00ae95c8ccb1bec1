#include "fuzz.h"

#include "savings/csv.h"
#include "savings/period.h"
#include "savings/promql.h"
#include "savings/report.h"
#include "savings/scrape.h"

/* What a user types, and then two pages of an agent's metrics. */
void fuzz_savings(struct str input)
{
	AUTO_FREE char *typed = str_dup(fuzz_part(&input)), *csv = NULL;
	AUTO_SHEET struct sheet sheet = { .seconds = 1 };
	AUTO_BUF struct buf matchers = BUF(512);
	scraped_values before = { 0 };
	struct err err;
	int64_t seconds;
	size_t len;

	REQUIRE(period_parse_length(typed, &seconds, &err) < 0 || seconds > 0);
	period_parse_time(typed, &seconds, &err);
	if (promql_add_matcher(&matchers, typed, &err) == 0)
		REQUIRE(strchr(strchr(matchers.at, '"') + 1, '"') == matchers.at + matchers.len - 2);

	scrape_remember(fuzz_part(&input), &before);
	scrape_add_rates(input, &before, NULL, &sheet);
	scrape_add_rates(input, &before, "zone", &sheet);
	free(before.at);
	json_auto_t *report = savings_report(&sheet, &(struct prices){ { 1, 1 } });
	REQUIRE(report);
	FILE *out = open_memstream(&csv, &len);
	savings_csv(report, out);
	fclose(out);
	REQUIRE(!strstr(csv, "\npool,=") && !strstr(csv, "\npool,\"="));
}
