#include "host/nvml.h"

#include <dlfcn.h>
#include <errno.h>
#include <stddef.h>
#include <string.h>

#include "base/mem.h"

#define SYMBOL(member, symbol, ...) { #symbol, offsetof(struct nvml, member) },

static const struct symbol {
	const char *name;
	size_t offset;
} required[] = { NVML_REQUIRED_CALLS(SYMBOL) SYMBOL(describe, nvmlErrorString, ) },
  optional[] = { NVML_OPTIONAL_CALLS(SYMBOL) };

static void *bind_symbol(struct nvml *nvml, const struct symbol *symbol)
{
	void *address = dlsym(nvml->library, symbol->name);
	memcpy((char *)nvml + symbol->offset, (const void *)&address, sizeof(address));
	return address;
}

static int start(struct nvml *nvml, struct err *err)
{
	for (size_t i = 0; i < ARRAY_LEN(required); i++)
		if (!bind_symbol(nvml, &required[i]))
			return err_set(err, ENOSYS, NVML_LIBRARY " lacks %s", required[i].name);
	for (size_t i = 0; i < ARRAY_LEN(optional); i++)
		bind_symbol(nvml, &optional[i]);

	unsigned result = nvml->init();
	if (result != NV_OK)
		return err_set(err, result == NV_NO_DRIVER ? ENOENT : EIO, "start NVML: %s",
		               nvml->describe(result));
	return 0;
}

int nvml_open(const char *library, struct nvml *out, struct err *err)
{
	struct nvml nvml = { .library = dlopen(library, RTLD_NOW | RTLD_LOCAL) };
	if (!nvml.library)
		return err_set(err, ENOENT, "%s", dlerror());

	int rc = start(&nvml, err);
	if (rc < 0) {
		/* Unloaded, so that the next try finds the library that a driver upgrade has put there. */
		dlclose(nvml.library);
		return rc;
	}
	*out = nvml;
	return 0;
}

void nvml_close(struct nvml *nvml)
{
	if (!nvml->library)
		return;
	nvml->shutdown();
	dlclose(nvml->library);
	*nvml = (struct nvml){ 0 };
}
