/* The collectors and the audit log, on a fake node whose performance counters are files. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <dlfcn.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include "agent/serve/metrics.h"
#include "agent_rig.h"

#define GATE(name) "{gleaner: {features: {" name ": true}}}"

static struct {
	int refusal;         /* an errno, or 0 */
	uint64_t reading[5]; /* members, time enabled, time running, cycles, instructions */
} pmu;

/* Without a thread, a worker does each job as it is given. */
/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name,readability-non-const-parameter) */
int pthread_create(pthread_t *thread, const pthread_attr_t *attributes, void *(*run)(void *), void *arg)
{
	return EAGAIN;
}

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
long syscall(long number, ...)
{
	long (*real)(long, ...) = (long (*)(long, ...))dlsym(RTLD_NEXT, "syscall");
	long arguments[5];
	va_list list;

	va_start(list, number);
	for (size_t i = 0; i < ARRAY_LEN(arguments); i++)
		arguments[i] = va_arg(list, long);
	va_end(list);
	if (number != SYS_perf_event_open)
		return real(number, arguments[0], arguments[1], arguments[2], arguments[3], arguments[4]);
	errno = pmu.refusal;
	int fd = pmu.refusal ? -1 : memfd_create("counter", MFD_CLOEXEC);
	if (fd >= 0)
		assert_int_equal(pwrite(fd, pmu.reading, sizeof(pmu.reading), 0), sizeof(pmu.reading));
	return fd;
}

static int open_counters(void)
{
	AUTO_DIR DIR *fds = dir_open(AT_FDCWD, "/proc/self/fd");
	int count = 0;

	for (const struct dirent *entry; (entry = readdir(fds));) {
		char target[64] = "";

		count += readlinkat(dirfd(fds), entry->d_name, target, sizeof(target) - 1) > 0 &&
		         strstr(target, "memfd:counter");
	}
	return count;
}

/* How many lines of the external series hold this text. */
static int series_with(const char *text)
{
	AUTO_BUF struct buf out = BUF(1 << 20);
	AUTO_FREE char *quoted = requoted(text);
	int count = 0;

	metrics_external(&rig.agent.parts, &out);
	for (const char *at = buf_cstr(&out); (at = strstr(at, quoted)); at++)
		count++;
	return count;
}

static void assert_control(const char *name, enum control_standing standing, const char *text)
{
	struct control_line line;

	for (size_t row = 0; node_controls_line(rig.agent.parts.node_controls, row, false, &line); row++)
		if (strcmp(line.name, name) == 0)
			break;
	assert_string_equal(line.name, name);
	if (line.report.standing != standing || !strstr(line.report.text, text))
		fail_msg("%s is in state %d: %s", name, line.report.standing, line.report.text);
}

static void switch_off(enum feature feature)
{
	((struct config *)rig.agent.context->config)->gleaner.features[feature] = false;
	pass_seconds(2);
}

static void set_pmu(uint64_t enabled_ns, uint64_t running_ns)
{
	pmu = (__typeof__(pmu)){ .reading = { 2, enabled_ns, running_ns, 300, 100 } };
}

static void cycles_are_summed_over_cpus_and_scaled_to_the_window(void **state)
{
	set_pmu(8, 4);
	struct fake_pod *pod = add_service();
	start_agent(GATE("CPICollector"));
	assert_int_equal(open_counters(), 2 * FAKE_CPUS);
	assert_int_equal(series_with("koordlet_container_cpi"), 0);

	fake.now_ns += 19 * NS_PER_S; /* the agent is held up, and the window doubles */
	pass_seconds(1);
	AUTO_FREE char *series = xasprintf(
		"koordlet_container_cpi{node='node',pod_uid='%s',pod_name='p%s',pod_namespace='test',"
		"container_id='containerd://%s',container_name='main',cpi_field='cycles'} 1200\n",
		pod->uid, pod->uid, pod->id);
	assert_int_equal(series_with(series), 1);
	assert_int_equal(series_with("cpi_field='instructions'} 400\n"), 1);
	assert_int_equal(open_counters(), 0);

	remove_pod(pod);
	assert_int_equal(series_with("cpi_field"), 0);
}

static void containers_take_turns_within_a_quarter_of_the_descriptors(void **state)
{
	struct rlimit before;

	set_pmu(1, 1);
	for (int i = 0; i < 20; i++)
		add_service();
	start_agent(GATE("CPICollector"));
	pass_seconds(59);
	getrlimit(RLIMIT_NOFILE, &before);
	setrlimit(RLIMIT_NOFILE, &(struct rlimit){ 512, before.rlim_max });
	pass_seconds(1);
	setrlimit(RLIMIT_NOFILE, &before);
	assert_int_equal(open_counters(), 16 * 2 * FAKE_CPUS);
	pass_seconds(11);
	assert_int_equal(open_counters(), 4 * 2 * FAKE_CPUS);
	pass_seconds(11);
	assert_int_equal(open_counters(), 0);
	assert_int_equal(series_with("cpi_field='cycles'"), 20);

	pass_seconds(40);
	assert_true(open_counters() > 0);
	switch_off(FEATURE_CPI_COLLECTOR);
	assert_int_equal(open_counters(), 0);
	assert_int_equal(series_with("koordlet_container_cpi"), 0);
}

