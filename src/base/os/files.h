/* What base and the command need of a file system. Each system also implements file_status_of,
 * file_status_of_descriptor and path_is_link. Paths are UTF-8. A call that fails sets errno. */
#ifndef WEFT_BASE_OS_FILES_H
#define WEFT_BASE_OS_FILES_H

#include <stdbool.h>
#include <stdio.h>

#include "base/file_status.h"

/* The bits of a file_status's mode, which are POSIX's on every system. */
enum {
  MODE_KIND = 0170000,
  MODE_PLAIN_FILE = 0100000,
  MODE_FOLDER = 0040000,
  MODE_OWNER = 0700,
  MODE_GROUP = 0070,
  MODE_GROUP_READS = 0040,
  MODE_OTHERS_READ = 0004,
  MODE_OTHERS_WRITE = 0022, /* with the group */
  MODE_ALL_SEARCH = 0011,
};

static inline bool file_is_plain(const file_status *status) {
  return (status->mode & MODE_KIND) == MODE_PLAIN_FILE;
}

static inline bool file_is_folder(const file_status *status) {
  return (status->mode & MODE_KIND) == MODE_FOLDER;
}

/* Whether only this process's user, and the administrator, can write to it. */
bool os_is_ours_to_write(const file_status *status);

/* ---- Paths ---- */

/* The path in a variable of the environment, or NULL. It may lie in `buffer`. */
const char *os_path_variable(const char *name, char buffer[PATH_MAX]);

/* What follows the last separator. */
const char *os_file_name(const char *path);

/* Whether these bytes, as one part of a path, can only name an entry of the folder before them, or
 * that folder itself. */
bool os_name_stays_in_folder(const char *name, size_t length);

/* What else it refuses than "..", for the end of a message. */
#if defined(_WIN32)
#define OS_FORBIDDEN_NAMES ", ':', a device's name, or a name that ends in a dot or space"
#else
#define OS_FORBIDDEN_NAMES ""
#endif

/* The absolute path, with no link in it and '/' between its parts. */
bool os_resolve(const char *path, char out_path[PATH_MAX]);

/* ---- Folders ---- */

/* Makes a folder, with any that it lies in. It is no failure if they exist. */
bool os_make_folders(const char *path, unsigned mode);

typedef struct os_listing os_listing;
os_listing *os_listing_open(const char *folder);
/* The next name, which lasts until the next call, or NULL. "." and ".." may be among them. */
const char *os_listing_next(os_listing *listing);
void os_listing_close(os_listing *listing);

/* ---- Files. A descriptor is negative after a failure, and no other program inherits it. ---- */

/* It does not wait for a pipe's writer. */
int os_open_to_read(const char *path);

/* For writing. It fails if the path exists. The umask applies to `mode`. */
int os_create_new(const char *path, unsigned mode);

/* Does nothing on a file system without permissions. */
void os_set_mode(int descriptor, unsigned mode);
void os_close(int descriptor);

/* A binary stream for writing, which takes the descriptor over unless it is NULL. */
FILE *os_stream_of(int descriptor);
FILE *os_open_stream(const char *path, bool to_write);

/* Replaces any file at `to`, even one that is open or mapped. */
bool os_rename(const char *from, const char *to);
bool os_remove(const char *path);

/* Waits until the disk has what was written to the file, or until `gives_up` says so. */
bool os_flush_file(const char *path, bool (*gives_up)(void));

/* Sets when the file was last written, if that is allowed. */
void os_date_file(const char *path, int seconds_ago);

/* The most bytes that this process may write to one file. */
uint64_t os_largest_file(void);

/* The first `size` bytes, which is not 0, for reading; or NULL. It outlives the descriptor. */
const void *os_map_file(int descriptor, size_t size);
void os_unmap_file(const void *data, size_t size);

/* Has a whole mapping read from the disk in large pages, where the system can. */
void os_prefer_huge_file_pages(const void *data, size_t size);

/* Takes the pages of this part of a mapped file out of resident memory. They stay readable. */
void os_evict(const void *data, size_t size);

#endif
