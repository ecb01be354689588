#include "base/file_status.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "base/error.h"
#include "base/os/files.h"

held_file held_file_open(const char *path, const file_status *expected) {
  const int descriptor = os_open_to_read(path);
  held_file file = {descriptor >= 0, descriptor};
  file_status found;
  if (file.is_open &&
      !(file_status_of_descriptor(descriptor, &found) && files_are_same(&found, expected))) {
    held_file_close(&file);
  }
  return file;
}

void held_file_close(held_file *file) {
  if (file->is_open) os_close(file->descriptor);
  file->is_open = false;
}

void file_privacy_add(file_privacy *privacy, const file_status *source) {
  if (source->mode & MODE_OTHERS_READ) return;
  privacy->hides_from_group |= !(source->mode & MODE_GROUP_READS) ||
                               (privacy->hides_from_others && privacy->group != source->group);
  privacy->hides_from_others = true;
  privacy->group = source->group;
}

bool path_is_public(const char *path) {
  char above[PATH_MAX];
  unsigned needed = MODE_GROUP_READS | MODE_OTHERS_READ;
  if (snprintf(above, sizeof above, "%s", path) >= PATH_MAX) return false;
  for (char *end = strchr(above, '\0'); end && end > above; end = strrchr(above, '/')) {
    file_status found;
    *end = '\0';
    if (!file_status_of(above, &found) || (found.mode & needed) != needed) return false;
    needed = MODE_ALL_SEARCH;
  }
  return true;
}

bool path_exists(const char *path) {
  file_status status;
  return file_status_of(path, &status);
}

weft_status path_list_folder(const char *path,
                             weft_status (*visit)(void *context, const char *name), void *context) {
  char folder[PATH_MAX];
  TRY(path_resolve_folder(path, folder));
  os_listing *listing = os_listing_open(folder);
  if (!listing) return WEFT_OK;
  weft_status status = WEFT_OK;
  for (const char *name; status == WEFT_OK && (name = os_listing_next(listing));) {
    status = visit(context, name);
  }
  os_listing_close(listing);
  return status;
}

static weft_status open_failure(const char *path, int error) {
  return error_set(WEFT_NOT_FOUND_ERROR, "cannot open '%s': %s", path, strerror(error));
}

weft_status path_resolve(const char *path, char out_path[PATH_MAX]) {
  return os_resolve(path, out_path) ? WEFT_OK : open_failure(path, errno);
}

weft_status path_resolve_folder(const char *path, char out_folder[PATH_MAX]) {
  char folder[PATH_MAX];
  int length = snprintf(folder, sizeof folder, "%.*s.", (int)(os_file_name(path) - path), path);
  if (length >= PATH_MAX) return open_failure(path, ENAMETOOLONG);
  if (!os_resolve(folder, out_folder)) return open_failure(path, errno);
  size_t end = strlen(out_folder);
  if (end + 1 >= PATH_MAX) return open_failure(path, ENAMETOOLONG);
  if (out_folder[end - 1] != '/') memcpy(out_folder + end, "/", 2);
  return WEFT_OK;
}
