/* Where an API server is and who we are to it: kubeconfig files, or a pod's service account. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct err;
struct kubeconfig;

/* As kubectl: `path` if not NULL, else the files in $KUBECONFIG merged (the first to set a name
 * wins), else ~/.kube/config. With none of those, inside a pod, there is one context:
 * "in-cluster". Errors read "FILE:LINE: cause". */
int kubeconfig_load(const char *path, struct kubeconfig **out, struct err *err);
void kubeconfig_free(struct kubeconfig *config);

/* Contexts, sorted by name. */
size_t kubeconfig_context_count(const struct kubeconfig *config);
const char *kubeconfig_context_name(const struct kubeconfig *config, size_t index);
/* NULL if none is set. */
const char *kubeconfig_current_context(const struct kubeconfig *config);

/* Changes when the context's server or credentials do, in the kubeconfig or in the files that it names. 0 if
 * there is no such context. */
uint64_t kubeconfig_digest(const struct kubeconfig *config, const char *name);
