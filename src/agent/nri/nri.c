#include "agent/nri/nri.h"

struct nri {
	const struct context *context;
};

struct nri *nri_new(const struct context *context, struct enforcer *enforcer, struct observer *observer)
{
	struct nri *nri = xcalloc(1, sizeof(*nri));

	(void)enforcer, (void)observer;
	nri->context = context;
	return nri;
}

void nri_free(struct nri *nri)
{
	free(nri);
}

void nri_tick(struct nri *nri)
{
	(void)nri;
}

struct control_report nri_report(const struct nri *nri)
{
	(void)nri;
	return (struct control_report){ 0 };
}

json_t *nri_details(const struct nri *nri)
{
	(void)nri;
	return NULL;
}

void nri_metrics(const struct nri *nri, struct buf *out)
{
	(void)nri, (void)out;
}

void nri_pod_changed(struct nri *nri, const struct node_pod *pod)
{
	(void)nri, (void)pod;
}
