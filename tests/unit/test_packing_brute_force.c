/* Small seeded jobs, against a scheduler of plain numbers that tries every pod on every node in every order.
 */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "capacity/packing/orders.h"
#include "capacity/packing/packing.h"
#include "capacity/packing/reduction.h"
#include "capacity/packing/tree.h"
#include "fit_support.h"

enum {
	NODES = 5,
	ROLES = 3,
	RULES = 2, /* of each kind in a role */
	APPS = 3,
	DOMAINS = NODES + 1,
};

/* Hosts nest in racks and racks in zones. Colours cut across them. */
enum key {
	HOST,
	RACK,
	ZONE,
	COLOUR,
	KEYS
};
static const char *const key_names[] = { "host", "rack", "zone", "colour" };

struct plain_node {
	int labels[KEYS]; /* 0 if it lacks one */
	int cpu, gpu;
	int running; /* the app of its one running pod, or 0 */
};

struct plain_rule {
	int app; /* 0 for no rule */
	enum key key;
	int skew, min_domains;
};

struct plain_role {
	int pods, cpu, gpu, app, port, colour;
	struct plain_rule apart[RULES], near[RULES], spread[RULES];
	int group_size, group_set; /* no groups if the size is 0 */
	bool exclusive;
};

struct scene {
	struct plain_node nodes[NODES];
	struct plain_role roles[ROLES];
	enum key within, group_key; /* KEYS for none */
	int quota_cpu;

	int limits[ROLES][NODES], counts[ROLES][NODES];
	struct intern seen;
};

/* --- The plain scheduler. --- */

static int pods_of_app(const struct scene *scene, int app, int node)
{
	int pods = scene->nodes[node].running == app;

	for (int role = 0; role < ROLES; role++)
		pods += scene->roles[role].app == app ? scene->counts[role][node] : 0;
	return pods;
}

static bool together(const struct scene *scene, enum key key, int a, int b)
{
	return scene->nodes[a].labels[key] && scene->nodes[a].labels[key] == scene->nodes[b].labels[key];
}

static bool selects(const struct plain_role *role, const struct plain_node *node)
{
	return !role->colour || role->colour == node->labels[COLOUR];
}

static bool passes_anti_affinity(const struct scene *scene, const struct plain_role *own, int node)
{
	for (int other = 0; other < NODES; other++) {
		for (int i = 0; i < RULES; i++) {
			if (own->apart[i].app && together(scene, own->apart[i].key, node, other) &&
			    pods_of_app(scene, own->apart[i].app, other))
				return false;
			for (int role = 0; role < ROLES; role++)
				if (scene->counts[role][other] &&
				    scene->roles[role].apart[i].app == own->app &&
				    together(scene, scene->roles[role].apart[i].key, node, other))
					return false;
		}
	}
	return true;
}

/* All the terms of a role are about one app. */
static bool passes_affinity(const struct scene *scene, const struct plain_role *own, int node)
{
	bool all_met = true, any_pod = false;

	for (const struct plain_rule *rule = own->near; rule < own->near + RULES && rule->app; rule++) {
		bool met = false;

		if (!scene->nodes[node].labels[rule->key])
			return false;
		for (int other = 0; other < NODES; other++) {
			bool has =
				pods_of_app(scene, rule->app, other) && scene->nodes[other].labels[rule->key];

			any_pod |= has;
			met |= has && together(scene, rule->key, node, other);
		}
		all_met &= met;
	}
	return all_met || (!any_pod && own->near[0].app == own->app);
}

static bool has_spread_keys(const struct plain_role *own, const struct plain_node *node)
{
	for (int i = 0; i < RULES; i++)
		if (own->spread[i].app && !node->labels[own->spread[i].key])
			return false;
	return true;
}

