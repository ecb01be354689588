/* The readers behind os_core_count and os_cpu_quota. They find /sys and /proc under `root`, so that
 * a test can describe another machine. */
#ifndef WEFT_BASE_OS_LINUX_H
#define WEFT_BASE_OS_LINUX_H

#include "base/os/os.h"

int linux_core_count(const char *root, const cpu_set *cpus);
int linux_cpu_quota(const char *root);

#endif
