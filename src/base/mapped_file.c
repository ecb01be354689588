#include "base/mapped_file.h"

#include <errno.h>
#include <string.h>

#include "base/error.h"
#include "base/memory.h"
#include "base/os/files.h"
#include "base/stop.h"

static weft_status map_descriptor(int descriptor, const char *path, mapped_file *out_file) {
  file_status info;
  if (!file_status_of_descriptor(descriptor, &info)) {
    return error_set(WEFT_OPERATION_ERROR, "cannot read '%s': %s", path, strerror(errno));
  }
  if (!file_is_plain(&info)) {
    return error_set(WEFT_NOT_FOUND_ERROR, "cannot open '%s': it is %s, not a file", path,
                     file_is_folder(&info) ? "a folder" : "a pipe or device");
  }
  if ((uint64_t)info.size > LARGEST_BLOCK) {
    return error_set(WEFT_OUT_OF_MEMORY_ERROR, "'%s' is too large for a 32-bit build", path);
  }
  size_t size = (size_t)info.size;
  const void *data = size ? os_map_file(descriptor, size) : "";
  if (!data) {
    weft_status status = errno == ENOMEM ? WEFT_OUT_OF_MEMORY_ERROR : WEFT_OPERATION_ERROR;
    return error_set(status, "cannot map '%s': %s", path, strerror(errno));
  }
  *out_file = (mapped_file){data, size, info};
  return WEFT_OK;
}

weft_status mapped_file_open(const char *path, mapped_file *out_file) {
  *out_file = (mapped_file){0};
  int descriptor = os_open_to_read(path);
  if (descriptor < 0) {
    return error_set(WEFT_NOT_FOUND_ERROR, "cannot open '%s': %s", path, strerror(errno));
  }
  weft_status status = map_descriptor(descriptor, path, out_file);
  os_close(descriptor);
  return status;
}

void mapped_file_close(mapped_file *file) {
  if (file->size) os_unmap_file(file->data, file->size);
  *file = (mapped_file){0};
}

void mapped_file_evict(const void *data, size_t size) {
  if (size) os_evict(data, size);
}

weft_status mapped_file_copy(void *to, const void *from, size_t size) {
  enum { CHUNK_BYTES = 4 << 20 };
  for (size_t done = 0; done < size; done += CHUNK_BYTES) {
    size_t bytes = size - done < CHUNK_BYTES ? size - done : CHUNK_BYTES;
    TRY(stop_copy((char *)to + done, (const char *)from + done, bytes));
    mapped_file_evict((const char *)from + done, bytes);
  }
  return WEFT_OK;
}
