/* Descriptions of memory, the default allocator, and calls on any allocator. */
#include "allocator.h"

#include <malloc.h>
#include <stdatomic.h>

#include "pairs.h"

enum { ALIGNMENT = 64, FIRST_VERSION_WITH_STATS = 23 };

const OrtMemoryInfo host_memory = {"Cpu"};

static const OrtMemoryInfo device_memories[] = {
#define ON_GPU(name, vendor, access) \
  { name, 0, 0, OrtMemoryInfoDeviceType_GPU, access, vendor }
    ON_GPU("Cuda", VENDOR_NVIDIA, OrtDeviceMemoryType_DEFAULT),
    ON_GPU("CudaPinned", VENDOR_NVIDIA, OrtDeviceMemoryType_HOST_ACCESSIBLE),
    ON_GPU("Hip", VENDOR_AMD, OrtDeviceMemoryType_DEFAULT),
    ON_GPU("HipPinned", VENDOR_AMD, OrtDeviceMemoryType_HOST_ACCESSIBLE),
    /* Bindings describe these ahead of any use, whatever the providers are. */
    ON_GPU("DML", 0, OrtDeviceMemoryType_DEFAULT),
    ON_GPU("OpenVINO_GPU", 0, OrtDeviceMemoryType_DEFAULT),
    ON_GPU("WebGPU_Buf", 0, OrtDeviceMemoryType_DEFAULT),
    ON_GPU("WebGPU_Buffer", 0, OrtDeviceMemoryType_DEFAULT),
    ON_GPU("WebNN_Tensor", 0, OrtDeviceMemoryType_DEFAULT),
};

bool memory_is_on_host(const OrtMemoryInfo *memory) {
  return memory->device_type == OrtMemoryInfoDeviceType_CPU ||
         memory->access == OrtDeviceMemoryType_HOST_ACCESSIBLE;
}

OrtStatus *memory_check(const OrtMemoryInfo *memory) {
  if (memory_is_on_host(memory)) return NULL;
  return fail(ORT_NOT_IMPLEMENTED,
              "the memory is '%s', but weftnn takes tensors in the host's memory only",
              memory->name);
}

static OrtStatus *describe_memory(OrtMemoryInfo memory, OrtMemoryInfo **out) {
  *out = malloc(sizeof **out);
  if (!*out) return no_memory();
  **out = memory;
  return NULL;
}

OrtStatus *ort_CreateMemoryInfo(const char *name, OrtAllocatorType type, int device_id,
                                OrtMemType use, OrtMemoryInfo **out) {
  REQUIRE(name, out);
  const OrtMemoryInfo *known = strcmp(name, host_memory.name) != 0 ? NULL : &host_memory;
  for (size_t i = 0; i < COUNT_OF(device_memories); i++)
    if (!strcmp(name, device_memories[i].name)) known = &device_memories[i];
  if (!known) return fail(ORT_INVALID_ARGUMENT, "no memory is named '%s'; try 'Cpu'", name);
  OrtMemoryInfo memory = *known;
  memory.allocator_type = type;
  memory.use = use;
  if (known != &host_memory) memory.device_id = device_id;
  return describe_memory(memory, out);
}

OrtStatus *ort_CreateCpuMemoryInfo(OrtAllocatorType type, OrtMemType use, OrtMemoryInfo **out) {
  REQUIRE(out);
  return ort_CreateMemoryInfo(host_memory.name, type, 0, use, out);
}

OrtStatus *ort_CreateMemoryInfo_V2(const char *name, OrtMemoryInfoDeviceType device_type,
                                   uint32_t vendor, int32_t device_id, OrtDeviceMemoryType access,
                                   size_t alignment, OrtAllocatorType type, OrtMemoryInfo **out) {
  (void)alignment;
  REQUIRE(name, out);
  OrtMemoryInfo memory = {"", type, OrtMemTypeDefault, device_type, access, vendor, device_id};
  if (device_type > OrtMemoryInfoDeviceType_NPU)
    return fail(ORT_INVALID_ARGUMENT, "%d is not a type of device", (int)device_type);
  if (strlen(name) >= sizeof memory.name)
    return fail(ORT_INVALID_ARGUMENT, "the memory's name has over %zu bytes",
                sizeof memory.name - 1);
  memcpy(memory.name, name, strlen(name) + 1);
  return describe_memory(memory, out);
}

void ort_ReleaseMemoryInfo(OrtMemoryInfo *memory) {
  free(memory);
}

OrtStatus *ort_CompareMemoryInfo(const OrtMemoryInfo *a, const OrtMemoryInfo *b, int *out) {
  REQUIRE(a, b, out);
  const bool same = a->allocator_type == b->allocator_type && a->use == b->use &&
                    a->device_type == b->device_type && a->access == b->access &&
                    a->vendor == b->vendor && a->device_id == b->device_id;
  *out = same ? 0 : -1;
  return NULL;
}

GETTER(MemoryInfoGetName, OrtMemoryInfo, const char *, self->name)
GETTER(MemoryInfoGetId, OrtMemoryInfo, int, self->device_id)
GETTER(MemoryInfoGetMemType, OrtMemoryInfo, OrtMemType, self->use)
GETTER(MemoryInfoGetType, OrtMemoryInfo, OrtAllocatorType, self->allocator_type)

