#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/err.h"
#include "base/mem.h"
#include "base/str.h"
#include "base/yaml.h"
#include "place/revision.h"

static json_t *object_of(const char *metadata, const char *template)
{
	AUTO_FREE char *text = xasprintf("{metadata: {%s}, spec: {template: {%s}}}", metadata, template);
	AUTO_YAML_DOCS struct yaml_docs docs = { 0 };
	struct err err;

	if (yaml_parse(text, strlen(text), "test", &docs, &err) < 0)
		fail_msg("%s in %s", err.text, text);
	return json_incref(docs.docs[0].value);
}

#define MAIN(fields) "spec: {containers: [{name: c, " fields "}]}"
#define SET_BY(manager, fields)                                                                              \
	"managedFields: [{manager: " manager                                                                 \
	", fieldsV1: {'f:spec': {'f:template': {'f:spec': {'f:containers': "                                 \
	"{'k:{\"name\":\"c\"}': {'.': {}, " fields "}}}}}}}]"

static void test_what_is_a_change(void **state)
{
	static const struct {
		bool changes;
		const char *file, *stored, *metadata;
	} cases[] = {
		{ true, MAIN("image: 'a:2'"), MAIN("image: 'a:1'") },
		{ false, MAIN("image: 'a:1'"),
		  MAIN("image: 'a:1', imagePullPolicy: IfNotPresent, resources: {}") },
		{ true, MAIN("image: 'a:1'"), MAIN("image: 'a:1', imagePullPolicy: Always") },
		{ false, MAIN("image: 'host:5000/a'"),
		  MAIN("image: 'host:5000/a', imagePullPolicy: Always") },
		{ false, MAIN("resources: {limits: {cpu: 0.5, memory: 1024Mi}}"),
		  MAIN("resources: {limits: {cpu: 500m, memory: 1Gi}}") },
		{ true, MAIN("resources: {limits: {memory: 1G}}"),
		  MAIN("resources: {limits: {memory: 1Gi}}") },
		{ true, MAIN("env: [{name: A, value: '1.0'}]"), MAIN("env: [{name: A, value: '1'}]") },
		{ true, MAIN("args: [a, b]"), MAIN("args: [b, a]") },
		{ true, MAIN("args: [a, b]"), MAIN("args: [a]") },
		{ true, MAIN("args: []"), MAIN("args: [a]") },
		{ true, MAIN("args: null"), MAIN("args: [a]") },
		{ true, MAIN("args: [a]"), MAIN("args: null") },
		{ false, MAIN("args: [], tty: false, workingDir: ''"), MAIN("") },
		{ true, MAIN("securityContext: {runAsUser: 0}"), MAIN("") },
		{ true, MAIN(""), MAIN("restartPolicy: Always") },
		{ false, "spec: {serviceAccountName: a}",
		  "spec: {serviceAccountName: a, serviceAccount: a}" },
		{ true, "spec: {}", "spec: {serviceAccountName: a, serviceAccount: a}" },
		{ false, "", "metadata: {annotations: {kubectl.kubernetes.io/restartedAt: noon}}" },
		{ true, "", "metadata: {annotations: {checksum: abc}}" },
		/* Applying takes away only what Gleaner has set. */
		{ true, MAIN(""), MAIN("workingDir: /a"), SET_BY("gleaner", "'f:workingDir': {}") },
		{ false, MAIN(""), MAIN("workingDir: /a"), SET_BY("gleaner", "'f:image': {}") },
		{ false, MAIN(""), MAIN("workingDir: /a"), SET_BY("helm", "'f:workingDir': {}") },
		{ true, MAIN("args: [a]"), MAIN("args: [a, b]"), SET_BY("helm", "'f:args': {}") },
		{ false, MAIN(""), "spec: {containers: [{name: injected}, {name: c}]}",
		  SET_BY("gleaner", "") },
		{ true, "spec: {containers: [{name: d}]}", "spec: {containers: [{name: c}, {name: d}]}",
		  SET_BY("gleaner", "") },
	};

	(void)state;
	for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
		json_auto_t *file = object_of("", cases[i].file),
			    *live = object_of(cases[i].metadata ?: "", cases[i].stored);

		if (revision_changes(file, live) != cases[i].changes)
			fail_msg("%s over %s", cases[i].file, cases[i].stored);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(test_what_is_a_change) };

	return cmocka_run_group_tests(tests, NULL, NULL);
}
