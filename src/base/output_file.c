#include "base/output_file.h"

#include <errno.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/error.h"

static weft_status write_failure(const char *path, int error) {
  return error_set(error == ENOMEM ? WEFT_OUT_OF_MEMORY_ERROR : WEFT_OPERATION_ERROR,
                   "cannot write '%s': %s", path, strerror(error));
}

weft_status output_file_open(const char *path, output_file *out_file) {
  static atomic_uint draft_count;
  *out_file = (output_file){.path = path};
  struct stat existing;
  bool exists = stat(path, &existing) == 0;
  if (exists && !S_ISREG(existing.st_mode)) {
    out_file->stream = fopen(path, "wbe");
  } else {
    const char *slash = strrchr(path, '/');
    int folder_length = slash ? (int)(slash + 1 - path) : 0;
    int length = snprintf(out_file->draft, sizeof out_file->draft, "%.*s.weftnn-%ld-%u",
                          folder_length, path, (long)getpid(), atomic_fetch_add(&draft_count, 1));
    if (length >= (int)sizeof out_file->draft) return write_failure(path, ENAMETOOLONG);
    out_file->stream = fopen(out_file->draft, "wbxe");
    /* This fails, harmlessly, on file systems without permissions. */
    if (exists && out_file->stream) (void)fchmod(fileno(out_file->stream), existing.st_mode & 0777);
  }
  return out_file->stream ? WEFT_OK : write_failure(path, errno);
}

void output_file_write(output_file *file, const void *data, size_t size) {
  if (!file->error && size > 0 && fwrite(data, 1, size, file->stream) != size) file->error = errno;
}

weft_status output_file_flush(output_file *file) {
  if (fflush(file->stream) != 0 && !file->error) file->error = errno;
  return file->error ? write_failure(file->path, file->error) : WEFT_OK;
}

weft_status output_file_commit(output_file *file) {
  if (fclose(file->stream) != 0 && !file->error) file->error = errno;
  if (file->draft[0]) {
    if (!file->error && rename(file->draft, file->path) != 0) file->error = errno;
    if (file->error) unlink(file->draft);
  }
  return file->error ? write_failure(file->path, file->error) : WEFT_OK;
}

void output_file_discard(output_file *file) {
  fclose(file->stream);
  if (file->draft[0]) unlink(file->draft);
}
