/* fit_query SNAPSHOT WORKLOADS: prints each workload's name, count, accuracy and median time
 * in microseconds. */
#include <inttypes.h>

#include "base/clock.h"
#include "capacity/fit_report.h"
#include "cli/output.h"
#include "cluster/manifest.h"
#include "cluster/snapshot.h"

enum {
	ROUNDS = 301
};

static int ascending(const void *a, const void *b)
{
	return COMPARE(*(const int64_t *)a, *(const int64_t *)b);
}

static void measure(const struct cluster *cluster, const struct workload *workload)
{
	AUTO_FIT struct fit fit = { 0 };
	int64_t took_ns[ROUNDS];

	for (int round = 0; round < ROUNDS; round++) {
		int64_t start_ns = clock_mono_ns();

		fit_free(&fit);
		fit_count(cluster, workload, &fit);
		took_ns[round] = clock_mono_ns() - start_ns;
	}
	sort_array(took_ns, ROUNDS, sizeof(*took_ns), ascending);
	printf("%s %" PRId64 " %s %" PRId64 "\n", workload->name, fit.replicas,
	       fit_accuracy_name(fit.accuracy), took_ns[ROUNDS / 2] / NS_PER_US);
}

int main(int argc, char **argv)
{
	AUTO_CLUSTER struct cluster *cluster = cluster_new();
	AUTO_MANIFEST struct manifest manifest = { 0 };
	struct err err;

	if (argc != 3)
		return output_error("usage: fit_query SNAPSHOT WORKLOADS");
	if (manifest_read(&manifest, argv[2], &err) < 0 || snapshot_read(argv[1], cluster, NULL, &err) < 0)
		return output_error("%s", err.text);
	for (size_t i = 0; i < manifest.count; i++) {
		AUTO_WORKLOAD struct workload workload = { 0 };

		if (manifest_to_workload(&manifest.objects[i], NULL, &workload, &err) < 0)
			return output_error("%s", err.text);
		measure(cluster, &workload);
	}
	return 0;
}
