/* Tests named koordinator_* take their figures from Koordinator's test tables (a7a1b76b, Apache-2.0). */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/mem.h"
#include "policy/offer.h"

#define G INT64_C(1000000000)
#define NONE (-1)

/* Cores and gigabytes. */
struct service {
	int request[2], used[2];
	bool exclusive;
};

struct scene {
	struct colocation_settings settings;
	int allocatable[2], reservation[2], system[2];
	struct service services[3];
};

/* Batch and finished pods are not charged, so only the services of each table appear. */
static struct scene base_scene(void)
{
	struct scene scene = {
		.settings = colocation_defaults(),
		.allocatable = { 100, 120 },
		.system = { 7, 12 },
		.services = { { { 20, 20 }, { 11, 11 } }, { { 20, 40 }, { 22, 22 } } },
	};

	scene.settings.reclaim_pct[AMOUNT_CPU] = scene.settings.reclaim_pct[AMOUNT_MEMORY] = 65;
	return scene;
}

static struct offer_terms terms_of(const struct scene *scene, enum amount r)
{
	int64_t unit = r == AMOUNT_CPU ? 1000 : G;
	struct offer_input in = { r, (r == AMOUNT_CPU ? 100 : 120) * unit, scene->allocatable[r] * unit,
		                  scene->reservation[r] * unit, scene->system[r] * unit };

	for (const struct service *s = scene->services; s < scene->services + 3; s++)
		offer_charge(&in, &(struct offer_pod){ .request = s->request[r] * unit,
		                                       .used = s->used[r] == NONE ? UNSET : s->used[r] * unit,
		                                       .exclusive = s->exclusive });
	return offer_compute(&scene->settings, &in);
}

#define assert_offer(scene, mcpu, bytes)                                                                     \
	do {                                                                                                 \
		assert_int_equal(terms_of(&(scene), AMOUNT_CPU).offer, mcpu);                                \
		assert_int_equal(terms_of(&(scene), AMOUNT_MEMORY).offer, bytes);                            \
	} while (0)

static void koordinator_usage_and_reservations(void **state)
{
	struct scene scene = base_scene();

	assert_offer(scene, 25000, 33 * G);
	scene.reservation[AMOUNT_CPU] = 10; /* reservedCPUs 0-9 */
	assert_offer(scene, 22000, 33 * G);
	scene.allocatable[AMOUNT_CPU] = 90;
	scene.allocatable[AMOUNT_MEMORY] = 100;
	scene.reservation[AMOUNT_CPU] = 2;
	scene.reservation[AMOUNT_MEMORY] = 5;
	assert_offer(scene, 22000, 25 * G);
}

static void koordinator_policies_and_caps(void **state)
{
	struct scene scene = base_scene();
	struct colocation_settings *settings = &scene.settings;

	settings->reclaim_pct[AMOUNT_CPU] = 70;
	settings->reclaim_pct[AMOUNT_MEMORY] = 80;
	settings->policy[AMOUNT_MEMORY] = OFFER_BY_REQUEST;
	assert_offer(scene, 30000, 36 * G);
	settings->policy[AMOUNT_CPU] = OFFER_BY_REQUEST;
	assert_offer(scene, 30000, 36 * G);
	settings->policy[AMOUNT_CPU] = OFFER_BY_MAX_USAGE_REQUEST;
	assert_offer(scene, 21000, 36 * G);
	settings->reclaim_pct[AMOUNT_CPU] = 150;
	settings->reclaim_pct[AMOUNT_MEMORY] = 120;
	settings->cap_pct[AMOUNT_CPU] = 100;
	assert_offer(scene, 100000, 84 * G);
	settings->cap_pct[AMOUNT_CPU] = UNSET;
	settings->policy[AMOUNT_CPU] = OFFER_BY_USAGE;
	settings->policy[AMOUNT_MEMORY] = OFFER_BY_MAX_USAGE_REQUEST;
	assert_offer(scene, 110000, 72 * G);
}

static void koordinator_pod_without_sample_and_sample_without_pod(void **state)
{
	struct scene scene = base_scene();

	scene.system[AMOUNT_CPU] = 5;
	scene.system[AMOUNT_MEMORY] = 10;
	scene.services[0] = (struct service){ { 10, 10 }, { 5, 5 } };
	scene.services[1] = (struct service){ { 10, 10 }, { NONE, NONE } };
	scene.services[2] = (struct service){ { 0, 0 }, { 10, 10 } };
	assert_offer(scene, 35000, 43 * G);
	/* Koordinator forgets the pod without a sample under this policy. */
	scene.settings.policy[AMOUNT_CPU] = OFFER_BY_MAX_USAGE_REQUEST;
	assert_offer(scene, 30000, 43 * G);
}

static void koordinator_exclusive_cpus(void **state)
{
	struct scene scene = base_scene();

	scene.services[0] = (struct service){ { 10, 10 }, { 5, 5 }, .exclusive = true };
	scene.services[1] = (struct service){ { 10, 10 }, { 6, 6 } };
	scene.services[2] = (struct service){ { 20, 40 }, { 22, 22 } };
	assert_offer(scene, 20000, 33 * G);
}

