/* Files that describe accelerators. */
#include "agent/koordinator/device.h"
#include "fuzz.h"

FUZZ_TARGET(device_files)
{
	struct described_devices described = { 0 };
	struct err err;
	int r = 0;

	while (input.len && r == 0)
		r = device_file_parse(fuzz_part(&input), &described, &err);
	if (r == 0) {
		json_auto_t *device = json_object();

		device_describe_files(device, &described, 0);
		/* Or the agent would write the Device for ever. */
		json_auto_t *again = json_deep_copy(device);
		device_describe_files(again, &described, 1);
		REQUIRE(json_equal(again, device));
	}
	described_devices_clear(&described);
}
