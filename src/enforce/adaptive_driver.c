#include "enforce/adaptive_driver.h"

/* Since the last call, or UNSET. */
static int64_t read_used_mcpu(struct adaptive_driver *driver, struct cgroup batch, int64_t now_ns)
{
	int64_t cpu_ns = -1;

	if (batch.path)
		cgroup_cpu_ns(batch, &driver->meter, &cpu_ns, NULL);
	int64_t used_mcpu =
		driver->cpu_ns < 0 ? UNSET : rate_mcpu(driver->cpu_ns, cpu_ns, now_ns - driver->stepped_ns);
	driver->cpu_ns = cpu_ns;
	driver->stepped_ns = now_ns;
	return used_mcpu;
}

void adaptive_driver_start(struct adaptive_driver *driver, struct cgroup batch, int64_t now_ns)
{
	adaptive_group_clear(&driver->controllers);
	read_used_mcpu(driver, batch, now_ns);
}

struct group_decision adaptive_driver_step(struct adaptive_driver *driver, struct cgroup batch,
                                           const struct service_wait *services, size_t count, int64_t now_ns)
{
	int64_t interval_ns = now_ns - driver->stepped_ns;
	int64_t used_mcpu = read_used_mcpu(driver, batch, now_ns);

	driver->used_mcpu = MAX(MAX(used_mcpu, 0) + driver->correction_mcpu, 0);
	struct adaptive_sample sample = {
		.interval_ns = interval_ns,
		.known = used_mcpu != UNSET,
		.batch_used_mcpu = driver->used_mcpu,
		.capacity_mcpu = driver->capacity_mcpu,
		.floor_mcpu = driver->floor_mcpu,
		.ceiling_mcpu = driver->ceiling_mcpu,
	};
	return adaptive_group_step(&driver->controllers, &sample, services, count);
}

void adaptive_driver_free(struct adaptive_driver *driver)
{
	adaptive_group_clear(&driver->controllers);
	cgroup_meter_close(&driver->meter);
}
