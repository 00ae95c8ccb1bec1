/* A workload, and then the objects of a cluster: its storage, and Kueue's. */
#include "capacity/queues/queues.h"
#include "cluster/manifest.h"
#include "cluster/snapshot.h"
#include "fuzz.h"

enum {
	RESERVED_MAX = 8
};

static void count_and_reserve(struct cluster *cluster, const struct job *job)
{
	AUTO_QUEUE_ANSWER struct queue_answer answer;

	queue_ask(cluster, job, &answer);
	json_auto_t *json = queue_answer_json(&answer);
	REQUIRE(json);
	REQUIRE(answer.why || answer.verdict == QUEUE_NONE || answer.verdict == QUEUE_ADMITS);
	queue_answer_text(&answer.arena, &answer);
	for (size_t i = 0; i < answer.job.role_count; i++) {
		const struct workload *pod = &answer.job.roles[i].pod;
		AUTO_FIT struct fit before, after;

		fit_count(cluster, pod, &before);
		if (answer.job.role_count == 1)
			queue_limit(cluster, &answer, &before);
		REQUIRE(before.certain >= 0 && before.certain <= before.replicas);
		REQUIRE(before.accuracy != FIT_EXACT || before.certain == before.replicas);
		fit_reserve(cluster, pod, MIN(pod->wanted, RESERVED_MAX));
		fit_count(cluster, pod, &after);
	}
	queue_reserve(cluster, job);
}

FUZZ_TARGET(volumes_and_queues)
{
	AUTO_CLUSTER struct cluster *cluster = cluster_new();
	AUTO_MANIFEST struct manifest manifest = { 0 };
	struct str text = fuzz_part(&input);
	FILE *snapshot = fuzz_stream(input);
	struct err err;

	snapshot_read_stream(snapshot, "snapshot", cluster, NULL, &err);
	fclose(snapshot);
	if (manifest_parse(&manifest, "manifest", text.at, text.len, &err) < 0 ||
	    manifest_check(&manifest, "default", &err) < 0)
		return;
	for (size_t i = 0; i < manifest.count; i++) {
		AUTO_JOB struct job job = { 0 };

		if (manifest.objects[i].is_job &&
		    manifest_to_job(&manifest.objects[i], "default", &job, &err) >= 0)
			count_and_reserve(cluster, &job);
	}
}
