/* base/os/os.h on Linux. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <unistd.h>

#include "base/os/os.h"

enum { LINE_SIZE = 1024 };

/* A field of the description of one of CPU 0's caches, or "". */
static char *cache_field(int index, const char *field, char line[LINE_SIZE]) {
  (void)snprintf(line, LINE_SIZE, "/sys/devices/system/cpu/cpu0/cache/index%d/%s", index, field);
  FILE *file = fopen(line, "re");
  if (!file || !fgets(line, LINE_SIZE, file)) line[0] = '\0';
  if (file) (void)fclose(file);
  line[strcspn(line, "\n")] = '\0';
  return line;
}

int64_t os_data_cache_bytes(int level) {
  char line[LINE_SIZE];
  for (int index = 0; *cache_field(index, "level", line); index++) {
    if (strtol(line, NULL, 10) != level) continue;
    if (strcmp(cache_field(index, "type", line), "Instruction") == 0) continue;
    return strtoll(cache_field(index, "size", line), NULL, 10) * 1024;
  }
#if defined(_SC_LEVEL1_DCACHE_SIZE) /* Without /sys, glibc asks an x86 CPU itself. */
  const long bytes = sysconf(level == 1 ? _SC_LEVEL1_DCACHE_SIZE : _SC_LEVEL2_CACHE_SIZE);
  if (bytes > 0) return bytes;
#endif
  return 0;
}

bool os_has_neon_dot(void) {
#if defined(__aarch64__)
  return getauxval(AT_HWCAP) & HWCAP_ASIMDDP;
#else
  return false;
#endif
}
