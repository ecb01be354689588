#include "base/output_file.h"

#include <errno.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <string.h>

#include "base/error.h"
#include "base/os/files.h"
#include "base/os/os.h"

#define DRAFT_PREFIX ".weftnn-"

static weft_status write_failure(const char *path, int error) {
  return error_set(error == ENOMEM ? WEFT_OUT_OF_MEMORY_ERROR : WEFT_OPERATION_ERROR,
                   "cannot write '%s': %s", path, strerror(error));
}

/* The file is created with its mode, so that the umask applies. Which group it belongs to shows
 * only once it exists; if that is the wrong one, whose members may have opened it, it is made anew.
 */
static int create_private(const char *path, file_privacy privacy, unsigned *mode) {
  if (privacy.hides_from_others)
    *mode &= privacy.hides_from_group ? MODE_OWNER : MODE_OWNER | MODE_GROUP;
  const int descriptor = os_create_new(path, *mode);
  file_status made;
  if (descriptor < 0 || !privacy.hides_from_others || !(*mode & MODE_GROUP) ||
      (file_status_of_descriptor(descriptor, &made) && made.group == privacy.group)) {
    return descriptor;
  }
  os_close(descriptor);
  os_remove(path);
  *mode &= MODE_OWNER;
  return os_create_new(path, *mode);
}

static FILE *create_draft(const char *draft, const file_status *replaced, file_privacy privacy) {
  const unsigned usual = privacy.hides_from_others ? 0640 : 0666;
  unsigned mode = replaced ? replaced->mode & 0777 : usual;
  if (privacy.only_owner_writes) mode &= ~(unsigned)MODE_OTHERS_WRITE;
  const int descriptor = create_private(draft, privacy, &mode);
  if (descriptor < 0) return NULL;
  if (replaced) os_set_mode(descriptor, mode);
  FILE *stream = os_stream_of(descriptor);
  if (stream) return stream;
  os_close(descriptor);
  os_remove(draft);
  errno = ENOMEM;
  return NULL;
}

weft_status output_file_open(const char *path, file_privacy privacy, output_file *out_file) {
  static atomic_uint draft_count;
  *out_file = (output_file){.path = path};
  file_status existing;
  bool exists = file_status_of(path, &existing);
  if (exists && !file_is_plain(&existing)) {
    out_file->stream = os_open_stream(path, true);
  } else {
    const int folder_length = (int)(os_file_name(path) - path);
    /* Processes in different containers may have the same number. */
    do {
      if (snprintf(out_file->draft, PATH_MAX, "%.*s" DRAFT_PREFIX "%d-%u", folder_length, path,
                   os_process_id(), atomic_fetch_add(&draft_count, 1)) >= PATH_MAX) {
        return write_failure(path, ENAMETOOLONG);
      }
      out_file->stream = create_draft(out_file->draft, exists ? &existing : NULL, privacy);
    } while (!out_file->stream && errno == EEXIST);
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
    if (!file->error && !os_rename(file->draft, file->path)) file->error = errno;
    if (file->error) os_remove(file->draft);
  }
  return file->error ? write_failure(file->path, file->error) : WEFT_OK;
}

void output_file_discard(output_file *file) {
  fclose(file->stream);
  if (file->draft[0]) os_remove(file->draft);
}

bool output_file_is_draft(const char *name) {
  const size_t length = strlen(DRAFT_PREFIX);
  return strncmp(name, DRAFT_PREFIX, length) == 0 &&
         strspn(name + length, "0123456789-") == strlen(name + length);
}
