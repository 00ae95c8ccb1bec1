#include "kube/plugin.h"

#include <event2/event.h>
#include <signal.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/jv.h"
#include "kube/pem.h"

#define MAX_OUTPUT_BYTES ((size_t)1 << 20)
/* A library may not take SIGCHLD, and a pidfd needs Linux 5.3. */
#define EXIT_POLL_NS (20 * NS_PER_MS)

struct kube_plugin {
	const char *command;
	pid_t pid; /* 0 once reaped */
	int output_fd;
	struct buf output;
	struct event *readable, *poll;
	int64_t deadline_ns;
	kube_plugin_done done;
	void *ctx;
};

bool kube_plugin_prompts(const struct kube_exec *exec)
{
	return exec->may_prompt && isatty(STDIN_FILENO);
}

static char *exec_info(const struct kube_exec *exec)
{
	json_t *info =
		json_pack("{ss ss s{sb sO*}}", "kind", "ExecCredential", "apiVersion", exec->api_version,
	                  "spec", "interactive", kube_plugin_prompts(exec), "cluster", exec->cluster);
	AUTO_FREE char *text = json_dumps(info, JSON_COMPACT);

	json_decref(info);
	return xasprintf("KUBERNETES_EXEC_INFO=%s", text ?: "");
}

static void put_variable(char **env, char *setting)
{
	size_t name_len = strcspn(setting, "=") + 1;

	while (*env && strncmp(*env, setting, name_len) != 0)
		env++;
	*env = setting;
}

/* The strings are borrowed. */
static char **environment(const struct kube_exec *exec, char *info)
{
	size_t count = 0;

	while (environ[count])
		count++;
	char **env = xcalloc(count + exec->env.len + 2, sizeof(*env));
	memcpy(env, environ, count * sizeof(*env));
	VEC_EACH (setting, &exec->env)
		put_variable(env, *setting);
	put_variable(env, info);
	return env;
}

/* Returns an errno. Its stderr is ours, because that is where plugins tell people how to log in. */
static int spawn(const struct kube_exec *exec, int output_fd, pid_t *pid)
{
	AUTO_FREE char *info = exec_info(exec);
	AUTO_FREE char **env = environment(exec, info);
	posix_spawn_file_actions_t files;
	posix_spawnattr_t attributes;
	sigset_t signals;

	posix_spawn_file_actions_init(&files);
	posix_spawn_file_actions_adddup2(&files, output_fd, STDOUT_FILENO);
	if (!kube_plugin_prompts(exec))
		posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
	posix_spawnattr_init(&attributes);
	sigemptyset(&signals);
	posix_spawnattr_setsigmask(&attributes, &signals);
	sigaddset(&signals, SIGPIPE);
	posix_spawnattr_setsigdefault(&attributes, &signals);
	posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);
	int code = posix_spawnp(pid, exec->argv.at[0], &files, &attributes, exec->argv.at, env);
	posix_spawnattr_destroy(&attributes);
	posix_spawn_file_actions_destroy(&files);
	return code;
}

static void drain(struct kube_plugin *plugin)
{
	char chunk[4096];
	ssize_t len;

	while ((len = read(plugin->output_fd, chunk, sizeof(chunk))) > 0 &&
	       buf_add(&plugin->output, chunk, (size_t)len))
		;
	if (len >= 0)
		event_del(plugin->readable);
}

/* The exit ends a run, not the end of its output, which a browser that it opened may hold for long. */
static void on_activity(evutil_socket_t fd, short what, void *arg)
{
	struct kube_plugin *plugin = arg;
	struct err failure = { 0 };
	int status = 0;

	(void)fd, (void)what;
	if (waitpid(plugin->pid, &status, WNOHANG) != 0)
		plugin->pid = 0;
	drain(plugin);
	if (plugin->output.overflowed)
		err_set(&failure, ENOKEY, "%s printed more than %zu MiB", plugin->command,
		        MAX_OUTPUT_BYTES >> 20);
	else if (plugin->pid && clock_mono_ns() < plugin->deadline_ns)
		return;
	else if (plugin->pid)
		err_set(&failure, ENOKEY, "%s did not finish in %d s", plugin->command,
		        KUBE_PLUGIN_TIMEOUT_S);
	else if (WIFSIGNALED(status))
		err_set(&failure, ENOKEY, "%s was killed by signal %d", plugin->command, WTERMSIG(status));
	else if (WEXITSTATUS(status) != 0)
		err_set(&failure, ENOKEY, "%s exited with status %d", plugin->command, WEXITSTATUS(status));
	plugin->done(plugin->ctx, buf_str(&plugin->output), failure.code ? &failure : NULL);
}

