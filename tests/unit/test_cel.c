#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <regex.h>

#include "cel/cel.h"
#include "cel/pattern.h"
#include "cel/semver.h"
#include "fit_support.h"

#define A "device.attributes['gpu.test']"
#define C "device.capacity['gpu.test']"

static struct cel_entry entries[] = {
	{ "gpu.test", "model", "Big A100-80GB", CEL_ENTRY_STRING },
	{ "gpu.test", "index", "3", CEL_ENTRY_INT },
	{ "gpu.test", "rdma", "true", CEL_ENTRY_BOOL },
	{ "gpu.test", "driverVersion", "570.86.15", CEL_ENTRY_VERSION },
	{ "bus.test", "root", "pci0", CEL_ENTRY_STRING },
	{ "gpu.test", "memory", "80Gi", CEL_ENTRY_CAPACITY },
	{ "gpu.test", "peers", "", CEL_ENTRY_OTHER },
};

static struct cel_outcome judge(const char *source)
{
	AUTO_ARENA struct arena arena = { 0 };
	const struct cel_node *root = NULL;
	struct err err;

	if (cel_parse(&arena, str_of(source), &root, &err) < 0)
		fail_msg("%s: %s", source, err.text);
	return cel_judge(root, &(struct cel_device){ "gpu.test", entries, ARRAY_LEN(entries) });
}

static void assert_verdicts(enum cel_verdict verdict, const char *const *sources)
{
	for (; *sources; sources++) {
		struct cel_outcome outcome = judge(*sources);

		if (outcome.verdict != verdict)
			fail_msg("%s gives %d (%s), not %d", *sources, outcome.verdict, outcome.why, verdict);
	}
}
#define ASSERT_ALL(verdict, ...) assert_verdicts(verdict, (const char *const[]){ __VA_ARGS__, NULL })

static void a_device_has_attributes_and_capacities(void **state)
{
	ASSERT_ALL(CEL_YES, "device.driver == \"gpu.test\"", A ".rdma", A "['index'] == 3",
	           "device.attributes['bus.test'].root == 'pci0'", "has(" A ".model)", "'model' in " A,
	           "'bus.test' in device.attributes", "size(device.attributes) == 2",
	           "device.attributes['none.test'].size() == 0", A ".exists(name, name == 'rdma')");
	ASSERT_ALL(CEL_NO, "has(" A ".memory)", "has(" C ".model)", "has(device.attributes['none.test'].x)",
	           "'none.test' in device.attributes", "device.allowMultipleAllocations", A ".index == '3'");
}

static void operators_bind_and_calculate(void **state)
{
	ASSERT_ALL(CEL_YES, "1 + 2 * 3 == 7", "10 - 3 - 2 == 5", "-7 / 2 == -3 && -7 % 2 == -1", "--1 == 1",
	           "true || false && false", "!!true", "1 < 2 == true",
	           "false ? false : false ? false : true", (A ".index > 2.5"), (A ".index == 3.0"),
	           "1.5e1 / 2.0 == 7.5", "'a' + \"b\" < 'b'", "false < true", "[1, 2,] + [3] == [1, 2, 3]",
	           "[[1], [2]][1][0] == 2", ("3 in [1, " A ".index]"), "null == null", "// why\n true // so",
	           "'''a'b''' == \"a'b\"", "r'\\d' == '\\\\d'", "'\\x41\\u0042' == 'AB'");
	ASSERT_ALL(CEL_NO, "1 in []", "[1] == [1, 2]", "2 <= 1", "1 >= 2", (A ".index == null"), "1 != 1");
}