static void terms_add_up(void **state)
{
	struct scene scene = base_scene();
	struct offer_terms terms = terms_of(&scene, AMOUNT_CPU);

	assert_int_equal(terms.margin, 35000);
	assert_int_equal(terms.system, 7000);
	assert_int_equal(terms.services, 33000);
	assert_int_equal(terms.capacity - terms.margin - terms.system - terms.services, terms.offer);
}

static void a_warming_pod_is_charged_once_and_at_least_its_request(void **state)
{
	struct offer_input in = { 0 };

	offer_charge(&in, &(struct offer_pod){ .request = 500, .used = 20, .warming = true });
	assert_int_equal(in.pods_used, 500);
	offer_charge(&in, &(struct offer_pod){ .request = 500, .used = 700, .warming = true });
	assert_int_equal(in.pods_used, 1200);
}

static void huge_requests_never_wrap_into_an_offer(void **state)
{
	struct colocation_settings settings = colocation_defaults();
	struct offer_input in = { AMOUNT_MEMORY, 120 * G, 120 * G };

	for (int i = 0; i < 3; i++) {
		offer_charge(&in, &(struct offer_pod){ .request = INT64_MAX, .used = UNSET });
		assert_int_equal(offer_compute(&settings, &in).offer, 0);
	}
	settings.reclaim_pct[AMOUNT_MEMORY] = 10000;
	in = (struct offer_input){ AMOUNT_MEMORY, INT64_MAX, INT64_MAX };
	assert_int_equal(offer_compute(&settings, &in).offer, INT64_MAX);
}

static int64_t follow(struct offer_trend *trend, enum amount resource, int64_t offer, int seconds)
{
	struct colocation_settings settings = colocation_defaults();
	int64_t level = 0;

	while (seconds-- > 0)
		level = offer_follow(trend, &settings, resource, offer);
	return level;
}

static void falls_promptly_and_rises_slowly(void **state)
{
	struct offer_trend cpu = { 0 }, memory = { 0 };

	assert_int_equal(follow(&cpu, AMOUNT_CPU, 10000, 1), 10000);
	follow(&cpu, AMOUNT_CPU, 10000, 10);
	assert_int_equal(follow(&cpu, AMOUNT_CPU, 0, 1), 8000);
	assert_int_equal(follow(&cpu, AMOUNT_CPU, 0, 4), 0);
	assert_in_range(follow(&cpu, AMOUNT_CPU, 10000, 10), 1, 1500);
	assert_in_range(follow(&cpu, AMOUNT_CPU, 10000, 290), 9900, 10000);
	assert_int_equal(follow(&cpu, AMOUNT_CPU, 10000, 100), 10000);

	follow(&memory, AMOUNT_MEMORY, 10 * G, 10);
	assert_int_equal(follow(&memory, AMOUNT_MEMORY, G, 1), G);
	assert_in_range(follow(&memory, AMOUNT_MEMORY, 10 * G, 1), G, 2 * G);
}

static void writes_when_it_matters(void **state)
{
	static const struct {
		struct offer_state state; /* level, held, on the Node, written, age */
		int64_t amount;
		bool write;
	} rows[] = {
		{ { 1000, 0, UNSET, UNSET, 0 }, 1000, true },
		{ { 0, 0, UNSET, 0, 0 }, 0, true },
		{ { 1000, 0, 1000, UNSET, 0 }, 1000, false },
		{ { 1100, 0, 1000, 1000, 0 }, 1100, false },
		{ { 1101, 0, 1000, 1000, 0 }, 1101, true },
		{ { 900, 0, 1000, 1000, 299 }, 900, false },
		{ { 899, 0, 1000, 1000, 0 }, 899, true },
		{ { 990, 0, 1000, 1000, 300 }, 990, true },
		{ { 1, 0, 0, 0, 0 }, 1, true },
		/* Another writer's change is repaired however small it is. */
		{ { 1000, 0, 0, 1000, 0 }, 1000, true },
		{ { 1000, 0, 999, 1000, 0 }, 1000, true },
		/* Never less than is held, and no slack once services need it all. */
		{ { 0, 800, 1000, 1000, 0 }, 800, true },
		{ { 0, 800, 800, UNSET, 0 }, 800, false },
		{ { 0, 1010, 1000, 1000, 0 }, 1010, true },
		{ { 0, 990, 1000, 1000, 0 }, 990, true },
	};
	struct colocation_settings settings = colocation_defaults();

	for (size_t i = 0; i < ARRAY_LEN(rows); i++) {
		struct offer_decision decision = offer_decide(&settings, &rows[i].state);

		if (decision.amount != rows[i].amount || (decision.why != NULL) != rows[i].write)
			fail_msg("row %zu: %ld, %s", i, (long)decision.amount,
			         decision.why ? decision.why : "no write");
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(koordinator_usage_and_reservations),
		cmocka_unit_test(koordinator_policies_and_caps),
		cmocka_unit_test(koordinator_pod_without_sample_and_sample_without_pod),
		cmocka_unit_test(koordinator_exclusive_cpus),
		cmocka_unit_test(terms_add_up),
		cmocka_unit_test(a_warming_pod_is_charged_once_and_at_least_its_request),
		cmocka_unit_test(huge_requests_never_wrap_into_an_offer),
		cmocka_unit_test(falls_promptly_and_rises_slowly),
		cmocka_unit_test(writes_when_it_matters),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
