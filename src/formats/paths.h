/* The parts of a file's path. Those that are made lie in `memory`, and are NULL if it ran out. */
#ifndef WEFT_FORMATS_PATHS_H
#define WEFT_FORMATS_PATHS_H

#include <string.h>

#include "base/arena.h"

#include "base/os/files.h"

static inline const char *path_file_name(const char *path) {
  return os_file_name(path);
}

/* With its dot; the end of the path if there is none. */
static inline const char *path_extension(const char *path) {
  const char *dot = strrchr(path_file_name(path), '.');
  return dot ? dot : path + strlen(path);
}

static inline const char *path_with_extension(arena *memory, const char *path,
                                              const char *extension) {
  return arena_format(memory, "%.*s%s", (int)(path_extension(path) - path), path, extension);
}

static inline const char *path_beside(arena *memory, const char *path, const char *file_name) {
  return arena_format(memory, "%.*s%s", (int)(path_file_name(path) - path), path, file_name);
}

/* Whether it is relative, and has no "..", nor on Windows a drive or a device. Links are not looked
 * at. */
static inline bool path_stays_in_folder(const char *location) {
  if (strspn(location, "/\\") > 0) return false;
  for (const char *part = location; *part; part += strspn(part, "/\\")) {
    size_t length = strcspn(part, "/\\");
    if (!os_name_stays_in_folder(part, length)) return false;
    part += length;
  }
  return true;
}

#endif
