#include "folders.h"

#include <dirent.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "report.h"

static const char *const EXTENSIONS[] = {"pb", "npy"};

bool is_folder(const char *path) {
  struct stat status;
  return stat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

bool make_folders(const char *path) {
  char *prefix = format_new("%s/", path);
  int error = 0;
  for (char *slash = strchr(prefix + 1, '/'); slash && !error; slash = strchr(slash + 1, '/')) {
    *slash = '\0';
    if (!is_folder(prefix) && mkdir(prefix, 0777) != 0) error = errno;
    *slash = '/';
  }
  free(prefix);
  return is_folder(path) || fail("cannot make the folder '%s': %s", path, strerror(error));
}

/* The path of a numbered file, for `free`, or NULL if there is none. */
static char *find_numbered(const char *folder, const char *stem, size_t index,
                           const char *extension) {
  char *path = format_new("%s/%s_%zu.%s", folder, stem, index, extension);
  struct stat status;
  if (lstat(path, &status) == 0) return path;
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

/* The next of the .npy files that are numbered `first` or higher, or NULL. */
static const char *next_numbered(DIR *listing, const char *stem, size_t first) {
  for (const struct dirent *entry; (entry = readdir(listing));) {
    const char *digits = strrchr(entry->d_name, '_');
    size_t index = digits ? strtoull(digits + 1, NULL, 10) : 0;
    char *name = format_new("%s_%zu.npy", stem, index);
    bool matches = index >= first && strcmp(name, entry->d_name) == 0;
    free(name);
    if (matches) return entry->d_name;
  }
  return NULL;
}

bool numbered_files_spare(const char *folder, const char *stem, size_t first, const char *path) {
  struct stat kept, listed;
  DIR *listing = stat(path, &kept) == 0 ? opendir(folder) : NULL;
  if (!listing) return true;
  bool ok = true;
  for (const char *name; ok && (name = next_numbered(listing, stem, first));) {
    if (fstatat(dirfd(listing), name, &listed, 0) == 0 && listed.st_dev == kept.st_dev &&
        listed.st_ino == kept.st_ino) {
      ok = fail(
          "'%s' is an input, but '%s/%s' would be removed as left by an earlier run; move it "
          "or choose another folder",
          path, folder, name);
    }
  }
  closedir(listing);
  return ok;
}

bool numbered_files_remove(const char *folder, const char *stem, size_t first) {
  DIR *listing = opendir(folder);
  if (!listing) return fail("cannot list '%s': %s", folder, strerror(errno));
  bool ok = true;
  for (const char *name; ok && (name = next_numbered(listing, stem, first));) {
    ok =
        unlinkat(dirfd(listing), name, 0) == 0 ||
        fail("cannot remove '%s/%s', which an earlier run left: %s", folder, name, strerror(errno));
  }
  closedir(listing);
  return ok;
}