static bool passes_spread(const struct scene *scene, const struct plain_role *own,
                          const struct plain_rule *rule, int node)
{
	int pods[DOMAINS] = { 0 }, least = INT32_MAX, domains = 0;
	bool counted[DOMAINS] = { 0 };

	for (int other = 0; other < NODES; other++) {
		if (has_spread_keys(own, &scene->nodes[other]) && selects(own, &scene->nodes[other])) {
			counted[scene->nodes[other].labels[rule->key]] = true;
			pods[scene->nodes[other].labels[rule->key]] += pods_of_app(scene, rule->app, other);
		}
	}
	for (int domain = 0; domain < DOMAINS; domain++) {
		domains += counted[domain];
		least = counted[domain] ? MIN(least, pods[domain]) : least;
	}
	return pods[scene->nodes[node].labels[rule->key]] + (rule->app == own->app) -
	               (domains < rule->min_domains ? 0 : least) <=
	       rule->skew;
}

static bool passes(const struct scene *scene, const struct plain_role *own, int node)
{
	int cpu = own->cpu, gpu = own->gpu, all_cpu = own->cpu;

	for (int role = 0; role < ROLES; role++) {
		cpu += scene->counts[role][node] * scene->roles[role].cpu;
		gpu += scene->counts[role][node] * scene->roles[role].gpu;
		if (own->port && own->port == scene->roles[role].port && scene->counts[role][node])
			return false;
		for (int other = 0; other < NODES; other++)
			all_cpu += scene->counts[role][other] * scene->roles[role].cpu;
	}
	if (cpu > scene->nodes[node].cpu || gpu > scene->nodes[node].gpu || all_cpu > scene->quota_cpu ||
	    !selects(own, &scene->nodes[node]) || !has_spread_keys(own, &scene->nodes[node]))
		return false;
	for (int i = 0; i < RULES; i++)
		if (own->spread[i].app && !passes_spread(scene, own, &own->spread[i], node))
			return false;
	return passes_anti_affinity(scene, own, node) && passes_affinity(scene, own, node);
}

static bool keeps_within(const struct scene *scene)
{
	for (int a = 0; scene->within != KEYS && a < ROLES * NODES; a++)
		for (int b = 0; b < ROLES * NODES; b++)
			if (scene->counts[a / NODES][a % NODES] && scene->counts[b / NODES][b % NODES] &&
			    !together(scene, scene->within, a % NODES, b % NODES))
				return false;
	return true;
}

/* The groups of a role in one domain; -1 if its pods there are not whole groups. */
static int groups_in(const struct scene *scene, int role, int domain)
{
	int pods = 0, size = scene->roles[role].group_size;

	for (int node = 0; node < NODES; node++)
		pods += scene->nodes[node].labels[scene->group_key] == domain ? scene->counts[role][node] : 0;
	return pods % size || (pods && !domain) ? -1 : pods / size;
}

static bool keeps_groups(const struct scene *scene, int domain)
{
	int of_set = -1, exclusive = 0;

	for (int role = 0; role < ROLES; role++) {
		const struct plain_role *own = &scene->roles[role];
		int groups = own->group_size ? groups_in(scene, role, domain) : 0;

		if (groups < 0 || (own->group_set && of_set >= 0 && of_set != groups))
			return false;
		exclusive += own->exclusive && (!own->group_set || of_set < 0) ? groups : 0;
		of_set = own->group_set ? groups : of_set;
	}
	return exclusive <= 1;
}

static bool schedules(struct scene *scene)
{
	struct str state = { (const char *)scene->counts, sizeof(scene->counts) };
	bool done = true;

	if (intern_holders(&scene->seen, intern_hold(&scene->seen, state)) > 1)
		return false;
	for (int role = 0; role < ROLES; role++) {
		int left = scene->roles[role].pods;

		for (int node = 0; node < NODES; node++)
			left -= scene->counts[role][node];
		done &= !left;
		for (int node = 0; left && node < NODES; node++) {
			if (scene->counts[role][node] == scene->limits[role][node] ||
			    !passes(scene, &scene->roles[role], node))
				continue;
			scene->counts[role][node]++;
			bool found = schedules(scene);
			scene->counts[role][node]--;
			if (found)
				return true;
		}
	}
	for (int domain = 0; done && domain < DOMAINS; domain++)
		done = keeps_groups(scene, domain);
	return done && keeps_within(scene);
}

