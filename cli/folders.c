#include "folders.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/os/files.h"
#include "report.h"

static const char *const EXTENSIONS[] = {"pb", "npy"};

bool is_folder(const char *path) {
  file_status status;
  return file_status_of(path, &status) && file_is_folder(&status);
}

bool make_folders(const char *path) {
  return os_make_folders(path, 0777) ||
         fail("cannot make the folder '%s': %s", path, strerror(errno));
}

/* The path of a numbered file, for `free`, or NULL if there is none. */
static char *find_numbered(const char *folder, const char *stem, size_t index,
                           const char *extension) {
  char *path = format_new("%s/%s_%zu.%s", folder, stem, index, extension);
  file_status status;
  if (file_status_of(path, &status) || path_is_link(path)) return path;
  free(path);
  return NULL;
}

bool numbered_file_exists(const char *folder, const char *stem, size_t index) {
  for (size_t i = 0; i < COUNT_OF(EXTENSIONS); i++) {
    char *path = find_numbered(folder, stem, index, EXTENSIONS[i]);
    if (!path) continue;
    free(path);
    return true;
  }
  return false;
}

bool numbered_file_load(const char *folder, const char *stem, size_t index,
                        const weft_value_info *wanted, held_array *out) {
  *out = (held_array){0};
  char *proto = find_numbered(folder, stem, index, EXTENSIONS[0]);
  char *numpy = find_numbered(folder, stem, index, EXTENSIONS[1]);
  bool ok = proto || numpy
                ? held_array_load(proto ? proto : numpy, wanted, out)
                : fail("%s has no %s_%zu.pb or %s_%zu.npy", folder, stem, index, stem, index);
  if (ok && proto && numpy) {
    held_array other;
    ok = held_array_load(numpy, wanted, &other);
    const weft_value first = held_array_value(out), second = held_array_value(&other);
    ok = ok && (values_equal(&first, &second) ||
                fail("%s and %s differ; remove one of them", proto, numpy));
    held_array_free(&other);
  }
  free(proto);
  free(numpy);
  return ok;
}

/* The path, for `free`, of the next .npy file that is numbered `first` or higher; or NULL. */
static char *next_numbered(os_listing *listing, const char *folder, const char *stem,
                           size_t first) {
  for (const char *entry; (entry = os_listing_next(listing));) {
    const char *digits = strrchr(entry, '_');
    size_t index = digits ? strtoull(digits + 1, NULL, 10) : 0;
    char *path = format_new("%s/%s_%zu.npy", folder, stem, index);
    if (index >= first && strcmp(os_file_name(path), entry) == 0) return path;
    free(path);
  }
  return NULL;
}

bool numbered_files_spare(const char *folder, const char *stem, size_t first, const char *path) {
  file_status kept, listed;
  os_listing *listing = file_status_of(path, &kept) ? os_listing_open(folder) : NULL;
  if (!listing) return true;
  bool ok = true;
  for (char *stale; ok && (stale = next_numbered(listing, folder, stem, first)); free(stale)) {
    if (file_status_of(stale, &listed) && files_are_same(&listed, &kept)) {
      ok = fail(
          "'%s' is an input, but '%s' would be removed as left by an earlier run; move it or "
          "choose another folder",
          path, stale);
    }
  }
  os_listing_close(listing);
  return ok;
}

bool numbered_files_remove(const char *folder, const char *stem, size_t first) {
  os_listing *listing = os_listing_open(folder);
  if (!listing) return fail("cannot list '%s': %s", folder, strerror(errno));
  bool ok = true;
  for (char *stale; ok && (stale = next_numbered(listing, folder, stem, first)); free(stale)) {
    ok = os_remove(stale) ||
         fail("cannot remove '%s', which an earlier run left: %s", stale, strerror(errno));
  }
  os_listing_close(listing);
  return ok;
}