void ort_MemoryInfoGetDeviceType(const OrtMemoryInfo *memory, OrtMemoryInfoDeviceType *out) {
  if (out) *out = memory ? memory->device_type : OrtMemoryInfoDeviceType_CPU;
}

OrtDeviceMemoryType ort_MemoryInfoGetDeviceMemType(const OrtMemoryInfo *memory) {
  return memory ? memory->access : OrtDeviceMemoryType_DEFAULT;
}

uint32_t ort_MemoryInfoGetVendorId(const OrtMemoryInfo *memory) {
  return memory ? memory->vendor : 0;
}

/* ---- The default allocator. Its blocks have no header, since some programs give them to free().
 */

static _Atomic int64_t bytes_in_use, most_in_use, largest_block, block_count;

static void raise_to(_Atomic int64_t *most, int64_t value) {
  int64_t seen = *most;
  while (seen < value && !atomic_compare_exchange_weak(most, &seen, value)) continue;
}

static void *host_allocate(OrtAllocator *self, size_t bytes) {
  (void)self;
  void *block;
  if (!bytes || bytes > PTRDIFF_MAX || posix_memalign(&block, ALIGNMENT, bytes)) return NULL;
  const int64_t size = (int64_t)malloc_usable_size(block);
  block_count++;
  raise_to(&largest_block, size);
  raise_to(&most_in_use, atomic_fetch_add(&bytes_in_use, size) + size);
  return block;
}

static void host_free(OrtAllocator *self, void *block) {
  (void)self;
  bytes_in_use -= (int64_t)malloc_usable_size(block);
  free(block);
}

static const OrtMemoryInfo *host_describe(const OrtAllocator *self) {
  (void)self;
  return &host_memory;
}

static OrtStatus *host_statistics(const OrtAllocator *self, OrtKeyValuePairs **out) {
  (void)self;
  const struct {
    const char *name;
    int64_t value;
  } figures[] = {{"InUse", bytes_in_use},    {"TotalAllocated", bytes_in_use},
                 {"MaxInUse", most_in_use},  {"MaxAllocSize", largest_block},
                 {"NumAllocs", block_count}, {"NumArenaExtensions", 0},
                 {"NumArenaShrinkages", 0}};
  OrtKeyValuePairs pairs = {0};
  OrtStatus *status = NULL;
  for (size_t i = 0; !status && i < COUNT_OF(figures); i++)
    status = pairs_set_number(&pairs, figures[i].name, figures[i].value);
  if (!status) status = pairs_clone(&pairs, out);
  pairs_clear(&pairs);
  return status;
}

OrtAllocator host_allocator = {ORT_NEWEST_VERSION, host_allocate, host_free,
                               host_describe,      host_allocate, host_statistics};

OrtStatus *ort_GetAllocatorWithDefaultOptions(OrtAllocator **out) {
  REQUIRE(out);
  *out = &host_allocator;
  return NULL;
}

/* ---- Any allocator ---- */

OrtStatus *allocator_memory(const OrtAllocator *allocator, const OrtMemoryInfo **out) {
  TRY(ort_AllocatorGetInfo(allocator, out));
  return *out ? memory_check(*out) : fail(ORT_INVALID_ARGUMENT, "the allocator's Info gave NULL");
}

OrtStatus *allocator_copy_text(OrtAllocator *allocator, const char *text, char **out) {
  void *block;
  TRY(ort_AllocatorAlloc(allocator, strlen(text) + 1, &block));
  *out = memcpy(block, text, strlen(text) + 1);
  return NULL;
}

void allocator_take_back(OrtAllocator *allocator, void *block) {
  if (allocator->Free) allocator->Free(allocator, block);
}

OrtStatus *ort_AllocatorAlloc(OrtAllocator *allocator, size_t bytes, void **out) {
  REQUIRE(allocator, out);
  REQUIRE(allocator->Alloc); /* onnxruntime-genai reads names through one that has no Free. */
  *out = allocator->Alloc(allocator, bytes);
  return *out || !bytes ? NULL : fail(ORT_FAIL, "out of memory for a block of %zu bytes", bytes);
}

OrtStatus *ort_AllocatorFree(OrtAllocator *allocator, void *block) {
  REQUIRE(allocator);
  REQUIRE(allocator->Free);
  allocator->Free(allocator, block);
  return NULL;
}

OrtStatus *ort_AllocatorGetInfo(const OrtAllocator *allocator, const OrtMemoryInfo **out) {
  REQUIRE(allocator, out);
  REQUIRE(allocator->Info);
  *out = allocator->Info(allocator);
  return NULL;
}

OrtStatus *ort_AllocatorGetStats(const OrtAllocator *allocator, OrtKeyValuePairs **out) {
  REQUIRE(allocator, out);
  if (allocator->version >= FIRST_VERSION_WITH_STATS && allocator->GetStats)
    return allocator->GetStats(allocator, out);
  return pairs_clone(&(OrtKeyValuePairs){0}, out);
}
