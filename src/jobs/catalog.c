#include "jobs/catalog.h"

#include "base/mem.h"
#include "jobs/operators.h"

static const struct kind built_in[] = {
	{ "", "Pod", .read = native_read },
	{ "apps", "Deployment", .read = native_read },
	{ "apps", "StatefulSet", .read = native_read },
	{ "apps", "ReplicaSet", .read = native_read },
	{ "batch", "Job", .read = native_read },
	{ "batch", "CronJob", .read = native_read },
	{ "jobset.x-k8s.io", "JobSet", .read = jobset_read, .suspend = "spec.suspend" },
};

static const struct kind *find_in(const struct kind *kinds, size_t count, struct str group, const char *kind)
{
	for (size_t i = 0; i < count; i++)
		if (str_is(group, kinds[i].group) && strcmp(kind, kinds[i].kind) == 0)
			return &kinds[i];
	return NULL;
}

const struct kind *catalog_find(const struct catalog *catalog, const char *api_version, const char *kind)
{
	static const struct kind podless = { .makes_no_pods = true };
	struct str group = { api_version, strchr(api_version, '/') ? strcspn(api_version, "/") : 0 };
	const struct kind *found = catalog ? find_in(catalog->kinds, catalog->count, group, kind) : NULL;

	found = found ?: find_in(built_in, ARRAY_LEN(built_in), group, kind);
	return found ?: is_podless(group, kind) ? &podless : NULL;
}

void catalog_free(struct catalog *catalog)
{
	arena_free(&catalog->arena);
	*catalog = (struct catalog){ 0 };
}