static void what_was_not_counted_has_no_series(void **state)
{
	pmu.refusal = ENOENT;
	add_service();
	start_agent(GATE("CPICollector"));
	pass_seconds(12);
	assert_control("cpiCollector", STANDING_UNSUPPORTED, "no counters");
	pmu.refusal = EACCES;
	pass_seconds(60);
	assert_control("cpiCollector", STANDING_UNSUPPORTED, "CAP_PERFMON");
	set_pmu(5, 0); /* others held the hardware throughout */
	pass_seconds(60);
	assert_control("cpiCollector", STANDING_FAILING, "none of 1");
	assert_int_equal(series_with("cpi_field"), 0);
	set_pmu(0, 0); /* it did not run */
	pass_seconds(60);
	assert_int_equal(series_with("cpi_field='cycles'} 0\n"), 1);
}

static void resctrl_counters_are_read_by_group_and_cache(void **state)
{
	start_agent(GATE("ResctrlCollector"));
	assert_control("resctrlCollector", STANDING_UNSUPPORTED, "not mounted");

	put_host("sys/fs/resctrl/mon_data/mon_L3_00/llc_occupancy", "1\n");
	put_host("sys/fs/resctrl/BE/mon_data/mon_L3_09/llc_occupancy", "4096\n");
	put_host("sys/fs/resctrl/BE/mon_data/mon_L3_09/mbm_local_bytes", "Unavailable\n");
	put_host("sys/fs/resctrl/BE/mon_data/mon_L3_09/mbm_total_bytes", "77\n");
	put_host("sys/fs/resctrl/LS/mon_data/mon_L3_00/mbm_local_bytes", "5\n");
	pass_seconds(1);
	assert_control("resctrlCollector", STANDING_IN_FORCE, "reading 2");
	assert_int_equal(series_with("llc_occupancy{node='node',cache_id='9',qos='BE'} 4096\n"), 1);
	assert_int_equal(
		series_with("bandwidth{node='node',cache_id='9',qos='BE',mb_type='mbm_total_bytes'} 77\n"),
		1);
	assert_int_equal(
		series_with("bandwidth{node='node',cache_id='0',qos='LS',mb_type='mbm_local_bytes'} 5\n"), 1);
	assert_int_equal(series_with("cache_id"), 3);

	switch_off(FEATURE_RESCTRL_COLLECTOR);
	assert_int_equal(series_with("resctrl"), 0);
}

static void the_audit_log_starts_with_the_journal_and_keeps_a_bounded_tail(void **state)
{
	start_agent("{}");
	struct journal *journal = rig.agent.context->journal;
	size_t first = journal->count;

	journal_add(journal, LEVEL_INFO, "agent", "before");
	assert_null(journal_audit_entry(journal, first));
	journal_keep_audit(journal, true);
	assert_string_equal(journal_audit_entry(journal, first)->text, "before");
	for (int i = 0; i < AUDIT_ENTRIES; i++) {
		journal_add(journal, LEVEL_INFO, "evict", "%d", i);
		journal_name_pod(journal, i % 2 ? "ns" : NULL, "name");
	}
	assert_null(journal_audit_entry(journal, first));
	assert_string_equal(journal_audit_entry(journal, first + 1)->text, "0");
	assert_null(journal_audit_entry(journal, first + 1)->pod);
	assert_string_equal(journal_audit_entry(journal, first + 2)->pod, "name");
	assert_null(journal_audit_entry(journal, journal->count));
	pass_seconds(1);
	assert_null(journal->audit);
}

static void an_eviction_names_its_pod(void **state)
{
	struct fake_pod *pod = add_batch_pod(.resources = ASKS_BATCH("100", "900Mi"));
	const struct audit_entry *entry;
	int named = 0;

	start_agent(GATE("AuditEvents"));
	set_memory(pod->cgroup, 800, 0, 0);
	set_meminfo(950, 0);
	pass_seconds(3);
	for (size_t number = 0; (entry = journal_audit_entry(rig.agent.context->journal, number)); number++)
		named += entry->pod && strstr(entry->pod, pod->uid) && strcmp(entry->namespace, "test") == 0;
	assert_true(named > 0);
}

#define on_v2(name) cmocka_unit_test_setup_teardown(name, set_up_v2, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		on_v2(cycles_are_summed_over_cpus_and_scaled_to_the_window),
		on_v2(containers_take_turns_within_a_quarter_of_the_descriptors),
		on_v2(what_was_not_counted_has_no_series),
		on_v2(resctrl_counters_are_read_by_group_and_cache),
		on_v2(the_audit_log_starts_with_the_journal_and_keeps_a_bounded_tail),
		on_v2(an_eviction_names_its_pod),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
