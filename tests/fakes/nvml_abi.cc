// Compiles only if our declarations of NVML agree with NVIDIA's header. tests/e2e/test_gpu.py builds it.
#define NVML_NO_UNVERSIONED_FUNC_DEFS
#include <nvml.h>

#include <cstddef>
#include <type_traits>

#include "host/nvml.h"

// What each of our types stands for. Their enums are passed as unsigned int.
template <class T> struct ours {
	using type = typename std::conditional_t<std::is_enum_v<T>, std::common_type<unsigned>,
	                                         std::common_type<T>>::type;
	static_assert(sizeof(type) == sizeof(T));
};
template <class T> struct ours<T *> {
	using type = typename ours<T>::type *;
};
template <class R, class... A> struct ours<R(A...)> {
	using type = typename ours<R>::type(typename ours<A>::type...);
};

#define HANDLE(our, their)                                                                                   \
	template <> struct ours<their> {                                                                     \
		using type = our;                                                                            \
	}
#define STRUCT(our, their)                                                                                   \
	HANDLE(our, their);                                                                                  \
	static_assert(sizeof(our) == sizeof(their) && alignof(our) == alignof(their))
#define FIELD(our, our_field, their, their_field)                                                            \
	static_assert(offsetof(our, our_field) == offsetof(their, their_field) &&                            \
	              sizeof(our::our_field) == sizeof(their::their_field))
#define VALUE(our, their)                                                                                    \
	static_assert(static_cast<unsigned long long>(our) == static_cast<unsigned long long>(their))

HANDLE(nv_device *, nvmlDevice_t);
HANDLE(nv_events *, nvmlEventSet_t);

STRUCT(nv_pci, nvmlPciInfo_t);
FIELD(nv_pci, domain, nvmlPciInfo_t, domain);
FIELD(nv_pci, bus, nvmlPciInfo_t, bus);
FIELD(nv_pci, device, nvmlPciInfo_t, device);
FIELD(nv_pci, bus_id, nvmlPciInfo_t, busId);

STRUCT(nv_memory, nvmlMemory_t);
FIELD(nv_memory, total, nvmlMemory_t, total);
FIELD(nv_memory, used, nvmlMemory_t, used);

STRUCT(nv_memory2, nvmlMemory_v2_t);
FIELD(nv_memory2, version, nvmlMemory_v2_t, version);
FIELD(nv_memory2, total, nvmlMemory_v2_t, total);
FIELD(nv_memory2, used, nvmlMemory_v2_t, used);

STRUCT(nv_rates, nvmlUtilization_t);
FIELD(nv_rates, gpu_pct, nvmlUtilization_t, gpu);

STRUCT(nv_process, nvmlProcessInfo_v2_t);
FIELD(nv_process, pid, nvmlProcessInfo_v2_t, pid);
FIELD(nv_process, used_bytes, nvmlProcessInfo_v2_t, usedGpuMemory);

STRUCT(nv_process_sample, nvmlProcessUtilizationSample_t);
FIELD(nv_process_sample, pid, nvmlProcessUtilizationSample_t, pid);
FIELD(nv_process_sample, at_us, nvmlProcessUtilizationSample_t, timeStamp);
FIELD(nv_process_sample, sm_pct, nvmlProcessUtilizationSample_t, smUtil);

STRUCT(nv_event, nvmlEventData_t);
FIELD(nv_event, device, nvmlEventData_t, device);
FIELD(nv_event, type, nvmlEventData_t, eventType);
FIELD(nv_event, data, nvmlEventData_t, eventData);

STRUCT(nv_field, nvmlFieldValue_t);
FIELD(nv_field, id, nvmlFieldValue_t, fieldId);
FIELD(nv_field, result, nvmlFieldValue_t, nvmlReturn);
FIELD(nv_field, value, nvmlFieldValue_t, value);

VALUE(NV_OK, NVML_SUCCESS);
VALUE(NV_NOT_SUPPORTED, NVML_ERROR_NOT_SUPPORTED);
VALUE(NV_NOT_FOUND, NVML_ERROR_NOT_FOUND);
VALUE(NV_TOO_SMALL, NVML_ERROR_INSUFFICIENT_SIZE);
VALUE(NV_NO_DRIVER, NVML_ERROR_DRIVER_NOT_LOADED);
VALUE(NV_TIMEOUT, NVML_ERROR_TIMEOUT);
VALUE(NV_GPU_LOST, NVML_ERROR_GPU_IS_LOST);
VALUE(NV_RESET_REQUIRED, NVML_ERROR_RESET_REQUIRED);
VALUE(NV_EVENT_XID, nvmlEventTypeXidCriticalError);
VALUE(NV_MIG_ON, NVML_DEVICE_MIG_ENABLE);
VALUE(NV_FIELD_RECOVERY_ACTION, NVML_FI_DEV_GET_GPU_RECOVERY_ACTION);
VALUE(0, NVML_GPU_RECOVERY_ACTION_NONE);
VALUE(NV_MEMORY2_VERSION, nvmlMemory_v2);

#define CALL(member, symbol, ...)                                                                            \
	static_assert(std::is_same_v<decltype(nvml::member), ours<decltype(symbol)>::type *>, #symbol);
NVML_REQUIRED_CALLS(CALL)
NVML_OPTIONAL_CALLS(CALL)
static_assert(std::is_same_v<decltype(nvmlErrorString), const char *(nvmlReturn_t)>);