static void functions_work_on_strings_quantities_and_versions(void **state)
{
	ASSERT_ALL(CEL_YES, A ".model.lowerAscii().matches('^.*a100.*$')", "matches('ab', 'b')",
	           A ".model.contains('A100') && " A ".model.startsWith('Big') && " A ".model.endsWith('GB')",
	           "'é'.size() == 1", "'é a'.upperAscii() == 'é A'", "' a '.trim() == 'a'",
	           "'abc'.indexOf('x') == -1", "'abc'.substring(1) == 'bc' && 'abc'.substring(1, 1) == ''",
	           "'a,,b,'.split(',') == ['a', '', 'b', '']", "'banana'.replace('an', 'o') == 'booa'",
	           "int('12') + int(2.9) == 14", "string(1) == '1'", "double(1) == double('1.0')",
	           C ".memory.compareTo(quantity('80Gi')) == 0", C ".memory == quantity('81920Mi')",
	           C ".memory.isGreaterThan(quantity('85G'))", C ".memory.sub(1).isLessThan(" C ".memory)",
	           "quantity('1k').add(quantity('1m')) == quantity('1000001m')",
	           C ".memory.asInteger() == 85899345920", "quantity('2M').asApproximateFloat() == 2e6",
	           "sign(quantity('-1')) == -1", "isQuantity('1Gi') && !isQuantity('1GB')",
	           "!quantity('1m').isInteger()", A ".driverVersion.isGreaterThan(semver('570.9.0'))",
	           A ".driverVersion == semver('570.86.15+build')",
	           A ".driverVersion.major() + " A ".driverVersion.minor() + " A
	             ".driverVersion.patch() == 671",
	           A ".driverVersion != '570.86.15'");
}

static void macros_and_optionals_name_values(void **state)
{
	ASSERT_ALL(CEL_YES, "cel.bind(a, " A ", cel.bind(b, a.index, a.rdma && b == 3))",
	           "cel.bind(device, 1, device == 1)", "cel.bind(unused, 1 / 0, true)",
	           "[1, 2].all(x, [3].all(y, x < y))", "[].all(x, false)", "[1, 2, 3].exists_one(x, x > 2)",
	           "[1, 2, 3].filter(x, x > 1).map(x, x * 2) == [4, 6]", A ".?missing.orValue('x') == 'x'",
	           A "[?'index'].value() == 3", A ".?index.orValue(1 / 0) == 3",
	           A ".?missing.or(optional.of(1)).hasValue()", A ".?index == optional.of(3)",
	           "device.attributes[?'none.test'].x == optional.none()", "![1][?1].hasValue()");
	ASSERT_ALL(CEL_NO, "[].exists(x, true)", "[1, 2].exists_one(x, x > 0)");
}

static void an_error_counts_only_where_it_decides(void **state)
{
	ASSERT_ALL(CEL_FAILS, A ".missing == 1", "!" A ".missing", A ".missing && true",
	           "false || " A ".missing", A ".missing ? true : true", "1 / 0 == 0",
	           "9223372036854775807 + 1 > 0", "[1][1] == 1", A ".index", A ".model > 1",
	           A ".index + 1.0 > 0.0", A ".index.startsWith('3')", A ".driverVersion == '570.86.15'",
	           C ".memory >= quantity('1Gi')", "quantity('1GB') == quantity('1')",
	           "semver('1.2').major() == 1", A ".?missing.value()", "'a'.substring(2) == ''",
	           "int('x') == 0", "[0, 1].exists_one(x, 1 / x == 1)", "[0, 1].all(x, 1 / x == 1)",
	           A ".index && true");
	ASSERT_ALL(CEL_YES, A ".missing || true", "true || " A ".missing", "true ? true : " A ".missing",
	           "[0, 1].exists(x, 1 / x == 1)", A ".peers || true");
	ASSERT_ALL(CEL_NO, A ".missing && false", "false && " A ".missing", "[0, 2].all(x, 1 / x == 1)");
	assert_string_equal(judge(A ".missing").why, "no such key: missing");
}

static void what_is_not_supported_is_unknown(void **state)
{
	ASSERT_ALL(CEL_UNKNOWN, A ".peers == 1", A ".missing || " A ".peers", A ".peers || " A ".missing",
	           "device.name == 'x'", "'a'.matches('\\\\pL')", "'é'.matches('.')", A " == " A,
	           A ".map(x, x)[0] == 'model'", "quantity('1000m').isInteger()", "1.0 / 0.0 > 1.0",
	           "[1].indexOf(1) == 0");
}

