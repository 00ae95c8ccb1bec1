/* fit_query SNAPSHOT WORKLOADS [OPTION=VALUE...]: prints each workload's name, count, accuracy and median
 * time in microseconds. A plain count is timed by itself. For a whole job, or with any of fit's options, the
 * time is that of the whole answer, and the verdict stands in place of the accuracy. */
#include <inttypes.h>

#include "answer/report.h"
#include "base/clock.h"
#include "capacity/fit_report.h"
#include "cli/output.h"
#include "cluster/manifest.h"
#include "cluster/snapshot.h"

enum {
	COUNT_ROUNDS = 301,
	ANSWER_ROUNDS = 31,
};

struct result {
	int64_t replicas;
	const char *word;
};

static int ascending(const void *a, const void *b)
{
	return COMPARE(*(const int64_t *)a, *(const int64_t *)b);
}

static struct result count(const struct cluster *cluster, const struct job *job)
{
	AUTO_FIT struct fit fit = { 0 };

	fit_count(cluster, &job->roles[0].pod, &fit);
	return (struct result){ fit.replicas, fit_accuracy_name(fit.accuracy) };
}

static struct result ask(const struct cluster *cluster, const struct job *job,
                         const struct answer_options *options)
{
	AUTO_ANSWER struct answer answer;

	answer_begin(&answer, job, options);

	const struct cluster_answer *own = answer_ask(&answer, "cluster", cluster, NULL);
	return (struct result){ own->fit.replicas, answer_verdict_name(own->verdict) };
}

/* `options` is NULL for a plain count. */
static void measure(const struct cluster *cluster, const struct job *job,
                    const struct answer_options *options)
{
	const size_t rounds = options ? ANSWER_ROUNDS : COUNT_ROUNDS;
	int64_t took_ns[COUNT_ROUNDS];
	struct result result = { 0 };

	for (size_t round = 0; round < rounds; round++) {
		int64_t start_ns = clock_mono_ns();

		result = options ? ask(cluster, job, options) : count(cluster, job);
		took_ns[round] = clock_mono_ns() - start_ns;
	}
	sort_array(took_ns, rounds, sizeof(*took_ns), ascending);
	printf("%s %" PRId64 " %s %" PRId64 "\n", job->name, result.replicas, result.word,
	       took_ns[rounds / 2] / NS_PER_US);
}

static int set_option(struct answer_options *options, const char *argument, struct err *err)
{
	for (const struct answer_option *row = answer_option_table; row->name; row++) {
		struct str value = str_of(argument);

		if (str_skip(&value, row->name) && str_skip(&value, "="))
			return row->parse(value.at, options, err);
	}
	return err_set(err, EINVAL, "%s is not OPTION=VALUE", argument);
}

int main(int argc, char **argv)
{
	AUTO_CLUSTER struct cluster *cluster = cluster_new();
	AUTO_MANIFEST struct manifest manifest = { 0 };
	AUTO_ANSWER_OPTIONS struct answer_options options = { 0 };
	struct err err;

	if (argc < 3)
		return output_error("usage: fit_query SNAPSHOT WORKLOADS [OPTION=VALUE...]");
	for (int i = 3; i < argc; i++)
		if (set_option(&options, argv[i], &err) < 0)
			return output_error("%s", err.text);
	if (manifest_read(&manifest, argv[2], &err) < 0 || manifest_check(&manifest, "default", &err) < 0 ||
	    snapshot_read(argv[1], cluster, NULL, &err) < 0)
		return output_error("%s", err.text);
	for (size_t i = 0; i < manifest.count; i++) {
		AUTO_JOB struct job job = { 0 };

		if (!manifest.objects[i].is_job)
			continue;
		if (manifest_to_job(&manifest.objects[i], "default", &job, &err) < 0)
			return output_error("%s", err.text);
		measure(cluster, &job, argc > 3 || answer_needs_packing(&job) ? &options : NULL);
	}
	return 0;
}
