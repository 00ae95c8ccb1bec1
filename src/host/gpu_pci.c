#include "host/gpu_pci.h"

#include <limits.h>
#include <stdio.h>
#include <unistd.h>

#include "base/file.h"
#include "base/mem.h"
#include "host/pci.h"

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
	pci_locate(sysfs, card->bus_id, card->pci_root, &card->numa_node);
}
