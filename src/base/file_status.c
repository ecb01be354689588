#include "base/file_status.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/error.h"

static file_status convert(const struct stat *info) {
  return (file_status){info->st_dev,          info->st_ino, info->st_size, info->st_mtim.tv_sec,
                       info->st_mtim.tv_nsec, info->st_gid, info->st_mode};
}

bool file_status_of(const char *path, file_status *out_status) {
  struct stat info;
  if (stat(path, &info) != 0) return false;
  *out_status = convert(&info);
  return true;
}

bool file_status_of_descriptor(int descriptor, file_status *out_status) {
  struct stat info;
  if (fstat(descriptor, &info) != 0) return false;
  *out_status = convert(&info);
  return true;
}

held_file held_file_open(const char *path, const file_status *expected) {
  const int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  held_file file = {descriptor >= 0, descriptor};
  file_status found;
  if (file.is_open &&
      !(file_status_of_descriptor(descriptor, &found) && files_are_same(&found, expected))) {
    held_file_close(&file);
  }
  return file;
}

void held_file_close(held_file *file) {
  if (file->is_open) close(file->descriptor);
  file->is_open = false;
}

void file_privacy_add(file_privacy *privacy, const file_status *source) {
  if (source->mode & S_IROTH) return;
  privacy->hides_from_group |=
      !(source->mode & S_IRGRP) || (privacy->hides_from_others && privacy->group != source->group);
  privacy->hides_from_others = true;
  privacy->group = source->group;
}

bool path_exists(const char *path) {
  return access(path, F_OK) == 0;
}

bool path_is_link(const char *path) {
  struct stat info;
  return lstat(path, &info) == 0 && S_ISLNK(info.st_mode);
}

weft_status path_list_folder(const char *path,
                             weft_status (*visit)(void *context, const char *name), void *context) {
  char folder[PATH_MAX];
  TRY(path_resolve_folder(path, folder));
  DIR *listing = opendir(folder);
  if (!listing) return WEFT_OK;
  weft_status status = WEFT_OK;
  for (const struct dirent *entry; status == WEFT_OK && (entry = readdir(listing));) {
    status = visit(context, entry->d_name);
  }
  closedir(listing);
  return status;
}

static weft_status open_failure(const char *path, int error) {
  return error_set(WEFT_NOT_FOUND_ERROR, "cannot open '%s': %s", path, strerror(error));
}

weft_status path_resolve(const char *path, char out_path[PATH_MAX]) {
  return realpath(path, out_path) ? WEFT_OK : open_failure(path, errno);
}

weft_status path_resolve_folder(const char *path, char out_folder[PATH_MAX]) {
  const char *slash = strrchr(path, '/');
  char folder[PATH_MAX];
  int length = snprintf(folder, sizeof folder, "%.*s.", slash ? (int)(slash + 1 - path) : 0, path);
  if (length >= PATH_MAX) return open_failure(path, ENAMETOOLONG);
  if (!realpath(folder, out_folder)) return open_failure(path, errno);
  size_t end = strlen(out_folder);
  if (end + 1 >= PATH_MAX) return open_failure(path, ENAMETOOLONG);
  if (end > 1) memcpy(out_folder + end, "/", 2);
  return WEFT_OK;
}
