#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "kube/endpoint.h"
#include "scratch.h"

#define CONTEXT "current-context: c\ncontexts: [{name: c, context: {cluster: k, user: u}}]\n"
#define CLUSTER(fields) CONTEXT "users: [{name: u}]\nclusters:\n- name: k\n  cluster:\n    " fields
#define USER(fields)                                                                                         \
	CONTEXT "clusters: [{name: k, cluster: {server: 'https://k'}}]\nusers:\n- name: u\n  user:\n   "     \
		" " fields
#define EXEC "exec:\n      apiVersion: client.authentication.k8s.io/v1\n      "

static void enter(const char *directory)
{
	unsetenv("KUBERNETES_SERVICE_HOST");
	setenv("HOME", directory, 1);
	assert_int_equal(chdir(directory), 0);
}

static void save(const char *path, const char *text)
{
	scratch_write(text, "%s", path);
}

static int resolve(const char *path, const char *context, struct kube_endpoint *out, struct err *err)
{
	struct kubeconfig *config = NULL;
	int rc = kubeconfig_load(path, &config, err);

	if (rc == 0)
		rc = kube_endpoint_resolve(config, context, out, err);
	kubeconfig_free(config);
	return rc;
}

static void the_first_file_to_set_a_name_wins(void **state)
{
	struct kubeconfig *config;
	struct kube_endpoint endpoint;
	struct err err;

	enter(*state);
	save("f", "clusters: [{name: k, cluster: {server: 'https://first'}}]\ncontexts: [{name: z}]\nusers:");
	save(".kube/config", USER("tokenFile: token"));
	save(".kube/token", "secret\n");
	save("g", "current-context: z\nusers: [{name: u, user: {token: late}}]");
	setenv("KUBECONFIG", ":f:absent::.kube/config:g:f", 1);
	assert_int_equal(kubeconfig_load(NULL, &config, &err), 0);
	assert_int_equal(kubeconfig_context_count(config), 2);
	assert_string_equal(kubeconfig_context_name(config, 0), "c");
	assert_int_equal(kube_endpoint_resolve(config, NULL, &endpoint, &err), 0);
	kubeconfig_free(config);
	assert_string_equal(endpoint.server, "https://first");
	assert_string_equal(endpoint.token, "secret");
	assert_string_equal(endpoint.namespace, "default");
	kube_endpoint_clear(&endpoint);

	setenv("KUBECONFIG", "absent", 1);
	assert_int_equal(resolve(NULL, NULL, &endpoint, &err), -ENOENT);
	unsetenv("KUBECONFIG");
	assert_int_equal(resolve("absent", NULL, &endpoint, &err), -ENOENT);
	assert_int_equal(resolve(NULL, NULL, &endpoint, &err), 0);
	assert_string_equal(endpoint.server, "https://k");
	kube_endpoint_clear(&endpoint);
}

static void servers_are_normalised(void **state)
{
	struct kube_endpoint endpoint;
	struct err err;

	enter(*state);
	save("f", CLUSTER("server: https://me:pw@[::1]/rancher/?q#f\n    tls-server-name: api\n    "
	                  "proxy-url: socks5://p:1"));
	assert_int_equal(resolve("f", NULL, &endpoint, &err), 0);
	assert_string_equal(endpoint.server, "https://[::1]/rancher");
	assert_string_equal(endpoint.url, "https://api/rancher");
	assert_string_equal(endpoint.connect_to, "::[::1]:443");
	assert_string_equal(endpoint.proxy, "socks5h://p:1");
	kube_endpoint_clear(&endpoint);
	save("f", CLUSTER("server: k:6443\n    some-future-key: 1"));
	assert_int_equal(resolve("f", NULL, &endpoint, &err), 0);
	assert_string_equal(endpoint.url, "https://k:6443");
	kube_endpoint_clear(&endpoint);
}

