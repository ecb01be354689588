/* Where memory lies, and the allocators that give it out. */
#ifndef WEFT_ORT_ALLOCATOR_H
#define WEFT_ORT_ALLOCATOR_H

#include "entry.h"

struct OrtMemoryInfo {
  char name[64];
  OrtAllocatorType allocator_type;
  OrtMemType use;
  OrtMemoryInfoDeviceType device_type;
  OrtDeviceMemoryType access;
  uint32_t vendor;
  int device_id;
};

/* The vendors' PCI numbers. */
enum { VENDOR_AMD = 0x1002, VENDOR_NVIDIA = 0x10de };

extern const OrtMemoryInfo host_memory;

/* The default allocator, which is also every session's. */
extern OrtAllocator host_allocator;

bool memory_is_on_host(const OrtMemoryInfo *memory);

/* Refuses memory that the CPU cannot read. */
OrtStatus *memory_check(const OrtMemoryInfo *memory);

/* The allocator's memory, which must be the host's. */
OrtStatus *allocator_memory(const OrtAllocator *allocator, const OrtMemoryInfo **out);

/* A copy of `text` in a block of the allocator's. */
OrtStatus *allocator_copy_text(OrtAllocator *allocator, const char *text, char **out);

/* Frees a block that a call which then failed had taken, if the allocator can free. */
void allocator_take_back(OrtAllocator *allocator, void *block);

#endif
