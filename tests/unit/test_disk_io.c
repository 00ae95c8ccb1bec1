/* Finding disks in a sysfs of plain files, and the writes that settings for them call for. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "enforce/io_priority.h"
#include "enforce/io_settings.h"
#include "fake_node.h"
#include "policy/disk_settings.h"

static struct cgroupfs fs;

static int set_up(bool v2)
{
	fake_node_make(v2);
	put(BEST_EFFORT, by_version("blkio.throttle.read_bps_device", "io.max"), "\n");
	AUTO_FREE char *mount = xasprintf("%s/cgroup", fake.dir);
	return cgroupfs_open(mount, &fs, NULL);
}

static int set_up_v1(void **state)
{
	return set_up(false);
}

static int set_up_v2(void **state)
{
	return set_up(true);
}

static int tear_down(void **state)
{
	cgroupfs_close(&fs);
	fake_node_remove();
	return 0;
}

static void link_device(const char *path, const char *directory, const char *name)
{
	AUTO_FREE char *from = xasprintf("%s/sys/%s/%s", fake.dir, directory, name);
	AUTO_FREE char *to = xasprintf("%s/sys/block/%s", fake.dir, path);

	scratch_make_parents(from);
	assert_int_equal(symlink(to, from), 0);
}

/* `path` is "sda", or "sda/sda1" for a partition. */
static void add_device(const char *path, const char *number, const char *schedulers)
{
	const char *name = basename(path);
	AUTO_FREE char *event = xasprintf("MAJOR=1\nDEVNAME=%s\n", name);

	scratch_write(number, "%s/sys/block/%s/dev", fake.dir, path);
	scratch_write(event, "%s/sys/block/%s/uevent", fake.dir, path);
	scratch_write(schedulers, "%s/sys/block/%s/%s", fake.dir, path,
	              name == path ? "queue/scheduler" : "partition");
	link_device(path, "class/block", name);
	link_device(path, "dev/block", number);
}

static void add_volume(const char *device, const char *number, const char *name, const char *lies_on)
{
	AUTO_FREE char *below = xasprintf("block/%s/slaves", device);

	add_device(device, number, "none");
	scratch_write(name, "%s/sys/block/%s/dm/name", fake.dir, device);
	scratch_write("LVM-x", "%s/sys/block/%s/dm/uuid", fake.dir, device);
	link_device(lies_on, below, basename(lies_on));
}

static void all_of_node(int sysfs, const char *name, disk_list *out)
{
	disks_of_node(sysfs, out);
}

static void names_lead_to_whole_disks(void **state)
{
	static const struct {
		void (*find)(int sysfs, const char *name, disk_list *out);
		const char *name, *disks;
	} cases[] = {
		{ disks_of_device, "/dev/sda", "sda 8:0 bfq;" },
		{ disks_of_device, "/dev/sda1", "sda 8:0 bfq;" },
		{ disks_of_device, "/dev/mapper/my--pool-data", "sdb 8:16 none;" },
		{ disks_of_device, "/dev/sdz", "" },
		{ disks_of_device, "/dev/../block/sda", "" },
		{ disks_of_device, "sda", "" },
		{ disks_of_volume_group, "my", "sda 8:0 bfq;" },
		{ disks_of_volume_group, "my-pool", "sdb 8:16 none;" },
		{ disks_of_volume_group, "m", "" },
		{ disks_of_volume_group, "ring", "" },
		{ disks_of_number, "253:2", "sda 8:0 bfq;" },
		{ disks_of_number, "0:42", "" },
		{ all_of_node, "", "sda 8:0 bfq;sdb 8:16 none;" },
	};
	AUTO_FREE char *path = xasprintf("%s/sys", fake.dir);
	AUTO_FD int sysfs = open(path, O_PATH | O_CLOEXEC);

	add_device("sda", "8:0", "mq-deadline [bfq] none");
	add_device("sda/sda1", "8:1", "1");
	add_device("sdb", "8:16", "none");
	add_device("loop0", "7:0", "[none]");
	add_volume("dm-0", "253:0", "my-pool", "sda/sda1");
	add_volume("dm-1", "253:1", "my--pool-data", "sdb");
	add_volume("dm-2", "253:2", "my-thin", "dm-0");
	add_volume("dm-3", "253:3", "ring-a", "dm-3");
	for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
		AUTO_BUF struct buf text = BUF(256);
		disk_list disks = { 0 };

		cases[i].find(sysfs, cases[i].name, &disks);
		VEC_EACH (disk, &disks)
			buf_printf(&text, "%s %s %s;", disk->name, disk->number, disk->scheduler);
		free(disks.at);
		if (strcmp(buf_cstr(&text), cases[i].disks) != 0)
			fail_msg("%s: %s", cases[i].name, buf_cstr(&text));
	}
}

static void the_last_mount_on_a_path_names_its_device(void **state)
{
	struct str mounts = STR(
		"1 0 0:9 / / rw\n2 1 8:1 / /my\\040data rw\n3 2 8:17 /x /my\\040data rw\n4 1 9:0 / /my rw");
	char number[DEVICE_NUMBER_SIZE];

	assert_true(mountinfo_device(mounts, "/my data/", number));
	assert_string_equal(number, "8:17");
	assert_false(mountinfo_device(mounts, "/m", number));
}

