/* Prints the roles of each job in a manifest as a line of JSON, with the pod templates that they were read
 * from. */
#include <stdio.h>

#include "cluster/manifest.h"

static json_t *roles_json(const struct job *job)
{
	json_t *roles = json_array();

	for (const struct role *role = job->roles; role < job->roles + job->role_count; role++)
		json_array_append_new(roles,
		                      json_pack("{ss sI sO}", "name", role->name, "count",
		                                (json_int_t)role->pod.wanted, "template", role->template));
	return roles;
}

static json_t *objects_json(const struct job *job)
{
	json_t *objects = json_object();

	for (const struct role *role = job->roles; role < job->roles + job->role_count; role++)
		for (size_t i = 0; i < role->pod.objects.count; i++)
			json_object_set_new(objects, role->pod.objects.items[i].resource,
			                    json_integer(role->pod.objects.items[i].count));
	return objects;
}

static int print_jobs(const char *path, struct err *err)
{
	AUTO_MANIFEST struct manifest manifest = { 0 };

	if (manifest_read(&manifest, path, err) < 0 || manifest_check(&manifest, NULL, err) < 0)
		return -err->code;
	for (size_t i = 0; i < manifest.count; i++) {
		AUTO_JOB struct job job = { 0 };

		if (!manifest.objects[i].is_job)
			continue;
		if (manifest_to_job(&manifest.objects[i], NULL, &job, err) < 0)
			return -err->code;

		json_auto_t *line =
			json_pack("{so so}", "roles", roles_json(&job), "objects", objects_json(&job));
		json_dumpf(line, stdout, JSON_COMPACT);
		putchar('\n');
	}
	return 0;
}

int main(int argc, char **argv)
{
	struct err err;

	if (print_jobs(argc > 1 ? argv[1] : "-", &err) == 0)
		return 0;
	fprintf(stderr, "%s\n", err.text);
	return 2;
}
