/* Private to src/kube: the API's Status objects, which explain a refusal or end a watch. */
#pragma once

#include "base/jv.h"

#define KUBE_MAX_RETRY_AFTER_S 300

struct kube_status {
	char reason[64];
	int retry_after_s;
	struct err err; /* the errno that kube_response names for the code, and a line for people */
};

/* `object` may be missing, or no Status. */
void kube_status_read(int http_status, struct jv object, struct kube_status *out);
/* The same for a body that need not be JSON. */
void kube_status_parse(int http_status, struct str body, struct kube_status *out);
