#include "host/disks.h"

#include <ctype.h>
#include <limits.h>
#include <stdio.h>
#include <unistd.h>

#include "base/file.h"

enum {
	STACK_MAX = 4, /* a thin volume lies on its pool, that on its data volume, and that on a partition */
	ATTRIBUTE_SIZE = 256,
};

/* "" if the device has none. */
static struct str attribute(int device, const char *name, char space[ATTRIBUTE_SIZE])
{
	struct str text;

	return file_peek(device, name, space, ATTRIBUTE_SIZE, &text, NULL) < 0 ? STR("") : text;
}

#define ATTRIBUTE(device, name) attribute(device, name, (char[ATTRIBUTE_SIZE]){ 0 })

static int open_below(int directory, const char *path)
{
	return openat(directory, path, O_PATH | O_DIRECTORY | O_CLOEXEC);
}

/* Entries in sysfs are links, which dir_next_dir passes over. */
static const char *next_entry(DIR *directory)
{
	for (const struct dirent *entry; directory && (entry = readdir(directory));)
		if (entry->d_name[0] != '.')
			return entry->d_name;
	return NULL;
}

static void add_disk(int device, disk_list *out)
{
	struct str events = ATTRIBUTE(device, "uevent"), schedulers = ATTRIBUTE(device, "queue/scheduler"),
		   word;
	struct disk disk = { .scheduler = "none" };

	if (out->len == DISKS_MAX || !str_copy(disk.number, sizeof(disk.number), ATTRIBUTE(device, "dev")) ||
	    !disk.number[0])
		return;
	VEC_EACH (each, out)
		if (strcmp(each->number, disk.number) == 0)
			return;
	while (str_word(&events, &word))
		if (str_skip(&word, "DEVNAME="))
			str_copy(disk.name, sizeof(disk.name), word);
	while (str_word(&schedulers, &word))
		if (str_skip(&word, "[") && str_chop(&word, "]"))
			str_copy(disk.scheduler, sizeof(disk.scheduler), word);
	*VEC_PUSH(out) = disk;
}

// NOLINTNEXTLINE(misc-no-recursion): no deeper than STACK_MAX
static void add_disks_under(int directory, const char *path, int depth, disk_list *out)
{
	AUTO_FD int device = open_below(directory, path);

	if (device < 0 || depth > STACK_MAX)
		return;
	if (faccessat(device, "partition", F_OK, 0) == 0) {
		add_disks_under(device, "..", depth + 1, out);
	} else if (str_starts(ATTRIBUTE(device, "dm/uuid"), "LVM-")) {
		AUTO_DIR DIR *below = dir_open(device, "slaves");

		for (const char *name; (name = next_entry(below));)
			add_disks_under(dirfd(below), name, depth + 1, out);
	} else {
		add_disk(device, out);
	}
}

/* The device mapper calls a logical volume GROUP-VOLUME, with each hyphen of those two doubled. */
static bool is_in_group(struct str mapped, const char *group)
{
	for (; *group; group++)
		if (!str_skip(&mapped, *group == '-' ? "--" : (char[]){ *group, '\0' }))
			return false;
	return str_skip(&mapped, "-") && !str_starts(mapped, "-");
}

static void add_mapped(int sysfs, const char *name, bool (*matches)(struct str mapped, const char *name),
                       disk_list *out)
{
	AUTO_DIR DIR *all = dir_open(sysfs, "block");

	for (const char *entry; (entry = next_entry(all));) {
		AUTO_FD int device = open_below(dirfd(all), entry);
		struct str mapped = ATTRIBUTE(device, "dm/name");

		if (mapped.len && matches(mapped, name))
			add_disks_under(device, ".", 0, out);
	}
}

static void add_named(int sysfs, const char *directory, const char *name, disk_list *out)
{
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "%s/%s", directory, name);
	if (isalnum((unsigned char)name[0]) && !strchr(name, '/'))
		add_disks_under(sysfs, path, 0, out);
}

void disks_of_device(int sysfs, const char *name, disk_list *out)
{
	struct str rest = str_of(name);

	if (str_skip(&rest, "/dev/mapper/"))
		add_mapped(sysfs, rest.at, str_is, out);
	else if (str_skip(&rest, "/dev/"))
		add_named(sysfs, "class/block", rest.at, out);
}

void disks_of_number(int sysfs, const char *number, disk_list *out)
{
	add_named(sysfs, "dev/block", number, out);
}

void disks_of_volume_group(int sysfs, const char *group, disk_list *out)
{
	add_mapped(sysfs, group, is_in_group, out);
}

static int compare_names(const void *a, const void *b)
{
	return strcmp(((const struct disk *)a)->name, ((const struct disk *)b)->name);
}

void disks_of_node(int sysfs, disk_list *out)
{
	static const char *const virtual[] = { "loop", "ram", "zram", "dm-", "md", "sr" };
	AUTO_DIR DIR *all = dir_open(sysfs, "block");

	for (const char *entry; (entry = next_entry(all));) {
		bool counts = true;

		for (size_t i = 0; i < ARRAY_LEN(virtual); i++)
			counts &= !str_starts(str_of(entry), virtual[i]);
		AUTO_FD int device = counts ? open_below(dirfd(all), entry) : -1;
		if (device >= 0 && !str_is(ATTRIBUTE(device, "size"), "0"))
			add_disk(device, out);
	}
	sort_array(out->at, out->len, sizeof(*out->at), compare_names);
}

/* The kernel writes white space and backslashes in octal. A pod's mountPath may end in a slash. */
static bool is_mount_point(struct str written, const char *path)
{
	for (; *path && strcmp(path, "/") != 0; path++) {
		char text[8] = { *path };

		if (strchr(" \t\n\\", *path))
			snprintf(text, sizeof(text), "\\%03o", *path);
		if (!str_skip(&written, text))
			return false;
	}
	return !written.len;
}

bool mountinfo_device(struct str mountinfo, const char *path, char number[DEVICE_NUMBER_SIZE])
{
	bool found = false;

	/* A later mount covers an earlier one. */
	for (struct str line; str_next(&mountinfo, '\n', &line);) {
		struct str fields[5];
		size_t count = 0;

		while (count < ARRAY_LEN(fields) && str_word(&line, &fields[count]))
			count++;
		if (count == ARRAY_LEN(fields) && is_mount_point(fields[4], path))
			found = str_copy(number, DEVICE_NUMBER_SIZE, fields[2]);
	}
	return found;
}
