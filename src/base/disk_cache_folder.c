/* A cache's folder as a whole: who may write there, and how much it holds. */
#include <stdlib.h>
#include <string.h>

#include "base/disk_cache.h"
#include "base/os/files.h"
#include "base/os/os.h"
#include "base/vector.h"

enum { STEM_LENGTH = 16 };

/* A draft that nobody has written to for so long has lost its writer. */
enum { ABANDONED_SECONDS = 3600 };

typedef struct {
  char stem[STEM_LENGTH + 1];
  uint64_t size;
  double used;
} listed_entry;

typedef struct {
  const char *folder;
  VECTOR(listed_entry) entries;
  uint64_t size;
} listing;

weft_status disk_cache_check_folder(const char *folder) {
  file_status found;
  if (!file_status_of(folder, &found)) return WEFT_OK;
  if (!file_is_folder(&found))
    return error_set(WEFT_TYPE_ERROR, "the cache '%s' is a file, expected a folder", folder);
  if (os_is_ours_to_write(&found)) return WEFT_OK;
  return error_set(WEFT_TYPE_ERROR,
                   "other users can write to the cache folder '%s'; name one of your own, with no "
                   "write permission for the group or others",
                   folder);
}

static bool join(const listing *l, const char *stem, const char *ending, char out_path[PATH_MAX]) {
  return snprintf(out_path, PATH_MAX, "%s/%s%s", l->folder, stem, ending) < PATH_MAX;
}

static bool look_at(const listing *l, const char *stem, const char *ending, file_status *out) {
  char path[PATH_MAX];
  return join(l, stem, ending, path) && file_status_of(path, out);
}

static void remove_file(const listing *l, const char *stem, const char *ending) {
  char path[PATH_MAX];
  if (join(l, stem, ending, path)) os_remove(path);
}

static double written_at(const file_status *status) {
  return (double)status->seconds + (double)status->nanoseconds * 1e-9;
}

static weft_status visit(void *context, const char *name) {
  listing *l = context;
  file_status file, note;
  if (output_file_is_draft(name) && look_at(l, name, "", &file) &&
      (double)os_calendar_nanoseconds() * 1e-9 > written_at(&file) + ABANDONED_SECONDS) {
    remove_file(l, name, "");
  }
  if (strspn(name, "0123456789abcdef") != STEM_LENGTH) return WEFT_OK;
  listed_entry entry = {0};
  memcpy(entry.stem, name, STEM_LENGTH);
  if (!look_at(l, entry.stem, DISK_ENTRY_ENDING, &file)) {
    remove_file(l, entry.stem, DISK_NOTE_ENDING);
  } else if (strcmp(name + STEM_LENGTH, DISK_ENTRY_ENDING) == 0) {
    const bool has_note = look_at(l, entry.stem, DISK_NOTE_ENDING, &note);
    entry.size = (uint64_t)(file.size + (has_note ? note.size : 0));
    entry.used = written_at(has_note ? &note : &file);
    l->size += entry.size;
    TRY_ALLOC(VECTOR_PUSH(&l->entries, entry));
  }
  return WEFT_OK;
}

static int by_last_use(const void *a, const void *b) {
  const double x = ((const listed_entry *)a)->used, y = ((const listed_entry *)b)->used;
  return (x > y) - (x < y);
}

void disk_cache_trim(const char *folder, uint64_t limit) {
  listing l = {folder};
  char inside[PATH_MAX];
  if (join(&l, "", "", inside) && path_list_folder(inside, visit, &l) == WEFT_OK && l.size > 0) {
    qsort(l.entries.items, (size_t)l.entries.count, sizeof(listed_entry), by_last_use);
    for (const listed_entry *oldest = l.entries.items; l.size > limit; oldest++) {
      remove_file(&l, oldest->stem, DISK_ENTRY_ENDING);
      remove_file(&l, oldest->stem, DISK_NOTE_ENDING);
      l.size -= oldest->size;
    }
  }
  VECTOR_FREE(&l.entries);
}
