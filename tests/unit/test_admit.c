/* What takes a clock, or more pods than a lab should hold. tests/e2e/test_admit.py has the rest. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "admit/census.h"
#include "admit/edit.h"
#include "admit/review.h"
#include "fit_support.h"
#include "json_text.h"

#define AT(seconds) ((struct moment){ (seconds)*NS_PER_S, 1800000000 + (seconds) })
#define AUTO_CENSUS __attribute__((cleanup(census_clear)))
#define BOUND "nodeName: node, "
#define EVICTED "conditions: [{type: DisruptionTarget, status: 'True'}]"
#define UNSCHEDULABLE "conditions: [{type: PodScheduled, status: 'False', reason: Unschedulable}]"

static const int64_t one_core[AMOUNTS] = { 1000, 0 }, none_retrying[AMOUNTS] = { -1, -1 };

/* A converted pod of the owner "ns.o", whose claim is "c" and its number. */
static void show(struct census *census, int number, int mcpu, const char *spec, const char *status, int at_s)
{
	AUTO_JV_PARSER struct jv_parser *parser = jv_parser_new();
	AUTO_FREE char *yaml =
		xasprintf("{metadata: {name: p, namespace: ns, uid: u%d, annotations: {gleaner.dev/claim: "
	                  "c%d}, ownerReferences: "
	                  "[{apiVersion: apps/v1, kind: ReplicaSet, uid: o, controller: true}]}, "
	                  "spec: {%s" ASKING("kubernetes.io/batch-cpu: %d") "}, status: {%s}}",
	                  number, number, spec, mcpu, status);

	census_set(census, jv_of_yaml(parser, yaml), false, AT(at_s));
}

static void a_pod_is_counted_once_from_its_claim_to_its_end(void **state)
{
	AUTO_CENSUS struct census census;

	census_init(&census, "own");
	for (int calls = 0; calls < 2; calls++)
		census_claim(&census, "c1", "ns", (int64_t[]){ 1500, 0 }, AT(0));
	assert_int_equal(census_ahead(&census, one_core, none_retrying), 2);
	show(&census, 1, 1500, "", "", 1);
	assert_int_equal(census_ahead(&census, one_core, none_retrying), 2);
	show(&census, 1, 1500, BOUND, "", 2);
	assert_int_equal(census_ahead(&census, one_core, none_retrying), 0);
	assert_int_equal(census_held(&census, "ns", AMOUNT_CPU), 1500);
	show(&census, 1, 1500, BOUND, "phase: Succeeded", 3);
	assert_int_equal(census_held(&census, "ns", AMOUNT_CPU), 0);
}

static void pods_that_will_never_take_the_room_do_not_hold_it(void **state)
{
	AUTO_CENSUS struct census census;

	census_init(&census, "own");
	census_claim(&census, "refused", "ns", one_core, AT(0));
	show(&census, 1, 1000, "schedulerName: absent, ", "", 0);
	show(&census, 2, 1000, "schedulingGates: [{name: g}], ", "", 0);
	show(&census, 3, 9000000, "", UNSCHEDULABLE, 0);
	show(&census, 4, 1000, "", UNSCHEDULABLE, 0);
	assert_int_equal(census_ahead(&census, one_core, none_retrying), 2);
	census_expire(&census, AT(11));
	assert_int_equal(census_ahead(&census, one_core, none_retrying), 1);
	census_expire(&census, AT(61));
	assert_int_equal(census_ahead(&census, one_core, none_retrying), 0);
	assert_int_equal(census_ahead(&census, one_core, (int64_t[]){ 4000, 0 }), 1);
	census_list_begin(&census);
	census_list_end(&census, AT(62));
	assert_int_equal(census_held(&census, "ns", AMOUNT_CPU), 0);
}

static void evicting_every_pod_of_an_owner_counts_as_one_eviction_each(void **state)
{
	AUTO_CENSUS struct census census;

	census_init(&census, "own");
	for (int i = 0; i < 50; i++)
		show(&census, i, 100, BOUND, "", 0);
	for (int i = 0; i < 50; i++) {
		/* The kubelet evicts a pod and fails it in one step. */
		if (i % 2)
			show(&census, i, 100, BOUND, EVICTED, 1);
		show(&census, i, 100, BOUND, EVICTED ", phase: Failed", 2);
	}
	assert_float_equal(ledger_history(&census.ledger, "ns.o").evictions, 1, 1e-6);
	census_expire(&census, AT(HISTORY_KEPT_S));
	assert_true(census_knows_owner(&census, "ns.o"));
	census_expire(&census, AT(HISTORY_KEPT_S + 3));
	assert_false(census_knows_owner(&census, "ns.o"));
}

static bool is_named(void *name, const char *owner, int64_t noted_unix_s)
{
	return str_is(str_of(name), owner);
}

static void load(struct ledger *ledger, const json_t *data)
{
	AUTO_JV_PARSER struct jv_parser *parser = jv_parser_new();
	AUTO_FREE char *text = json_dumps(data, 0);

	ledger_load(ledger, jv_of_yaml(parser, text));
}

