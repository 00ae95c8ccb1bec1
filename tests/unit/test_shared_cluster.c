#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <event2/event.h>

#include "base/mem.h"
#include "base/worker.h"
#include "cluster/shared.h"

static struct event_base *base;
static struct worker *helper;
static struct shared_cluster *shared;

static int start(void **state)
{
	base = event_base_new();
	helper = worker_new(base);
	shared = shared_new(base, helper, cluster_new());
	return 0;
}

static int stop(void **state)
{
	worker_finish(helper);
	shared_release(shared);
	worker_free(helper);
	event_base_free(base);
	return 0;
}

/* The parser is gone by the time that a held change is applied. */
static void change_pod(int what, int number)
{
	AUTO_JV_PARSER struct jv_parser *parser = jv_parser_new();
	AUTO_FREE char *text =
		xasprintf("{\"metadata\": {\"name\": \"p%d\"}, \"spec\": {\"nodeName\": \"n\", "
	                  "\"containers\": [{\"name\": \"c\"}]}}",
	                  number);
	struct cluster_change change = { what, KIND_POD };
	struct err err;

	if (what == CHANGE_SET || what == CHANGE_DELETE)
		assert_int_equal(jv_parse(parser, str_of(text), &change.object, &err), 0);
	assert_int_equal(shared_apply(shared, change, &err), 0);
}

static void turn_until_pods(size_t count)
{
	while (cluster_bound_pods(shared_current(shared)) != count)
		event_base_loop(base, EVLOOP_ONCE);
}

static void changes_outwait_a_short_reader_and_nothing_is_copied(void **state)
{
	const struct cluster *first = shared_current(shared);
	struct cluster_pin pin = shared_pin(shared);

	change_pod(CHANGE_SET, 1);
	change_pod(CHANGE_SET, 2);
	assert_int_equal(cluster_bound_pods(pin.cluster), 0);
	shared_unpin(&pin);
	change_pod(CHANGE_DELETE, 1);
	assert_int_equal(cluster_bound_pods(shared_current(shared)), 1);

	pin = shared_pin(shared);
	change_pod(CHANGE_SET, 3);
	shared_unpin(&pin);
	turn_until_pods(2);
	assert_ptr_equal(shared_current(shared), first);
}

static void long_readers_keep_their_state_while_the_changes_go_on(void **state)
{
	change_pod(CHANGE_SET, 1);
	AUTO_PIN struct cluster_pin first = shared_pin(shared), twin = shared_pin(shared);
	assert_ptr_equal(first.cluster, twin.cluster);

	change_pod(CHANGE_LIST_BEGIN, 0);
	change_pod(CHANGE_SET, 2);
	change_pod(CHANGE_SET, 3);
	change_pod(CHANGE_LIST_END, 0);
	turn_until_pods(2);
	AUTO_PIN struct cluster_pin second = shared_pin(shared);
	change_pod(CHANGE_FORBID, 0);
	turn_until_pods(0);

	assert_int_equal(cluster_bound_pods(first.cluster), 1);
	assert_int_equal(cluster_bound_pods(second.cluster), 2);
	assert_false(cluster_forbidden(second.cluster, KIND_POD));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup_teardown(changes_outwait_a_short_reader_and_nothing_is_copied, start,
		                                stop),
		cmocka_unit_test_setup_teardown(long_readers_keep_their_state_while_the_changes_go_on, start,
		                                stop),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
