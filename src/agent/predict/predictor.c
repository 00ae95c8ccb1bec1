#include "agent/predict/predictor.h"

struct predictor {
	const struct context *context;
};

struct predictor *predictor_new(const struct context *context)
{
	struct predictor *predictor = xcalloc(1, sizeof(*predictor));

	predictor->context = context;
	return predictor;
}

void predictor_free(struct predictor *predictor)
{
	free(predictor);
}

void predictor_tick(struct predictor *predictor)
{
	(void)predictor;
}

struct control_report predictor_report(const struct predictor *predictor)
{
	(void)predictor;
	return (struct control_report){ 0 };
}

json_t *predictor_details(const struct predictor *predictor)
{
	(void)predictor;
	return NULL;
}

void predictor_metrics(const struct predictor *predictor, struct buf *out)
{
	(void)predictor, (void)out;
}