static void replicas_that_see_the_same_eviction_count_it_once(void **state)
{
	struct ledger first = { 0 }, second = { 0 };

	ledger_note_eviction(&first, "ns.o", "u1", 2, 60);
	ledger_note_wait(&first, "ns.o", 120);
	json_auto_t *data = ledger_changes(&first, is_named, NULL);
	assert_json_is(data,
	               "{'ns.o.u1': '1970-01-01T00:01:00Z 2', 'ns.o.waited': '1970-01-01T00:02:00Z 0'}");

	ledger_note_eviction(&second, "ns.o", "u2", 2, 61);
	json_object_set_new(data, "edited", json_string("by hand"));
	load(&second, data);
	ledger_note_eviction(&second, "ns.o", "u1", 2, 61);
	assert_float_equal(ledger_history(&second, "ns.o").evictions, 1, 1e-6);
	assert_int_equal(ledger_history(&second, "ns.o").waited_unix_s, 120);
	json_auto_t *more = ledger_changes(&second, is_named, NULL);
	assert_json_is(more, "{'ns.o.u2': '1970-01-01T00:01:01Z 2'}");
	json_auto_t *over = ledger_changes(&second, is_named, "ns.o");
	assert_json_is(over, "{'ns.o.u1': null, 'ns.o.waited': null}");
	ledger_clear(&first);
	ledger_clear(&second);
}

static void a_full_ledger_drops_the_oldest_and_fits_a_config_map(void **state)
{
	struct ledger ledger = { 0 };
	char owner[OWNER_KEY_SIZE], uid[UID_SIZE];

	for (int i = 0; i < LEDGER_MAX_ENTRIES + 10; i++) {
		snprintf(owner, sizeof(owner), "%063d.%036d", 0, i);
		snprintf(uid, sizeof(uid), "%036d", i);
		ledger_note_eviction(&ledger, owner, uid, 100000, i);
	}
	json_auto_t *data = ledger_changes(&ledger, is_named, NULL);
	assert_int_equal(json_object_size(data), LEDGER_MAX_ENTRIES);
	assert_true(json_dumpb(data, NULL, 0, 0) < 1 << 20);
	assert_true(ledger_history(&ledger, owner).evictions > 0);
	snprintf(owner, sizeof(owner), "%063d.%036d", 0, 9);
	assert_true(ledger_history(&ledger, owner).evictions == 0);
	ledger_clear(&ledger);
}

static void a_patch_names_only_what_changed(void **state)
{
	json_auto_t *before =
		json_of("{'a/b': {'~': 1, 'same': 2}, 'list': [1, {'x': 1}], 'grows': [1], 'goes': null}");
	json_auto_t *after =
		json_of("{'a/b': {'~': 3, 'same': 2}, 'list': [1, {'x': 1, 'y': null}], 'grows': [1, 2]}");
	json_auto_t *patch = edit_patch(before, after);

	assert_json_is(
		patch,
		"[{'op': 'replace', 'path': '/a~1b/~0', 'value': 3}, {'op': 'add', 'path': '/list/1/y', "
		"'value': null}, "
		"{'op': 'replace', 'path': '/grows', 'value': [1, 2]}, {'op': 'remove', 'path': '/goes'}]");
}

static void only_what_a_limit_range_has_set_is_zeroed(void **state)
{
	json_auto_t *pod = json_of("{'metadata': {'annotations': {'kubernetes.io/limit-ranger': 'LimitRanger "
	                           "plugin set: memory request for container a; "
	                           "cpu, memory limit for container a; cpu request for init container a'}}, "
	                           "'spec': {'containers': [{'name': 'a', 'resources': {"
	                           "'requests': {'cpu': '1', 'memory': '1', 'kubernetes.io/batch-cpu': '9', "
	                           "'kubernetes.io/batch-memory': '9'}, "
	                           "'limits': {'cpu': '2', 'memory': '2'}}}]}}");

	assert_true(zero_native_resources(pod));
	assert_json_is(json_object_get(json_array_get(edit_get(pod, "spec.containers"), 0), "resources"),
	               "{'requests': {'cpu': '1', 'memory': '0', 'kubernetes.io/batch-cpu': '9', "
	               "'kubernetes.io/batch-memory': '9'}, "
	               "'limits': {'cpu': '2', 'memory': '0'}}");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_pod_is_counted_once_from_its_claim_to_its_end),
		cmocka_unit_test(pods_that_will_never_take_the_room_do_not_hold_it),
		cmocka_unit_test(evicting_every_pod_of_an_owner_counts_as_one_eviction_each),
		cmocka_unit_test(replicas_that_see_the_same_eviction_count_it_once),
		cmocka_unit_test(a_full_ledger_drops_the_oldest_and_fits_a_config_map),
		cmocka_unit_test(a_patch_names_only_what_changed),
		cmocka_unit_test(only_what_a_limit_range_has_set_is_zeroed),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