/* Whether some order binds all pods; if a packing is given, on its nodes. */
static bool brute_force(struct scene *scene, const struct packing *packing)
{
	memset(scene->limits, packing ? 0 : 1, sizeof(scene->limits));
	for (int role = 0; packing && role < ROLES; role++) {
		int pods = 0;

		for (size_t i = 0; i < packing->roles[role].count; i++) {
			const struct placed *placed = &packing->roles[role].items[i];

			pods += scene->limits[role][placed->node[1] - '0'] = placed->pods;
		}
		assert_int_equal(pods, scene->roles[role].pods);
	}

	bool found = schedules(scene);
	intern_free(&scene->seen);
	scene->seen = (struct intern){ 0 };
	return found;
}

/* --- Scenes. --- */

static struct plain_rule draw_rule(unsigned *seed, int odds)
{
	if (draw(seed, odds))
		return (struct plain_rule){ 0 };
	return (struct plain_rule){ 1 + draw(seed, APPS), draw(seed, KEYS), 1 + !draw(seed, 3),
		                    draw(seed, 6) ? 1 : 3 };
}

static struct plain_role draw_role(unsigned *seed, const int *odds)
{
	struct plain_role role = { .pods = draw(seed, 8) ? 1 + draw(seed, 3) : 0 };

	role.cpu = 1 + draw(seed, 3);
	role.gpu = draw(seed, 3);
	role.app = 1 + draw(seed, APPS);
	role.port = draw(seed, 6) ? 0 : 80 + draw(seed, 2);
	role.colour = draw(seed, 8) ? 0 : 1 + draw(seed, 2);
	for (int i = 0; i < RULES; i++) {
		role.apart[i] = draw_rule(seed, odds[0] * (1 + 2 * i));
		role.near[i] = draw_rule(seed, odds[1] * (1 + i));
		role.spread[i] = draw_rule(seed, odds[2] * (1 + i));
	}
	role.near[1].app = role.near[1].app ? role.near[0].app : 0;
	role.spread[1].app *= role.spread[1].key != role.spread[0].key;
	return role;
}

static void draw_groups(unsigned *seed, struct scene *scene)
{
	const int groups = 1 + draw(seed, 2);
	const bool exclusive = draw(seed, 2);

	scene->group_key = draw(seed, KEYS);
	for (struct plain_role *role = scene->roles; role < scene->roles + ROLES; role++) {
		if (!draw(seed, 3))
			continue;
		role->group_set = draw(seed, 2);
		role->group_size = 1 + draw(seed, 2);
		role->pods = role->group_size * (role->group_set ? groups : 1 + draw(seed, 2));
		role->exclusive = role->group_set ? exclusive : !draw(seed, 3);
	}
}

static struct scene draw_scene(unsigned seed)
{
	struct scene scene = { .within = KEYS };
	int odds[3];

	seed = (unsigned)scramble(seed);
	for (int i = 0; i < 3; i++)
		odds[i] = draw(&seed, 2) ? 2 : 30;
	for (int i = 0; i < NODES; i++) {
		struct plain_node *node = &scene.nodes[i];
		int rack = 1 + draw(&seed, 3);

		*node = (struct plain_node){ { i + 1, rack, 1 + rack / 2, 1 + draw(&seed, 2) } };
		node->cpu = 2 + draw(&seed, 7);
		node->gpu = draw(&seed, 6);
		node->running = draw(&seed, 5) ? 0 : 1 + draw(&seed, APPS);
		if (!draw(&seed, 8))
			node->labels[draw(&seed, KEYS)] = 0;
	}
	for (int i = 0; i < ROLES; i++) {
		scene.roles[i] = i && !draw(&seed, 4) ? scene.roles[i - 1] : draw_role(&seed, odds);
		scene.roles[i].cpu = draw(&seed, 2) ? scene.roles[i].cpu : 1 + draw(&seed, 3);
	}
	scene.quota_cpu = draw(&seed, 8) ? 100 : 6 + draw(&seed, 10);
	if (!draw(&seed, 6))
		scene.within = RACK + draw(&seed, 3);
	if (!draw(&seed, 4))
		draw_groups(&seed, &scene);
	return scene;
}

