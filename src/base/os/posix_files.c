/* base/os/files.h on POSIX systems. */
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/os/files.h"
#include "base/os/posix.h"

#if defined(__APPLE__)
#define st_mtim st_mtimespec
#define st_ctim st_ctimespec
#endif

static file_status convert(const struct stat *info) {
  return (file_status){info->st_dev,
                       info->st_ino,
                       info->st_size,
                       info->st_mtim.tv_sec,
                       info->st_mtim.tv_nsec,
                       info->st_gid,
                       info->st_mode,
                       info->st_uid,
                       (int64_t)info->st_ctim.tv_sec * 1000000000 + info->st_ctim.tv_nsec};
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

bool os_is_ours_to_write(const file_status *status) {
  return !(status->mode & MODE_OTHERS_WRITE) && (status->owner == 0 || status->owner == geteuid());
}

const char *os_path_variable(const char *name, char buffer[PATH_MAX]) {
  (void)buffer;
  return getenv(name);
}

const char *os_file_name(const char *path) {
  const char *slash = strrchr(path, '/');
  return slash ? slash + 1 : path;
}

bool os_name_stays_in_folder(const char *name, size_t length) {
  return length != 2 || strncmp(name, "..", 2) != 0;
}

bool os_resolve(const char *path, char out_path[PATH_MAX]) {
  return realpath(path, out_path) != NULL;
}

bool path_is_link(const char *path) {
  struct stat info;
  return lstat(path, &info) == 0 && S_ISLNK(info.st_mode);
}

static bool make_folder(const char *path, unsigned mode) {
  if (mkdir(path, mode) == 0) return true;
  const int error = errno;
  file_status found;
  if (file_status_of(path, &found) && file_is_folder(&found)) return true;
  errno = error;
  return false;
}

bool os_make_folders(const char *path, unsigned mode) {
  char prefix[PATH_MAX];
  if (snprintf(prefix, sizeof prefix, "%s/", path) >= PATH_MAX) {
    errno = ENAMETOOLONG;
    return false;
  }
  for (char *slash = strchr(prefix + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
    *slash = '\0';
    if (!make_folder(prefix, mode)) return false;
    *slash = '/';
  }
  return make_folder(path, mode);
}

os_listing *os_listing_open(const char *folder) {
  return (os_listing *)opendir(folder);
}

const char *os_listing_next(os_listing *listing) {
  const struct dirent *entry = readdir((DIR *)listing);
  return entry ? entry->d_name : NULL;
}

void os_listing_close(os_listing *listing) {
  closedir((DIR *)listing);
}

int os_open_to_read(const char *path) {
  return open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
}

int os_create_new(const char *path, unsigned mode) {
  return open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
}

void os_set_mode(int descriptor, unsigned mode) {
  (void)fchmod(descriptor, mode);
}

void os_close(int descriptor) {
  close(descriptor);
}

FILE *os_stream_of(int descriptor) {
  return fdopen(descriptor, "wb");
}

FILE *os_open_stream(const char *path, bool to_write) {
  return fopen(path, to_write ? "wbe" : "rbe");
}

bool os_rename(const char *from, const char *to) {
  return rename(from, to) == 0;
}

bool os_remove(const char *path) {
  return unlink(path) == 0;
}

/* Nothing can interrupt fsync, so this leaves it little to do. The disk always has a piece ahead.
 */
static bool write_out(int descriptor, bool (*gives_up)(void)) {
#if defined(__linux__)
  const off_t piece = 1 << 20, size = lseek(descriptor, 0, SEEK_END);
  for (off_t at = 0; at < size && !gives_up(); at += piece) {
    (void)sync_file_range(descriptor, at, 2 * piece, SYNC_FILE_RANGE_WRITE);
    /* A wait is told of a failed write in place of fsync. */
    if (sync_file_range(descriptor, at, piece, SYNC_FILE_RANGE_WAIT_AFTER) != 0 &&
        (errno == EIO || errno == ENOSPC)) {
      return false;
    }
  }
#else
  (void)descriptor;
#endif
  return !gives_up();
}

bool os_flush_file(const char *path, bool (*gives_up)(void)) {
  const int descriptor = os_open_to_read(path);
  if (descriptor < 0) return false;
  const bool is_flushed = write_out(descriptor, gives_up) && fsync(descriptor) == 0;
  close(descriptor);
  return is_flushed;
}

void os_date_file(const char *path, int seconds_ago) {
  struct timespec times[2] = {{.tv_nsec = UTIME_OMIT}};
  clock_gettime(CLOCK_REALTIME, &times[1]);
  times[1].tv_sec -= seconds_ago;
  (void)utimensat(AT_FDCWD, path, times, 0);
}

uint64_t os_largest_file(void) {
  struct rlimit limit;
  return getrlimit(RLIMIT_FSIZE, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY ? limit.rlim_cur
                                                                                 : UINT64_MAX;
}

const void *os_map_file(int descriptor, size_t size) {
  const void *data = mmap(NULL, size, PROT_READ, MAP_PRIVATE, descriptor, 0);
  return data == MAP_FAILED ? NULL : data;
}

void os_unmap_file(const void *data, size_t size) {
  munmap((void *)data, size);
}

void os_prefer_huge_file_pages(const void *data, size_t size) {
  if (size >= HUGE_PAGE) os_prefer_huge_pages((void *)data, size);
}

void os_evict(const void *data, size_t size) {
  const size_t lead = (uintptr_t)data % (size_t)sysconf(_SC_PAGESIZE);
  os_drop_pages((char *)data - lead, lead + size);
}
