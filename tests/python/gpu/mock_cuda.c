/* A stand-in for the CUDA and HIP libraries that runs no kernel. It logs its calls to stderr, and
 * the one that MOCK_FAILS names, by its field in cuda_api, gives the code in MOCK_CODE. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "backends/gpu/drivers/cuda_api.h"

static const char REPLY[] = "mock reply";

static unsigned answer(const char *call, void *first, void *second) {
  const char *failing = getenv("MOCK_FAILS");
  fprintf(stderr, "mock %s\n", call);
  if (failing && strcmp(failing, call) == 0)
    return (unsigned)strtoul(getenv("MOCK_CODE"), NULL, 10);
  if (strstr("device_count attribute driver_version", call)) *(int *)first = 1;
  if (strstr("find_function instantiate", call)) *(const void **)first = REPLY;
  if (strcmp(call, "allocate") == 0) *(cuda_pointer *)first = 1 << 20;
  if (strcmp(call, "allocate_pinned") == 0) *(void **)first = calloc(1, (size_t)second);
  if (strcmp(call, "free_pinned") == 0) free(first);
  if (strcmp(call, "error_text") == 0) *(const char **)second = REPLY;
  if (strcmp(call, "device_name") == 0) memcpy(first, REPLY, sizeof REPLY);
  if (strcmp(call, "log") == 0 || strcmp(call, "binary") == 0) memcpy(second, REPLY, sizeof REPLY);
  if (strstr(call, "_size")) *(size_t *)second = sizeof REPLY;
  return 0;
}

/* Every function takes integers and pointers alone, so the first two registers say enough. */
#define MOCK(field, cuda_name, hip_name, ...)                   \
  unsigned cuda_name(void *, void *), hip_name(void *, void *); \
  unsigned cuda_name(void *first, void *second) {               \
    return answer(#field, first, second);                       \
  }                                                             \
  unsigned hip_name(void *first, void *second) {                \
    return answer(#field, first, second);                       \
  }

CUDA_FUNCTIONS(MOCK)
NVRTC_FUNCTIONS(MOCK)