static void bad_syntax_is_refused_with_a_cause(void **state)
{
	static const char *const cases[][2] = {
		{ "", "a value is missing" },
		{ "(true", "a \")\" is missing" },
		{ "true true", "something follows its end" },
		{ "device.driver = 'a'", "a character is out of place" },
		{ "'a", "a string has no end" },
		{ "'\\q' == ''", "an escape is not supported" },
		{ "1u == 1u", "a number is not supported" },
		{ "99999999999999999999 > 0", "a number is not supported" },
		{ "{'a': true}.a", "a map cannot be written out" },
		{ "driver == 'a'", "the name driver is not known" },
		{ "[1].all(x, true) && x", "the name x is not known" },
		{ "'a'.charAt(0) == 'a'", "this call of charAt() is not supported" },
		{ "has(device)", "this call of has() is not supported" },
	};

	for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
		AUTO_ARENA struct arena arena = { 0 };
		const struct cel_node *root;
		struct err err;

		assert_true(cel_parse(&arena, str_of(cases[i][0]), &root, &err) < 0);
		assert_string_equal(err.text, cases[i][1]);
	}
}

static char *repeat(const char *before, int times, const char *middle, const char *after)
{
	struct buf text = BUF(1 << 20);

	for (int i = 0; i < times; i++)
		buf_puts(&text, before);
	buf_puts(&text, middle);
	for (int i = 0; i < times; i++)
		buf_puts(&text, after);
	return text.at;
}

static void size_depth_and_work_have_limits(void **state)
{
	char *refused[] = { repeat("(", 40, "true", ")"), repeat("1+", 300, "1>0", ""),
		            repeat(" ", CEL_SOURCE_MAX, "true", "") };
	AUTO_FREE char *loops = repeat("[1,2,3,4,5,6,7,8].all(x,", 12, "true", ")");
	AUTO_FREE char *doubling = repeat("cel.bind(s,s+s,", 28, "s.size()>0", ")");
	AUTO_FREE char *growth = xasprintf("cel.bind(s,'0123456789',%s)", doubling);
	AUTO_ARENA struct arena arena = { 0 };
	const struct cel_node *root;
	struct err err;

	for (size_t i = 0; i < ARRAY_LEN(refused); i++) {
		assert_true(cel_parse(&arena, str_of(refused[i]), &root, &err) < 0);
		free(refused[i]);
	}
	ASSERT_ALL(CEL_UNKNOWN, loops, growth);
	assert_in_range(judge(loops).steps, CEL_STEPS_MAX, CEL_STEPS_MAX + 1000);
}

static void only_the_values_read_are_reported(void **state)
{
	assert_int_equal(judge("device.driver != '' && 'model' in " A).read, 0);
	assert_int_equal(judge(A ".index == 3 || " A ".rdma").read, 2);
	assert_int_equal(judge(C "['mem' + 'ory'] == quantity('1')").read, 32);
}

static void versions_are_ordered(void **state)
{
	static const char *const rising[] = { "0.9.10",    "1.0.0-1",   "1.0.0-a", "1.0.0-a.2", "1.0.0-a.11",
		                              "1.0.0-a.b", "1.0.0-b-c", "1.0.0",   "1.10.0" };
	static const char *const invalid[] = { "",           "1.0",    "v1.0.0",   "1.0.0.",
		                               "1.0.0.0",    "01.0.0", "1.0.0-",   "1.0.0-01",
		                               "1.0.0-a..b", "1.0.0+", "1.0.0+a_b" };
	struct semver version;

	for (size_t i = 0; i < ARRAY_LEN(rising); i++) {
		assert_true(semver_parse(str_of(rising[i]), &version));
		for (size_t j = 0; j < ARRAY_LEN(rising); j++)
			assert_int_equal(semver_compare(str_of(rising[i]), str_of(rising[j])), COMPARE(i, j));
	}
	for (size_t i = 0; i < ARRAY_LEN(invalid); i++)
		assert_false(semver_parse(str_of(invalid[i]), &version));
}

static int search(const char *pattern, const char *text)
{
	return pattern_search(str_of(pattern), str_of(text), &(int64_t){ CEL_STEPS_MAX });
}

