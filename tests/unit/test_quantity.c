#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/mem.h"
#include "model/quantity.h"

static struct quantity parsed(const char *text)
{
	struct quantity q = { 0 };

	assert_int_equal(quantity_parse(str_of(text), &q, NULL), 0);
	return q;
}

static void values_are_exact_and_spelt_as_the_api_server_does(void **state)
{
	static const struct {
		const char *text, *canonical;
		int64_t floor, ceil;
	} cases[] = {
		{ "0.1Gi", "107374182400m", 107374182, 107374183 },
		{ "1e3", "1e3", 1000, 1000 },
		{ "100m", "100m", 0, 1 },
		{ "44k", "44k", 44000, 44000 },
		{ "3000", "3k", 3000, 3000 },
		{ "1.5Gi", "1536Mi", 1610612736, 1610612736 },
		{ "16393060Ki", "16393060Ki", 16786493440, 16786493440 },
		{ "9223372036854775807", "9223372036854775807", INT64_MAX, INT64_MAX },
		{ "100Ei", "9223372036854775807", INT64_MAX, INT64_MAX },
		{ "1E", "1E", 1000000000000000000, 1000000000000000000 },
		{ "0.0000000001", "1n", 0, 1 },
		{ "1e-999999", "1e-9", 0, 1 },
		{ "0e999999", "0", 0, 0 },
		{ "-1.5", "-1500m", -2, -1 },
		{ "+.5Ki", "512", 512, 512 },
		{ "5.", "5", 5, 5 },
	};
	char text[QUANTITY_TEXT_SIZE];

	for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
		struct quantity q = parsed(cases[i].text);

		assert_string_equal(quantity_format(q, text), cases[i].canonical);
		assert_int_equal(quantity_floor(q), cases[i].floor);
		assert_int_equal(quantity_ceil(q), cases[i].ceil);
	}
	assert_int_equal(quantity_milli_ceil(parsed("1100u")), 2);
	assert_int_equal(quantity_milli_floor(parsed("1100u")), 1);
	assert_int_equal(quantity_milli_ceil(parsed("9223372036854775807")), INT64_MAX);
}

static void what_is_no_quantity_is_refused(void **state)
{
	static const char *const bad[] = { "",    "Gi",   "1K", "1GB",   "1gi", "1 Gi",
		                           "1,5", "1..2", "1e", "1e1.5", "-",   "0x10" };
	struct quantity q;

	for (size_t i = 0; i < ARRAY_LEN(bad); i++)
		assert_int_equal(quantity_parse(str_of(bad[i]), &q, NULL), -EINVAL);
}

static void an_unquoted_number_is_its_decimal_value(void **state)
{
	AUTO_JV_PARSER struct jv_parser *parser = jv_parser_new();
	struct quantity q = { 0 };
	struct jv value;

	assert_int_equal(jv_parse(parser, STR("0.1"), &value, NULL), 0);
	assert_int_equal(quantity_from_jv(value, &q, NULL), 0);
	assert_int_equal(quantity_milli_ceil(q), 100);
}

static void formatting_and_parsing_undo_each_other(void **state)
{
	unsigned short seed[3] = { 4, 5, 6 };
	char text[QUANTITY_TEXT_SIZE];

	for (int i = 0; i < 20000; i++) {
		int64_t units = (int64_t)nrand48(seed) << (nrand48(seed) % 32);
		struct quantity q = quantity_of(units, (enum quantity_style)(i % 3));

		q.nano += i % 2 ? nrand48(seed) : 0;
		assert_true(parsed(quantity_format(q, text)).nano == q.nano);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(values_are_exact_and_spelt_as_the_api_server_does),
		cmocka_unit_test(what_is_no_quantity_is_refused),
		cmocka_unit_test(an_unquoted_number_is_its_decimal_value),
		cmocka_unit_test(formatting_and_parsing_undo_each_other),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
