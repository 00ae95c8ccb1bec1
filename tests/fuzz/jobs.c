/* A manifest, then a kinds file, then the objects of a cluster. */
#include "cluster/manifest.h"
#include "cluster/snapshot.h"
#include "fuzz.h"

static void check_roles(const struct job *job)
{
	REQUIRE(job->role_count <= JOB_MAX_ROLES);
	REQUIRE((job->role_count == 0) == (job->unknown != NULL));
	for (const struct role *role = job->roles; role < job->roles + job->role_count; role++) {
		REQUIRE(role->name && role->template && role->pod.wanted >= 0 &&
		        role->pod.wanted <= INT32_MAX);
		REQUIRE(!role->topology_key ||
		        (role->group_size > 0 && role->pod.wanted % role->group_size == 0));
	}
}

static void check_job(const struct job *job, const struct cluster *cluster)
{
	AUTO_JOB struct job scratch = { 0 };

	check_roles(job);
	job = job_in_cluster(job, cluster, &scratch);
	check_roles(job);
	for (size_t i = 0; i < job->stage_count; i++)
		check_roles(&job->stages[i]);
}

static void read_kinds(struct catalog *catalog, struct str text)
{
	AUTO_YAML_DOCS struct yaml_docs docs = { 0 };
	struct err err;

	if (yaml_parse(text.at, text.len, "kinds", &docs, &err) == 0 && docs.count)
		catalog_add(catalog, docs.docs, "kinds", &err);
}

FUZZ_TARGET(jobs)
{
	AUTO_CATALOG struct catalog catalog = { 0 };
	AUTO_MANIFEST struct manifest manifest = { .catalog = &catalog };
	AUTO_CLUSTER struct cluster *cluster = cluster_new();
	struct str text = fuzz_part(&input);
	struct err err;

	read_kinds(&catalog, fuzz_part(&input));
	if (input.len) {
		FILE *in = fuzz_stream(input);

		snapshot_read_stream(in, "cluster", cluster, NULL, &err);
		fclose(in);
	}
	if (manifest_parse(&manifest, "manifest", text.at, text.len, &err) < 0 ||
	    manifest_check(&manifest, "default", &err) < 0)
		return;
	for (const struct manifest_object *object = manifest.objects;
	     object < manifest.objects + manifest.count; object++) {
		AUTO_JOB struct job job = { 0 };

		if (!object->is_job || manifest_to_job(object, "default", &job, &err) < 0)
			continue;
		check_job(&job, cluster);
		if (job_scale(object->rules, &job, 7, &err) == 0)
			check_job(&job, cluster);
	}
}