int kube_plugin_start(struct event_base *base, const struct kube_exec *exec, kube_plugin_done done, void *ctx,
                      struct kube_plugin **out, struct err *err)
{
	const char *command = exec->argv.at[0];
	int ends[2];
	pid_t pid;

	if (exec->must_prompt && !kube_plugin_prompts(exec))
		return err_set(err, ENOKEY, "%s needs a terminal (interactiveMode is Always)", command);
	if (pipe2(ends, O_CLOEXEC) < 0)
		return err_sys(err, "make a pipe for %s", command);
	AUTO_FD int read_fd = ends[0];
	AUTO_FD int write_fd = ends[1];
	int code = spawn(exec, write_fd, &pid);
	if (code != 0)
		return err_set(err, ENOKEY, "run %s: %s%s%s", command, strerror(code),
		               *exec->install_hint ? ". " : "", exec->install_hint);
	evutil_make_socket_nonblocking(read_fd);

	struct kube_plugin *plugin = xcalloc(1, sizeof(*plugin));
	*plugin = (struct kube_plugin){ .command = command,
		                        .pid = pid,
		                        .output_fd = fd_take(&read_fd),
		                        .output = BUF(MAX_OUTPUT_BYTES),
		                        .deadline_ns = clock_mono_ns() + KUBE_PLUGIN_TIMEOUT_S * NS_PER_S,
		                        .done = done,
		                        .ctx = ctx };
	plugin->readable = event_new(base, plugin->output_fd, EV_READ | EV_PERSIST, on_activity, plugin);
	plugin->poll = event_new(base, -1, EV_PERSIST, on_activity, plugin);
	event_add(plugin->readable, NULL);
	event_add(plugin->poll, DELAY(EXIT_POLL_NS));
	*out = plugin;
	return 0;
}

void kube_plugin_free(struct kube_plugin *plugin)
{
	if (!plugin)
		return;
	if (plugin->pid && kill(plugin->pid, SIGKILL) == 0)
		while (waitpid(plugin->pid, NULL, 0) < 0 && errno == EINTR)
			;
	event_free(plugin->readable);
	event_free(plugin->poll);
	fd_drop(&plugin->output_fd);
	buf_free(&plugin->output);
	free(plugin);
}

static char *copy_if_set(struct str text)
{
	return text.len ? str_dup(text) : NULL;
}

int kube_credential_parse(struct str json, const char *api_version, struct kube_credential *out,
                          struct err *err)
{
	AUTO_JV_PARSER struct jv_parser *parser = jv_parser_new();
	int64_t expires_unix_s = 0;
	struct jv top;

	/* The output is secret, so no message quotes it. */
	if (jv_parse(parser, json, &top, err) < 0)
		return err_set(err, ENOKEY, "its output is not JSON");
	if (!str_is(jv_str(jv_get(top, "kind")), "ExecCredential") ||
	    !str_is(jv_str(jv_get(top, "apiVersion")), api_version))
		return err_set(err, ENOKEY, "its output is not an ExecCredential of %s", api_version);
	struct str token = str_trim(jv_str(jv_path(top, "status.token")));
	struct str certificate = jv_str(jv_path(top, "status.clientCertificateData"));
	struct str key = jv_str(jv_path(top, "status.clientKeyData"));
	struct jv expiry = jv_path(top, "status.expirationTimestamp");
	if (!token.len && !certificate.len && !key.len)
		return err_set(err, ENOKEY, "it gave neither a token nor a certificate");
	if (!kube_header_safe(token))
		return err_set(err, ENOKEY, "its token is not one line");
	if ((certificate.len || key.len) && pem_check_key(certificate, key, err) < 0)
		return err_wrap(err, "its clientKeyData");
	if (jv_present(expiry) && !timestamp_parse(jv_str(expiry), &expires_unix_s))
		return err_set(err, ENOKEY, "its expirationTimestamp is not an RFC 3339 time");
	*out = (struct kube_credential){ copy_if_set(token), copy_if_set(certificate), copy_if_set(key),
		                         expires_unix_s };
	return 0;
}

void kube_credential_clear(struct kube_credential *credential)
{
	free(credential->token);
	free(credential->certificate);
	free(credential->key);
	*credential = (struct kube_credential){ 0 };
}
