/* An entry is a file that holds the hash of its content, its key, and its content. */
#include "base/disk_cache.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/map.h"
#include "base/mapped_file.h"
#include "base/os/files.h"
#include "base/output_file.h"

static bool entry_path(const text *key, char out_path[PATH_MAX]) {
  static const char *const places[][2] = {{"WEFT_KERNEL_CACHE", ""},
                                          {"XDG_CACHE_HOME", "/weftnn/kernels"},
                                          {"HOME", "/.cache/weftnn/kernels"}};
  for (int i = 0; i < COUNT_OF(places); i++) {
    const char *folder = getenv(places[i][0]);
    if (!folder || (!*folder && i > 0)) continue;
    int length = snprintf(out_path, PATH_MAX, "%s%s/%016" PRIx64, folder, places[i][1],
                          hash_bytes(key->bytes, key->length));
    return *folder && length < PATH_MAX;
  }
  return false;
}

bool disk_cache_read(const text *key, text *out_content) {
  char path[PATH_MAX];
  mapped_file file = {0};
  if (!entry_path(key, path) || mapped_file_open(path, &file) != WEFT_OK) return false;
  uint64_t hash = 0;
  size_t start = sizeof hash + key->length;
  bool sound = file.size > start && memcmp(file.data + sizeof hash, key->bytes, key->length) == 0;
  if (sound) {
    memcpy(&hash, file.data, sizeof hash);
    sound = hash == hash_bytes(file.data + start, file.size - start);
  }
  if (sound) text_append(out_content, (const char *)file.data + start, file.size - start);
  mapped_file_close(&file);
  return sound && !out_content->exhausted;
}

void disk_cache_write(const text *key, const text *content) {
  char path[PATH_MAX];
  if (content->length == 0 || content->exhausted || !entry_path(key, path)) return;
  char *slash = strrchr(path, '/');
  *slash = '\0';
  (void)os_make_folders(path, MODE_OWNER);
  *slash = '/';
  output_file file;
  if (output_file_open(path, (file_privacy){true, true}, &file) != WEFT_OK) return;
  uint64_t hash = hash_bytes(content->bytes, content->length);
  output_file_write(&file, &hash, sizeof hash);
  output_file_write(&file, key->bytes, key->length);
  output_file_write(&file, content->bytes, content->length);
  (void)output_file_commit(&file);
}
