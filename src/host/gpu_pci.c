#include "host/gpu_pci.h"

#include <limits.h>
#include <stdio.h>
#include <unistd.h>

#include "base/file.h"
#include "base/mem.h"

#define NVIDIA_VENDOR "0x10de"
#define DISPLAY_CLASS "0x03"

static bool attribute_starts(int dir, const char *address, const char *name, const char *prefix)
{
	char path[NAME_MAX + 16], space[16];
	struct str value;
	struct err ignored;

	snprintf(path, sizeof(path), "%s/%s", address, name);
	return file_peek(dir, path, space, sizeof(space), &value, &ignored) >= 0 && str_starts(value, prefix);
}

static bool has_other_driver(int dir, const char *address)
{
	char path[NAME_MAX + 16], target[PATH_MAX];

	snprintf(path, sizeof(path), "%s/driver", address);
	ssize_t len = readlinkat(dir, path, target, sizeof(target));
	return len > 0 && !str_ends((struct str){ target, (size_t)len }, "/nvidia");
}

void gpu_pci_list(const char *sysfs, struct gpu_bus *out)
{
	AUTO_FREE char *path = xasprintf("%s/bus/pci/devices", sysfs);
	AUTO_DIR DIR *dir = dir_open(AT_FDCWD, path);

	memset(out, 0, sizeof(*out));
	for (const struct dirent *entry; dir && out->count < GPU_MAX_CARDS && (entry = readdir(dir));) {
		const char *address = entry->d_name;
		if (attribute_starts(dirfd(dir), address, "vendor", NVIDIA_VENDOR) &&
		    attribute_starts(dirfd(dir), address, "class", DISPLAY_CLASS) &&
		    !has_other_driver(dirfd(dir), address))
			str_copy(out->ids[out->count++], sizeof(*out->ids), str_of(address));
	}
}

void gpu_pci_locate(const char *sysfs, struct gpu_card *card)
{
	AUTO_FREE char *link = xasprintf("%s/bus/pci/devices/%s", sysfs, card->bus_id);
	AUTO_FREE char *numa_node = xasprintf("%s/numa_node", link);
	char target[PATH_MAX];
	struct err ignored;
	int64_t node;

	/* The link reads ../../../devices/pci0000:3a/0000:3a:00.0/0000:3b:00.0. */
	ssize_t len = readlink(link, target, sizeof(target));
	struct str rest = { target, (size_t)MAX(len, 0) }, part;
	while (!card->pci_root[0] && str_next(&rest, '/', &part))
		if (str_starts(part, "pci") && memchr(part.at, ':', part.len))
			str_copy(card->pci_root, sizeof(card->pci_root), part);

	/* -1 is what a machine with a single node says. */
	if (file_read_int(AT_FDCWD, numa_node, &node, &ignored) >= 0 && node <= INT_MAX)
		card->numa_node = (int)MAX(node, 0);
}