static void patterns_follow_re2(void **state)
{
	static const struct {
		const char *pattern, *text;
		int found;
	} cases[] = {
		{ "", "", 1 },
		{ "(?i)^h100$", "H100", 1 },
		{ "(?i:a)b", "AB", 0 },
		{ "(?i)[^a]", "A", 0 },
		{ "^\\d+g\\.\\d+gb$", "1g.10gb", 1 },
		{ "\\bA10\\b", "an A100", 0 },
		{ "A\\B", "A1", 1 },
		{ "^[\\w-]+\\s\\S$", "a-b c", 1 },
		{ "[]a]", "]", 1 },
		{ "a$", "a\n", 0 },
		{ "^.$", "\n", 0 },
		{ "\\Aa*?(?:b|)\\z", "aa", 1 },
		{ "(", "", -1 },
		{ ")", "", -1 },
		{ "[a", "a", -1 },
		{ "[b-a]", "a", -1 },
		{ "a**", "a", -1 },
		{ "a{2,1}", "a", -1 },
		{ "a{1001}", "a", -1 },
		{ "(a{40}){40}", "a", -1 },
		{ "(?=a)", "a", -1 },
		{ "(a)\\1", "aa", -1 },
		{ "[[:alpha:]]", "a", -1 },
		{ "a\\", "a", -1 },
	};
	AUTO_FREE char *text = repeat("a", 64, "!", ""), *nested = repeat("(", 15, "a|aa", ")*");
	AUTO_FREE char *hostile = xasprintf("^%s$", nested);

	for (size_t i = 0; i < ARRAY_LEN(cases); i++)
		if (search(cases[i].pattern, cases[i].text) != cases[i].found)
			fail_msg("%s on %s", cases[i].pattern, cases[i].text);
	assert_int_equal(search("^(a+)+$", text), 0);
	assert_int_equal(search(hostile, text), 0);
	assert_int_equal(pattern_search(str_of(hostile), str_of(text), &(int64_t){ 1000 }), -1);
}

static void draw_pattern(unsigned *seed, struct buf *pattern, int depth)
{
	static const char *const atoms[] = { "a", "b", ".", "[ab]", "[^a]" };
	static const char *const repeats[] = { "", "", "", "*", "+", "?", "{2}", "{1,2}", "{2,}", "{0,2}" };

	for (int parts = 1 + draw(seed, 3); parts; parts--) {
		bool group = depth && !draw(seed, 3);

		buf_puts(pattern, group ? "(" : atoms[draw(seed, ARRAY_LEN(atoms))]);
		if (group)
			draw_pattern(seed, pattern, depth - 1);
		buf_printf(pattern, "%s%s%s", group ? ")" : "",
		           repeats[draw(seed, group ? 6 : ARRAY_LEN(repeats))],
		           parts > 1 && !draw(seed, 4) ? "|" : "");
	}
}

static void patterns_agree_with_the_c_library(void **state)
{
	unsigned seed = 1;
	int found = 0;

	for (int round = 0; round < 1000; round++) {
		AUTO_BUF struct buf pattern = BUF(4096);
		char text[8] = "";
		regex_t compiled;

		buf_puts(&pattern, draw(&seed, 4) ? "^(" : "(");
		draw_pattern(&seed, &pattern, 2);
		buf_puts(&pattern, draw(&seed, 4) ? ")$" : ")");
		for (int i = 0, len = draw(&seed, 7); i < len; i++)
			text[i] = (char)('a' + draw(&seed, 3));
		assert_int_equal(regcomp(&compiled, pattern.at, REG_EXTENDED | REG_NOSUB), 0);
		int expected = regexec(&compiled, text, 0, NULL, 0) == 0;
		regfree(&compiled);
		if (search(pattern.at, text) != expected)
			fail_msg("%s on %s", pattern.at, text);
		found += expected;
	}
	assert_in_range(found, 200, 800);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_device_has_attributes_and_capacities),
		cmocka_unit_test(operators_bind_and_calculate),
		cmocka_unit_test(functions_work_on_strings_quantities_and_versions),
		cmocka_unit_test(macros_and_optionals_name_values),
		cmocka_unit_test(an_error_counts_only_where_it_decides),
		cmocka_unit_test(what_is_not_supported_is_unknown),
		cmocka_unit_test(bad_syntax_is_refused_with_a_cause),
		cmocka_unit_test(size_depth_and_work_have_limits),
		cmocka_unit_test(only_the_values_read_are_reported),
		cmocka_unit_test(versions_are_ordered),
		cmocka_unit_test(patterns_follow_re2),
		cmocka_unit_test(patterns_agree_with_the_c_library),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
