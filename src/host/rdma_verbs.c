#include "host/rdma_verbs.h"

#include <limits.h>
#include <stdio.h>
#include <unistd.h>

#include "base/file.h"
#include "base/mem.h"

static int read_numbers(const char *directory, const char *name, struct device_file *out, struct err *err)
{
	AUTO_FREE char *path = xasprintf("%s/%s/dev", directory, name);
	struct str text, major;
	char space[32];
	int r = file_peek(AT_FDCWD, path, space, sizeof(space), &text, err);

	if (r < 0)
		return r;
	if (!str_next(&text, ':', &major) || !str_to_int(major, &out->major) ||
	    !str_to_int(text, &out->minor))
		return err_set(err, EINVAL, "%s holds no device number", path);
	snprintf(out->path, sizeof(out->path), "/dev/infiniband/%s", name);
	return 0;
}

int rdma_manager_file(const char *sysfs, struct device_file *out, struct err *err)
{
	AUTO_FREE char *directory = xasprintf("%s/class/misc", sysfs);

	return read_numbers(directory, "rdma_cm", out, err);
}

static bool is_function_of(const char *device, const char *card)
{
	AUTO_FREE char *link = xasprintf("%s/physfn", device);
	char target[PATH_MAX];
	ssize_t len = readlink(link, target, sizeof(target));

	return len > 0 && str_ends((struct str){ target, len }, card);
}

int rdma_verbs_file(const char *sysfs, const char *address, const char *card, struct device_file *out,
                    struct err *err)
{
	AUTO_FREE char *device = xasprintf("%s/bus/pci/devices/%s", sysfs, address);
	AUTO_FREE char *directory = xasprintf("%s/infiniband_verbs", device);
	AUTO_DIR DIR *verbs = dir_open(AT_FDCWD, directory);
	const char *name = verbs ? dir_next_dir(verbs) : NULL;

	if (!name)
		return err_set(err, ENODEV, "this node has no RDMA device at %s", address);
	if (card && !is_function_of(device, card))
		return err_set(err, ENODEV, "%s is no virtual function of %s", address,
		               *card ? card : "a card");
	return read_numbers(directory, name, out, err);
}
