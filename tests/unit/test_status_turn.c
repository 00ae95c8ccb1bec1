#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/mem.h"
#include "fleet/status_turn.h"

/* Digests. */
enum {
	NONE,
	A,
	B,
	C,
	THEIRS,
	THEIRS_LATER,
};

#define MINUTES(n) ((n)*60 * NS_PER_S)

/* Takes single quotes. */
static json_t *parse(const char *text)
{
	AUTO_FREE char *copy = xstrdup(text);

	for (char *quote; (quote = strchr(copy, '\''));)
		*quote = '"';
	json_t *value = json_loads(copy, 0, NULL);
	assert_non_null(value);
	return value;
}

static uint64_t digest_of(const char *text)
{
	json_auto_t *status = parse(text);

	return status_digest(status);
}

static void digests_compare_values_not_spellings(void **state)
{
	uint64_t ours = digest_of("{'nodeSummary': {'totalNum': 1, 'readyNum': 0}, 'resourceSummary': "
	                          "{'allocatable': {'cpu': '3000', 'memory': '1Gi'}}}");

	assert_true(ours ==
	            digest_of("{'resourceSummary': {'allocatable': {'memory': '1073741824', 'cpu': '3k'}},"
	                      "'nodeSummary': {'totalNum': 1}, 'kubernetesVersion': 'v1'}"));
	assert_true(ours != digest_of("{'nodeSummary': {'totalNum': 1}, 'resourceSummary': "
	                              "{'allocatable': {'memory': '3000', 'cpu': '1Gi'}}}"));
	assert_true(digest_of("{'resourceSummary': {'m': [{'count': 1}, {}]}}") !=
	            digest_of("{'resourceSummary': {'m': [{}, {'count': 1}]}}"));
	assert_true(digest_of("{'resourceSummary': {'m': [{}]}}") != digest_of("{'resourceSummary': {}}"));
	assert_true(digest_of("{'nodeSummary': {}}") != 0);
	assert_true(digest_of("{'conditions': []}") == 0);
}

static void a_patch_removes_what_is_gone(void **state)
{
	json_auto_t *from =
		parse("{'resourceSummary': {'allocatable': {'cpu': '1', 'gpu': '1'}, 'allocating': {}}}");
	json_auto_t *to =
		parse("{'nodeSummary': {'totalNum': 1}, 'resourceSummary': {'allocatable': {'cpu': '2'}}}");
	json_auto_t *expected = parse("{'nodeSummary': {'totalNum': 1}, 'resourceSummary': "
	                              "{'allocatable': {'cpu': '2', 'gpu': null}, 'allocating': null}}");
	json_auto_t *patch = status_patch(from, to);

	assert_true(json_equal(patch, expected));
}

/* Having taken over what an earlier writer left, and written A. */
static struct status_turn taken_over(void)
{
	struct status_turn turn = { 0 };

	status_turn_observe(&turn, THEIRS, NONE, false);
	assert_false(status_turn_is_ours(&turn, NONE, MINUTES(1)));
	assert_true(status_turn_is_ours(&turn, A, MINUTES(1)));
	status_turn_sent(&turn, A);
	status_turn_observe(&turn, A, A, false);
	assert_false(status_turn_is_ours(&turn, A, MINUTES(1)));
	return turn;
}

static void our_own_writes_are_no_rival(void **state)
{
	struct status_turn turn = taken_over();

	status_turn_sent(&turn, B); /* times out, and lands after all */
	status_turn_sent(&turn, C);
	status_turn_observe(&turn, B, C, false);
	assert_true(status_turn_is_ours(&turn, C, MINUTES(2)));
	status_turn_observe(&turn, NONE, C, false);
	assert_true(status_turn_is_ours(&turn, C, MINUTES(2)));
}

static void a_writer_that_follows_changes_is_never_overwritten(void **state)
{
	struct status_turn turn = taken_over();

	status_turn_observe(&turn, THEIRS, A, false);
	assert_false(status_turn_is_ours(&turn, A, MINUTES(2)));
	assert_false(status_turn_is_ours(&turn, A, MINUTES(600)));
	assert_false(status_turn_is_ours(&turn, B, MINUTES(601)));
	status_turn_observe(&turn, THEIRS_LATER, B, false);
	assert_false(status_turn_is_ours(&turn, B, MINUTES(700)));
	assert_false(status_turn_is_ours(&turn, B, MINUTES(800)));
}

static void a_writer_that_misses_a_change_has_gone(void **state)
{
	struct status_turn turn = taken_over();

	status_turn_observe(&turn, THEIRS, NONE, false);
	assert_false(status_turn_is_ours(&turn, A, MINUTES(2)));
	assert_false(status_turn_is_ours(&turn, A, MINUTES(10)));
	assert_false(status_turn_is_ours(&turn, B, MINUTES(11)));
	status_turn_observe(&turn, THEIRS, B, false); /* some other field changed */
	assert_false(status_turn_is_ours(&turn, C, MINUTES(12) - 1));
	assert_true(status_turn_is_ours(&turn, C, MINUTES(12)));
}

static void a_replica_is_relieved_sooner_even_if_its_last_write_was_stale(void **state)
{
	struct status_turn turn = taken_over();

	status_turn_observe(&turn, B, B, true);
	assert_false(status_turn_is_ours(&turn, B, MINUTES(10)));
	status_turn_observe(&turn, THEIRS, C, true);
	assert_false(status_turn_is_ours(&turn, C, MINUTES(11)));
	assert_false(status_turn_is_ours(&turn, C, MINUTES(11) + STATUS_REPLICA_PATIENCE_NS - 1));
	assert_true(status_turn_is_ours(&turn, C, MINUTES(11) + STATUS_REPLICA_PATIENCE_NS));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(digests_compare_values_not_spellings),
		cmocka_unit_test(a_patch_removes_what_is_gone),
		cmocka_unit_test(our_own_writes_are_no_rival),
		cmocka_unit_test(a_writer_that_follows_changes_is_never_overwritten),
		cmocka_unit_test(a_writer_that_misses_a_change_has_gone),
		cmocka_unit_test(a_replica_is_relieved_sooner_even_if_its_last_write_was_stale),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