static void write_cluster(struct buf *text, const struct scene *scene)
{
	for (int i = 0; i < NODES; i++) {
		const struct plain_node *node = &scene->nodes[i];

		buf_printf(text, "{kind: Node, metadata: {name: n%d, labels: {", i);
		for (int key = 0; key < KEYS; key++)
			if (node->labels[key])
				buf_printf(text, "%s: v%d, ", key_names[key], node->labels[key]);
		buf_printf(text, "}}, status: {allocatable: {cpu: %d, example.com/gpu: %d, pods: 110}}},\n",
		           node->cpu, node->gpu);
		if (node->running)
			buf_printf(text, RUNNING("p%d", "n%d", "app: a%d", "containers: [{name: c}]") "\n", i,
			           node->running, i);
	}
	buf_printf(text,
	           "{kind: ResourceQuota, metadata: {name: q}, spec: {hard: {cpu: %d}}, "
	           "status: {hard: {cpu: %d}, used: {cpu: 0}}},\n",
	           scene->quota_cpu, scene->quota_cpu);
}

static void write_rules(struct buf *text, const char *before, const struct plain_rule *rules,
                        const char *after, bool spreads)
{
	buf_puts(text, before);
	for (const struct plain_rule *rule = rules; rule < rules + RULES; rule++) {
		if (rule->app && spreads)
			buf_printf(text,
			           TERM("%s", "a%d",
			                "whenUnsatisfiable: DoNotSchedule, maxSkew: %d, minDomains: %d"),
			           key_names[rule->key], rule->app, rule->skew, rule->min_domains);
		else if (rule->app)
			buf_printf(text, TERM("%s", "a%d", ""), key_names[rule->key], rule->app);
	}
	buf_puts(text, after);
}

static struct role role_of(const struct scene *scene, const struct plain_role *own, struct buf *log)
{
	AUTO_BUF struct buf text = BUF(4096);

	buf_printf(
		&text,
		"{kind: Pod, metadata: {name: p, namespace: default, labels: {app: a%d}}, spec: {containers: "
		"[{name: c, resources: {requests: {cpu: %d}, limits: {example.com/gpu: %d}}, ",
		own->app, own->cpu, own->gpu);
	if (own->port)
		buf_printf(&text, "ports: [{containerPort: 1, hostPort: %d}]", own->port);
	buf_puts(&text, "}], ");
	if (own->colour)
		buf_printf(&text, "nodeSelector: {colour: v%d}, ", own->colour);
	write_rules(&text, "affinity: {podAntiAffinity: {" REQUIRED ": [", own->apart, "]}, ", false);
	write_rules(&text, "podAffinity: {" REQUIRED ": [", own->near, "]}}, ", false);
	write_rules(&text, "topologySpreadConstraints: [", own->spread, "]}}", true);
	buf_printf(log, "%d in groups of %d, set %d, exclusive %d: %s\n", own->pods, own->group_size,
	           own->group_set, own->exclusive, buf_cstr(&text));

	struct role role = {
		.name = "role",
		.pod = workload_of(buf_cstr(&text)),
		.topology_key = own->group_size ? key_names[scene->group_key] : NULL,
		.group_size = own->group_size,
		.group_set = own->group_set,
		.exclusive = own->exclusive,
	};
	role.pod.wanted = own->pods;
	return role;
}

