/* What the container runtime sends, and the device allocation that a pod's author can write. */
#include "agent/nri/messages.h"
#include "fuzz.h"
#include "policy/device_grant.h"

/* Returns how many messages were whole before the input ended or failed. */
static int converse(struct str input, size_t step, struct buf *replies)
{
	struct nri_adjustment adjustment = { .cpus = "0-1" };
	struct ttrpc_reader reader = { 0 };
	struct ttrpc_message message;
	int messages = 0, r = 0;

	for (size_t at = 0; at < input.len && r >= 0; at += step) {
		struct str piece = { input.at + at, MIN(step, input.len - at) };

		while ((r = ttrpc_read(&reader, &piece, &message, &(struct err){ 0 })) > 0) {
			struct nri_call call = nri_call_parse(&message);

			messages++;
			nri_put_reply(replies, &call, &adjustment);
		}
		REQUIRE(r < 0 || !piece.len);
	}
	ttrpc_reader_clear(&reader);
	return messages;
}

/* How the bytes are cut makes no difference. */
FUZZ_TARGET(ttrpc)
{
	AUTO_BUF struct buf at_once = BUF(1 << 20), in_pieces = BUF(1 << 20);

	REQUIRE(converse(input, input.len, &at_once) == converse(input, input.len % 13 + 1, &in_pieces));
	REQUIRE(str_equal(buf_str(&at_once), buf_str(&in_pieces)));
}

FUZZ_TARGET(device_allocation)
{
	const struct pod_devices nothing = { 0 }, whole_gpu = { 1, 0, { [PART_GPU_MEMORY_RATIO] = 100 } };
	const struct pod_devices loose = { 2, 1, { [PART_RDMA] = 1 }, .hinted = true };
	struct device_allocation allocation;
	const struct device_allocation *held = &allocation;
	struct err err;

	if (device_allocation_parse(input, &allocation, &err) < 0)
		return;
	bool empty = !allocation.counts[DEVICE_GPU] && !allocation.counts[DEVICE_RDMA];
	REQUIRE(empty == (device_grant_check(&allocation, &nothing, NULL, 0, &err) == 0));
	REQUIRE(empty == (device_grant_check(&allocation, &whole_gpu, &held, 1, &err) == 0));
	device_grant_check(&allocation, &loose, &held, 1, &err);
	for (size_t i = 0; i < allocation.counts[DEVICE_RDMA]; i++)
		REQUIRE(!strchr(allocation.shares[DEVICE_RDMA][i].address, '/'));
	device_allocation_clear(&allocation);
}
