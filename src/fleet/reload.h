/* Keeps the fleet's clusters as its kubeconfig and its snapshots say, while those files change. */
#pragma once

#include "cluster/source.h"

struct buf;
struct reload;

/* The strings must outlive it. */
struct reload_options {
	const char *kubeconfig; /* as for kubeconfig_load */
	bool all_contexts;
	const char *karmada_context; /* no cluster; may be NULL */
	/* After each change to the files, and whenever a source has come, gone or been replaced. `config` is
	 * the newest usable kubeconfig, if one is in use. */
	void (*on_change)(void *ctx, const struct kubeconfig *config);
	void *ctx;
};

struct reload *reload_start(struct sources *sources, const struct reload_options *options);
/* Takes NULL. */
void reload_free(struct reload *reload);

void reload_metrics(const struct reload *reload, struct buf *out);