/* --- The comparison. --- */

struct score {
	int scenes, fitting, missed_by_first_fit, tree_tried, tree_decided;
};

/* A cheap means that comes first would hide a fault in a later one. NULL if none has one. */
static const char *fault_of_each_means(const struct cluster *cluster, const struct job *job, bool fits,
                                       struct score *score)
{
	AUTO_REDUCTION struct reduction reduction;
	const enum outcome wrong = fits ? OUTCOME_IMPOSSIBLE : OUTCOME_FOUND;
	struct budget budget = { INT64_MAX };

	reduction_begin(&reduction, cluster, job);
	reduction_finish(&reduction);
	if (!reduction.nodes.count)
		return NULL;

	AUTO_TRIAL struct trial trial;
	trial_begin(&trial, &reduction.problem);
	score->missed_by_first_fit += fits && !bind_greedily(&trial, reduction.nodes, &budget);
	trial_clear(&trial);

	enum outcome outcome = bind_exhaustively(&trial, reduction.nodes, &budget);
	if (outcome == wrong || outcome == OUTCOME_OPEN)
		return "trying every order";
	trial_clear(&trial);
	if (search_tree(&reduction.problem, reduction.nodes, 1, &trial, &budget).outcome == wrong)
		return "a narrow pass";
	trial_clear(&trial);
	outcome = search_tree(&reduction.problem, reduction.nodes, 256, &trial, &budget).outcome;
	score->tree_tried++;
	score->tree_decided += outcome != OUTCOME_OPEN;
	return outcome == wrong ? "a wide pass" : NULL;
}

static void compare(unsigned seed, struct score *score)
{
	struct scene scene = draw_scene(seed);
	AUTO_BUF struct buf log = BUF(1 << 16);
	struct role roles[ROLES];
	AUTO_JOB struct job job = { .roles = roles, .role_count = ROLES };
	AUTO_PACKING struct packing packing;
	const char *fault = NULL;

	write_cluster(&log, &scene);
	AUTO_CLUSTER struct cluster *cluster = cluster_of(buf_cstr(&log));
	for (int i = 0; i < ROLES; i++)
		roles[i] = role_of(&scene, &scene.roles[i], &log);
	job.topology_key = scene.within == KEYS ? NULL : key_names[scene.within];

	const bool fits = brute_force(&scene, NULL);
	packing_find(cluster, &job, &packing);
	if (packing.verdict != (fits ? VERDICT_YES : VERDICT_NO))
		fault = packing.why ?: "the verdict";
	else if (fits && !brute_force(&scene, &packing))
		fault = "the placement";
	else if (!job.topology_key && scene.quota_cpu == 100)
		fault = fault_of_each_means(cluster, &job, fits, score);
	if (fault)
		fail_msg("seed %u, which %s: %s; within %d, groups by %d\n%s", seed,
		         fits ? "fits" : "does not fit", fault, scene.within, scene.group_key,
		         buf_cstr(&log));
	score->scenes++;
	score->fitting += fits;
}

static void packings_agree_with_brute_force(void **state)
{
	struct score score = { 0 };
	int64_t seeds = 1000;

	if (getenv("PACKING_SEEDS"))
		assert_true(str_to_int(str_of(getenv("PACKING_SEEDS")), &seeds));
	for (unsigned seed = 0; seed < seeds; seed++)
		compare(seed, &score);
	print_message("%d of %d fit, first fit misses %d; patterns decide %d of %d\n", score.fitting,
	              score.scenes, score.missed_by_first_fit, score.tree_decided, score.tree_tried);
	assert_in_range(score.fitting, score.scenes / 4, score.scenes * 3 / 4);
	assert_true(score.missed_by_first_fit > score.scenes / 50);
	assert_true(score.tree_decided > score.tree_tried * 9 / 10);
}

int main(void)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(packings_agree_with_brute_force) };

	return cmocka_run_group_tests(tests, NULL, NULL);
}
