/* What the webhook is sent. */
#include "admit/review.h"
#include "capacity/cluster.h"
#include "fuzz.h"

static void add(struct cluster *cluster, struct jv_parser *parser, enum cluster_kind kind, const char *text)
{
	struct jv object;
	struct err err;

	REQUIRE(jv_parse(parser, str_of(text), &object, &err) == 0 &&
	        cluster_set(cluster, kind, object, &err) == 0);
}

/* A review, whose object is then also shown as a pod, and as the data of the ledger. */
void fuzz_review(struct str input)
{
	AUTO_CLUSTER struct cluster *cluster = cluster_new();
	AUTO_JV_PARSER struct jv_parser *parser = jv_parser_new();
	__attribute__((cleanup(census_clear))) struct census census;
	struct reviewer reviewer = { cluster, &census, "low", parser };
	struct review review = { &reviewer, SCOPE_NAMESPACE };
	AUTO_BUF struct buf out = BUF(64 << 20);
	struct jv answer;
	struct err err;

	census_init(&census, "own");
	add(cluster, parser, KIND_PRIORITY_CLASS, "{\"metadata\": {\"name\": \"low\"}, \"value\": -1}");
	add(cluster, parser, KIND_NODE,
	    "{\"metadata\": {\"name\": \"n\"}, \"status\": {\"allocatable\": {\"pods\": 9, "
	    "\"kubernetes.io/batch-cpu\": 1000, \"kubernetes.io/batch-memory\": \"1Gi\"}}}");
	if (review_answer(&review, input, &out, &err) < 0)
		return;
	census_set(&census, review.sent, false, review.now);
	ledger_load(&census.ledger, jv_get(review.sent, "data"));
	REQUIRE(jv_parse(parser, buf_str(&out), &answer, &err) == 0 &&
	        jv_true(jv_path(answer, "response.allowed")));
}
