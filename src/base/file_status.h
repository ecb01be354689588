/* Which file a path leads to, and who may read it. */
#ifndef WEFT_BASE_FILE_STATUS_H
#define WEFT_BASE_FILE_STATUS_H

#include <limits.h>

#include "weftnn/core.h"

typedef struct {
  uint64_t device, inode;
  int64_t size, seconds, nanoseconds; /* the last two say when it was last written */
  uint32_t group, mode, owner;
  /* When anything about it last changed, in nanoseconds since 1970; 0 if the system does not say.
   * Unlike the time of writing, no program can set it. */
  int64_t changed;
} file_status;

/* It follows links. False if there is no such file. */
bool file_status_of(const char *path, file_status *out_status);
bool file_status_of_descriptor(int descriptor, file_status *out_status);

static inline bool files_are_same(const file_status *a, const file_status *b) {
  return a->device == b->device && a->inode == b->inode;
}

/* Whether a file has been written to between two looks at it. */
static inline bool file_was_written(const file_status *before, const file_status *now) {
  return files_are_same(before, now) &&
         (before->size != now->size || before->seconds != now->seconds ||
          before->nanoseconds != now->nanoseconds);
}

/* What differs once a file has been changed or replaced. It has no padding. */
typedef struct {
  uint64_t device, inode;
  int64_t size, seconds, nanoseconds, changed;
} file_stamp;

static inline file_stamp file_stamp_of(const file_status *s) {
  return (file_stamp){s->device, s->inode, s->size, s->seconds, s->nanoseconds, s->changed};
}

static inline bool file_stamps_equal(const file_status *a, const file_status *b) {
  return files_are_same(a, b) && !file_was_written(a, b) && a->changed == b->changed;
}

/* A file that is held open, so that its status can be had whatever becomes of its name. A zeroed
 * one holds none. */
typedef struct {
  bool is_open;
  int descriptor;
} held_file;

/* Holds none unless `path` leads to the file that `expected` describes. */
held_file held_file_open(const char *path, const file_status *expected);
void held_file_close(held_file *file);

/* Who must not be able to read what is made from some files. A zeroed one keeps nobody out. */
typedef struct {
  bool hides_from_group, hides_from_others;
  uint32_t group; /* if it hides from others only: the one group that may read */
  bool only_owner_writes;
} file_privacy;

void file_privacy_add(file_privacy *privacy, const file_status *source);

/* Whether every user may read the file at this resolved path, and search the folders above it. */
bool path_is_public(const char *path);

bool path_exists(const char *path);
bool path_is_link(const char *path);

/* Visits each name in the folder that `path` is in, up to the first failure. A folder that cannot
 * be listed has none. */
weft_status path_list_folder(const char *path,
                             weft_status (*visit)(void *context, const char *name), void *context);

/* The absolute path, with no link in it. */
weft_status path_resolve(const char *path, char out_path[PATH_MAX]);

/* The same for the folder that `path` is in, with a slash at its end. */
weft_status path_resolve_folder(const char *path, char out_folder[PATH_MAX]);

#endif
