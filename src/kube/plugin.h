/* Private to src/kube: one run of a credential plugin, beside the event loop. */
#pragma once

#include "kube/endpoint.h"

struct event_base;
struct kube_plugin;

#define KUBE_PLUGIN_TIMEOUT_S 300

struct kube_credential {
	char *token, *certificate, *key;
	int64_t expires_unix_s; /* 0: never */
};

/* Gets the plugin's output, or else `failure`. It should free the plugin. */
typedef void (*kube_plugin_done)(void *ctx, struct str output, const struct err *failure);

int kube_plugin_start(struct event_base *base, const struct kube_exec *exec, kube_plugin_done done, void *ctx,
                      struct kube_plugin **out, struct err *err);
/* Kills it if it still runs. */
void kube_plugin_free(struct kube_plugin *plugin);
/* Whether a person at the terminal may be answering it. */
bool kube_plugin_prompts(const struct kube_exec *exec);

int kube_credential_parse(struct str json, const char *api_version, struct kube_credential *out,
                          struct err *err);
void kube_credential_clear(struct kube_credential *credential);