/* The writes, if `value` is wanted for disk 8:0; or nothing, if it is NULL. */
static void assert_writes(const char *cgroup, enum io_field field, const char *value, const char *expected)
{
	AUTO_BUF struct buf text = BUF(1024);
	io_settings wanted = { 0 };
	io_writes writes = { 0 };
	struct err err;

	if (value)
		io_settings_add(&wanted, field, "8:0", "%s", value);
	if (io_settings_compare((struct cgroup){ &fs, cgroup }, (struct cgroup){ &fs, KUBEPODS }, &wanted,
	                        &writes, &err) < 0)
		fail_msg("%s", err.text);
	VEC_EACH (write, &writes)
		buf_puts(&text, write->text);
	free(wanted.at);
	io_writes_clear(&writes);
	assert_string_equal(buf_cstr(&text), expected);
}

static void set_limit(const char *limit)
{
	put(BEST_EFFORT, by_version("blkio.throttle.read_bps_device", "io.max"), "8:16 5\n8:0 %s%s%s\n",
	    by_version("", "rbps="), limit, by_version("", " wbps=7 riops=max wiops=max"));
}

static void assert_limit_written(const char *wanted, const char *limit)
{
	AUTO_FREE char *text = xasprintf("8:0 %s%s", by_version("", "rbps="), limit ?: "");

	assert_writes(BEST_EFFORT, IO_READ_BPS, wanted, limit ? text : "");
}

static void a_limit_is_set_until_it_shows_and_undone_likewise(void **state)
{
	assert_limit_written("100", "100");
	assert_limit_written("100", "100");
	set_limit("100");
	assert_limit_written("100", NULL);
	assert_limit_written("200", "200");
	assert_limit_written(NULL, by_version("0", "max"));
	assert_limit_written(NULL, by_version("0", "max"));
	set_limit(by_version("0", "max"));
	assert_limit_written(NULL, NULL);
	set_limit("300");
	assert_limit_written(NULL, NULL);
}

static void somebody_elses_limit_is_never_loosened(void **state)
{
	set_limit("150");
	assert_limit_written("200", NULL);
	assert_limit_written("100", "100");
	set_limit("100");
	assert_limit_written("200", "150");
	assert_limit_written(NULL, "150");
}

static void koordlets_limit_is_taken_over(void **state)
{
	set_limit("100");
	assert_limit_written("100", NULL);
	assert_limit_written(NULL, by_version("0", "max"));
}

static void iocost_goes_back_to_choosing_for_itself(void **state)
{
	put(".", "io.cost.qos", "8:0 enable=1 ctrl=auto rpct=0.00 rlat=25000 min=1.00\n");
	assert_writes(".", IO_COST_QOS, "enable=1 ctrl=user rlat=3000", "8:0 enable=1 ctrl=user rlat=3000");
	put(".", "io.cost.qos", "8:0 enable=1 ctrl=user rpct=0.00 rlat=3000 min=1.00\n");
	assert_writes(".", IO_COST_QOS, "enable=1 ctrl=user rlat=3000", "");
	assert_writes(".", IO_COST_QOS, NULL, "8:0 enable=1 ctrl=auto");
}

static void the_cgroups_class_is_idle_only_while_that_is_asked_for(void **state)
{
	const char *file = by_version("blkio.prio.class", "io.prio.class");
	struct cgroup cg = { &fs, BEST_EFFORT };

	put(BEST_EFFORT, file, "none");
	assert_int_equal(io_priority_set(cg, NULL, DISK_PRIORITY_LOW, NULL), 0);
	assert_int_equal(io_priority_set(cg, NULL, DISK_PRIORITY_IDLE, NULL), 1);
	assert_string_equal(get(BEST_EFFORT, file), "idle");
	assert_int_equal(io_priority_set(cg, NULL, DISK_PRIORITY_IDLE, NULL), 0);
	assert_int_equal(io_priority_set(cg, NULL, DISK_PRIORITY_NONE, NULL), 1);
	assert_string_equal(get(BEST_EFFORT, file), "no-change");

	put(BEST_EFFORT, file, "idle");
	assert_int_equal(io_priority_set(cg, NULL, DISK_PRIORITY_NONE, NULL), 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup_teardown(names_lead_to_whole_disks, set_up_v2, tear_down),
		cmocka_unit_test(the_last_mount_on_a_path_names_its_device),
		on_v1_and_v2(a_limit_is_set_until_it_shows_and_undone_likewise),
		on_v1_and_v2(somebody_elses_limit_is_never_loosened),
		on_v1_and_v2(koordlets_limit_is_taken_over),
		cmocka_unit_test_setup_teardown(iocost_goes_back_to_choosing_for_itself, set_up_v2,
		                                tear_down),
		on_v1_and_v2(the_cgroups_class_is_idle_only_while_that_is_asked_for),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
