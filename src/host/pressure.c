#include "host/pressure.h"

/* Lines read: some avg10=0.12 avg60=0.34 avg300=0.56 total=789 */

/* The kernel writes two decimals, always. */
static bool parse_percent(struct str text, double *out)
{
	struct str whole;
	int64_t units;
	int64_t hundredths;

	if (!str_next(&text, '.', &whole) || text.len != 2 || !str_to_int(whole, &units) ||
	    !str_to_int(text, &hundredths) || units < 0 || units > 100 || hundredths < 0)
		return false;
	*out = (double)(units * 100 + hundredths) / 100;
	return true;
}

static bool parse_line(struct str line, const char *kind, bool averages, struct pressure_line *out)
{
	static const char *const windows[PRESSURE_WINDOWS] = { "avg10=", "avg60=", "avg300=" };
	struct str word;

	if (!str_word(&line, &word) || !str_is(word, kind))
		return false;
	for (int i = 0; i < PRESSURE_WINDOWS; i++)
		if (!str_word(&line, &word) ||
		    (averages && !(str_skip(&word, windows[i]) && parse_percent(word, &out->percent[i]))))
			return false;
	return str_word(&line, &word) && str_skip(&word, "total=") && str_to_int(word, &out->total_us) &&
	       out->total_us >= 0;
}

static bool parse(struct str text, bool averages, struct pressure *out)
{
	struct pressure pressure = { 0 };
	struct str line;

	if (!str_next(&text, '\n', &line) || !parse_line(line, "some", averages, &pressure.some))
		return false;
	pressure.has_full = str_next(&text, '\n', &line);
	if (pressure.has_full && !parse_line(line, "full", averages, &pressure.full))
		return false;
	*out = pressure;
	return true;
}

bool pressure_parse(struct str text, struct pressure *out)
{
	return parse(text, true, out);
}

bool pressure_parse_total(struct str text, int64_t *total_us)
{
	struct pressure pressure;

	if (!parse(text, false, &pressure))
		return false;
	*total_us = pressure.has_full ? pressure.full.total_us : pressure.some.total_us;
	return true;
}
