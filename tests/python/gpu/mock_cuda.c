/* A stand-in for the CUDA and HIP libraries that runs no kernel. It logs its calls to stderr, and
 * the one that MOCK_FAILS names, by its field in cuda_api, gives the code in MOCK_CODE. There is a
 * device for each digit of MOCK_MAJORS, which is its major compute capability. As NVRTC it is
 * release MOCK_NVRTC, and knows the devices that the real one does. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "backends/gpu/drivers/cuda_api.h"

static const char REPLY[] = "mock reply";

#ifndef MOCK_NVRTC
#define MOCK_NVRTC 12
#endif

static const int ARCHITECTURES[] = {50, 60, 70, 75, 80, 90};
enum { DROPPED = MOCK_NVRTC >= 13 ? 3 : 0, KNOWN = 6 - DROPPED };

static void describe(const char *call, int *first, void *second, void *third) {
  const char *majors = getenv("MOCK_MAJORS") ? getenv("MOCK_MAJORS") : "8";
  if (strcmp(call, "device_count") == 0) *first = (int)strlen(majors);
  if (strcmp(call, "device_get") == 0) *first = (int)(size_t)second;
  if (strcmp(call, "attribute") == 0) {
    *first = (int)(size_t)second == CUDA_MAJOR ? majors[(int)(size_t)third] - '0' : 1;
  }
  if (strcmp(call, "driver_version") == 0) *first = 13000;
  if (strcmp(call, "compiler_version") == 0) *first = MOCK_NVRTC;
  if (strcmp(call, "architecture_count") == 0) *first = KNOWN;
  if (strcmp(call, "architectures") == 0) {
    memcpy(first, ARCHITECTURES + DROPPED, KNOWN * sizeof(int));
  }
  if (strcmp(call, "compile") == 0 && (int)(size_t)second > 0) {
    fprintf(stderr, "NVRTC %d %s\n", MOCK_NVRTC, *(const char **)third);
  }
}

static unsigned answer(const char *call, void *first, void *second, void *third) {
  const char *failing = getenv("MOCK_FAILS");
  fprintf(stderr, "mock %s\n", call);
  if (failing && strcmp(failing, call) == 0)
    return (unsigned)strtoul(getenv("MOCK_CODE"), NULL, 10);
  describe(call, first, second, third);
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

/* Every function takes integers and pointers alone, so the first three registers say enough. */
#define MOCK_AS(name, field)                              \
  unsigned name(void *, void *, void *);                  \
  unsigned name(void *first, void *second, void *third) { \
    return answer(#field, first, second, third);          \
  }
#define MOCK_CUDA(field, cuda_name, ...) MOCK_AS(cuda_name, field)
#define MOCK(field, cuda_name, hip_name, ...) MOCK_AS(cuda_name, field) MOCK_AS(hip_name, field)

CUDA_FUNCTIONS(MOCK)
NVRTC_FUNCTIONS(MOCK)
NVRTC_QUERIES(MOCK_CUDA)
