/* Tables of a cluster, a workload and the answer. Include after cmocka.h. */
#pragma once

#include "fit_support.h"

struct example {
	const char *objects, *workload, *answer;
};

static inline void check_examples(const struct example *examples, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		AUTO_CLUSTER struct cluster *cluster = cluster_of(examples[i].objects);

		assert_answer(cluster, examples[i].workload, examples[i].answer);
	}
}
