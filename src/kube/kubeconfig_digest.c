#include "base/file.h"
#include "base/mem.h"
#include "kube/kubeconfig_entry.h"
#include "kube/pem.h"

static uint64_t mix(uint64_t digest, struct str more)
{
	uint64_t both[] = { digest, str_hash(more) };

	return str_hash((struct str){ (const char *)both, sizeof(both) });
}

static uint64_t mix_entry(uint64_t digest, const struct kubeconfig_entry *entry)
{
	static const char *const files[] = { "certificate-authority", "client-certificate", "client-key",
		                             "tokenFile" };

	if (!entry)
		return digest;
	AUTO_FREE char *fields = json_dumps(entry->fields, JSON_COMPACT | JSON_SORT_KEYS);
	digest = mix(digest, str_of(fields));
	for (size_t i = 0; i < ARRAY_LEN(files); i++) {
		AUTO_FREE char *path = kubeconfig_path(entry, files[i]);
		AUTO_BUF struct buf contents = BUF(PEM_MAX_BYTES);
		struct err unreadable;

		/* A client reads its token again for each request, so only whether there is one counts. */
		if (path && file_is_regular(path) && file_read(AT_FDCWD, path, &contents, &unreadable) >= 0)
			digest = mix(digest,
			             strcmp(files[i], "tokenFile") == 0 ? STR("") : buf_str(&contents));
	}
	return digest;
}

uint64_t kubeconfig_digest(const struct kubeconfig *config, const char *name)
{
	const struct kubeconfig_entry *context = kubeconfig_find(config, KUBECONFIG_CONTEXT, name);

	if (!context)
		return 0;
	const char *cluster = kubeconfig_text(context, "cluster") ?: "";
	const char *user = kubeconfig_text(context, "user") ?: "";

	return mix_entry(mix_entry(1, kubeconfig_find(config, KUBECONFIG_CLUSTER, cluster)),
	                 kubeconfig_find(config, KUBECONFIG_USER, user));
}