static void errors_name_the_file_the_line_and_the_cause(void **state)
{
	static const char *const cases[][2] = {
		{ "", "f: there are no contexts" },
		{ "just text", "f:1: expected a mapping" },
		{ "apiVersion: v1\nkind: Pod", "f:2: this is a Pod, not a kubeconfig" },
		{ "kind: Config\n---\nkind: Config", "f:3: a kubeconfig is one document" },
		{ "contexts: [{name: c}]", "f: no current-context is set" },
		{ "contexts: [{name: prod}]\ncurrent-context: prd",
		  "f:2: no context is named \"prd\"; did you mean \"prod\"?" },
		{ "currentContext: c",
		  "f:1: unknown key \"currentContext\"; did you mean \"current-context\"?" },
		{ "clusters: {k: 1}", "f:1: clusters must be a list" },
		{ "users:\n- name: a\n- name: a", "f:3: a second user is named \"a\"" },
		{ "users:\n- name: 123", "f:2: name must be a string (quote it)" },
		{ CONTEXT, "f:2: context \"c\": no cluster is named \"k\"" },
		{ CONTEXT "clusters: [{name: k, cluster: {server: 'https://k'}}]",
		  "f:2: context \"c\": no user is named \"u\"" },
		{ CLUSTER("extensions: []"), "f:6: cluster \"k\" has no server" },
		{ CLUSTER("sever: https://k"), "f:7: unknown key \"sever\"; did you mean \"server\"?" },
		{ CLUSTER("server: file:///etc"), "f:7: server must start with https://" },
		{ CLUSTER("server: https://a b"), "f:7: server is not a URL" },
		{ CLUSTER("server: k\n    proxy-url: ftp://p"), "f:8: proxy-url must be" },
		{ CLUSTER("server: k\n    tls-server-name: a/b"), "f:8: tls-server-name must be" },
		{ CLUSTER("server: k\n    insecure-skip-tls-verify: 'false'"),
		  "f:8: insecure-skip-tls-verify must be true or false" },
		{ CLUSTER("server: k\n    certificate-authority: absent"),
		  "f:8: certificate-authority: open ./absent" },
		{ CLUSTER("server: k\n    certificate-authority-data: DATA+OMITTED"),
		  "f:8: certificate-authority-data: holds no PEM" },
		{ CLUSTER("server: k\n    certificate-authority-data: -----BEGIN"),
		  "f:8: certificate-authority-data: not valid base64" },
		{ CLUSTER("server: k\n    certificate-authority: f\n    certificate-authority-data: eA=="),
		  "f:9: set only one" },
		{ CLUSTER("server: k\n    certificate-authority: f\n    insecure-skip-tls-verify: yes"),
		  "f:9: insecure-skip-tls-verify contradicts" },
		{ USER("token: \"a\\r\\nX: 1\""), "f:7: token must be one line" },
		{ USER("tokenFile: absent"), "f:7: tokenFile: open ./absent" },
		{ USER("token: a\n    username: b"), "f:8: set a token or a username" },
		{ USER("as: \"a\\nb\""), "f:7: as takes only text on one line" },
		{ USER("as-groups: [a]"), "f:6: as-uid, as-groups and as-user-extra need as" },
		{ USER("auth-provider: {name: gcp}"), "f:7: auth-provider \"gcp\" is not supported" },
		{ USER("exec: {command: x}"), "f:7: exec needs apiVersion" },
		{ USER(EXEC "args: []"), "f:7: exec needs a command" },
		{ USER(EXEC "command: x\n      args: [1]"), "f:10: args[0] must be a string" },
		{ USER(EXEC "command: x\n      env: [{value: x}]"), "f:10: env[0] needs a name" },
		{ USER(EXEC "command: x\n      interactiveMode: Maybe"), "f:10: interactiveMode must be" },
	};
	struct kube_endpoint endpoint;
	struct err err;

	enter(*state);
	for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
		save("f", cases[i][0]);
		if (resolve("f", NULL, &endpoint, &err) == 0)
			fail_msg("accepted, instead of: %s", cases[i][1]);
		if (!str_starts(str_of(err.text), cases[i][1]))
			fail_msg("\"%s\" should start with \"%s\"", err.text, cases[i][1]);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(the_first_file_to_set_a_name_wins),
		scratch_test(servers_are_normalised),
		scratch_test(errors_name_the_file_the_line_and_the_cause),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
