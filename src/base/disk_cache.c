/* An entry is a file that holds its content, its key, and the digest of both. A note holds the
 * stamp of the entry's file and the caller's facts, and was last written when the entry was last
 * used. */
#include "base/disk_cache.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/map.h"
#include "base/memory.h"
#include "base/os/files.h"
#include "base/os/os.h"
#include "base/stop.h"

/* A file that is written in whole large pages stays in them in the page cache, and is then mapped
 * with as few faults and TLB misses as allocated memory is. */
enum { BUFFER_BYTES = HUGE_PAGE };

/* A new entry is dated back, so that a write to it within the same tick of the clock still shows.
 */
enum { BACKDATED_SECONDS = 4 };

/* ---- Entries ---- */

bool disk_entry_open(const char *folder, const text *key, disk_entry *out_entry) {
  disk_entry *e = out_entry;
  e->found = (file_status){0};
  e->file = (mapped_file){0};
  if (key->exhausted || snprintf(e->path, PATH_MAX, "%s/%016" PRIx64 DISK_ENTRY_ENDING, folder,
                                 hash_bytes(key->bytes, key->length)) >= PATH_MAX) {
    e->path[0] = '\0';
    return false;
  }
  if (!file_status_of(e->path, &e->found) || mapped_file_open(e->path, &e->file) != WEFT_OK)
    return false;
  e->found = e->file.status;
  if (!os_is_ours_to_write(&e->found) || e->file.size < key->length + sizeof(digest)) return false;
  os_prefer_huge_file_pages(e->file.data, e->file.size);
  e->size = e->file.size - key->length - sizeof(digest);
  return memcmp(e->file.data + e->size, key->bytes, key->length) == 0;
}

bool disk_entry_is_intact(const disk_entry *entry) {
  digest sum = {0};
  const size_t summed = entry->file.size - sizeof sum;
  return digest_add_long(&sum, entry->file.data, summed, true) == WEFT_OK &&
         memcmp(&sum, entry->file.data + summed, sizeof sum) == 0;
}

static void name_note(const disk_entry *entry, char out_path[PATH_MAX]) {
  const int stem = (int)(strlen(entry->path) - strlen(DISK_ENTRY_ENDING));
  if (snprintf(out_path, PATH_MAX, "%.*s" DISK_NOTE_ENDING, stem, entry->path) >= PATH_MAX)
    out_path[0] = '\0';
}

/* output_file would write into a pipe that had the name. */
static bool open_output(const char *path, bool is_public, output_file *out_file) {
  file_status found;
  if (file_status_of(path, &found) && !file_is_plain(&found) && !os_remove(path)) return false;
  const file_privacy privacy = {!is_public, !is_public, .only_owner_writes = true};
  return output_file_open(path, privacy, out_file) == WEFT_OK;
}

void disk_entry_vouch(const disk_entry *entry, const text *facts) {
  char path[PATH_MAX];
  output_file file;
  name_note(entry, path);
  /* A note must not outlive a power cut that the entry's bytes do not. */
  if (facts->exhausted || !entry->found.changed || !os_flush_file(entry->path, stop_requested) ||
      !open_output(path, entry->found.mode & MODE_OTHERS_READ, &file)) {
    return;
  }
  const file_stamp stamp = file_stamp_of(&entry->found);
  output_file_write(&file, &stamp, sizeof stamp);
  output_file_write(&file, facts->bytes, facts->length);
  if (output_file_commit(&file) == WEFT_OK) os_date_file(path, 0);
}

bool disk_entry_is_vouched_for(const disk_entry *entry, const text *facts) {
  char path[PATH_MAX];
  mapped_file note;
  name_note(entry, path);
  if (facts->exhausted || mapped_file_open(path, &note) != WEFT_OK) return false;
  const file_stamp stamp = file_stamp_of(&entry->found);
  const bool holds = os_is_ours_to_write(&note.status) &&
                     note.size == sizeof stamp + facts->length &&
                     memcmp(note.data, &stamp, sizeof stamp) == 0 &&
                     memcmp(note.data + sizeof stamp, text_string(facts), facts->length) == 0;
  mapped_file_close(&note);
  if (holds) os_date_file(path, 0);
  return holds;
}

/* ---- Writing one ---- */

bool disk_draft_open(disk_entry *entry, bool is_public, uint64_t limit, disk_draft *out_draft) {
  char *path = entry->path, *slash = strrchr(path, '/');
  if (!slash) return false;
  *slash = '\0';
  const bool has_folder = os_make_folders(path, MODE_OWNER);
  *slash = '/';
  /* Passing the process's own limit would end it with a signal. */
  const uint64_t allowed = os_largest_file();
  *out_draft = (disk_draft){entry, .limit = limit < allowed ? limit : allowed};
  if (!has_folder || !open_output(path, is_public, &out_draft->file)) return false;
  (void)setvbuf(out_draft->file.stream, NULL, _IONBF, 0); /* It would split the large writes. */
  out_draft->buffer = memory_alloc(BUFFER_BYTES);
  if (!out_draft->buffer) output_file_discard(&out_draft->file);
  return out_draft->buffer != NULL;
}

static bool is_lost(const disk_draft *draft) {
  return draft->file.error || draft->size + sizeof(digest) > draft->limit || stop_requested();
}

static void write_buffer(disk_draft *draft, size_t size) {
  if (is_lost(draft)) return;
  digest_add(&draft->sum, draft->buffer, size);
  output_file_write(&draft->file, draft->buffer, size);
}

static void append(disk_draft *draft, const char *data, size_t size) {
  while (size > 0 && !is_lost(draft)) {
    const size_t filled = draft->size % BUFFER_BYTES;
    const size_t taken = size < BUFFER_BYTES - filled ? size : BUFFER_BYTES - filled;
    memcpy(draft->buffer + filled, data, taken);
    data += taken;
    size -= taken;
    draft->size += taken;
    if (filled + taken == BUFFER_BYTES) write_buffer(draft, BUFFER_BYTES);
  }
}

uint64_t disk_draft_add(disk_draft *draft, const void *data, size_t size) {
  static const char zeros[MEMORY_ALIGNMENT];
  append(draft, zeros, -draft->size % MEMORY_ALIGNMENT);
  const uint64_t place = draft->size;
  append(draft, data, size);
  return place;
}

bool disk_draft_commit(disk_draft *draft, const text *key) {
  disk_entry *entry = draft->entry;
  append(draft, key->bytes, key->length);
  write_buffer(draft, draft->size % BUFFER_BYTES);
  if (!is_lost(draft)) output_file_write(&draft->file, &draft->sum, sizeof draft->sum);
  file_status made, now;
  if (is_lost(draft) || output_file_flush(&draft->file) != WEFT_OK ||
      !file_status_of(draft->file.draft, &made) ||
      (file_status_of(entry->path, &now) && !files_are_same(&now, &entry->found))) {
    disk_draft_discard(draft);
    return false;
  }
  memory_free(draft->buffer);
  os_date_file(draft->file.draft, BACKDATED_SECONDS);
  return output_file_commit(&draft->file) == WEFT_OK &&
         file_status_of(entry->path, &entry->found) && files_are_same(&made, &entry->found);
}

void disk_draft_discard(disk_draft *draft) {
  memory_free(draft->buffer);
  output_file_discard(&draft->file);
}

/* ---- Kernels ---- */

static bool open_kernel(const text *key, disk_entry *out_entry) {
  static const char *const places[][2] = {{"WEFT_KERNEL_CACHE", ""},
                                          {"XDG_CACHE_HOME", "/weftnn/kernels"},
                                          {"HOME", "/.cache/weftnn/kernels"}};
  *out_entry = (disk_entry){0};
  for (int i = 0; i < COUNT_OF(places); i++) {
    const char *base = getenv(places[i][0]);
    if (!base || (!*base && i > 0)) continue;
    char folder[PATH_MAX];
    return *base && snprintf(folder, PATH_MAX, "%s%s", base, places[i][1]) < PATH_MAX &&
           disk_entry_open(folder, key, out_entry);
  }
  return false;
}

bool disk_cache_read(const text *key, text *out_content) {
  disk_entry entry;
  const bool sound = open_kernel(key, &entry) && disk_entry_is_intact(&entry);
  if (sound) text_append(out_content, (const char *)entry.file.data, entry.size);
  mapped_file_close(&entry.file);
  return sound && !out_content->exhausted;
}

void disk_cache_write(const text *key, const text *content) {
  disk_entry entry;
  disk_draft draft;
  if (content->length == 0 || content->exhausted) return;
  (void)open_kernel(key, &entry);
  mapped_file_close(&entry.file);
  if (!disk_draft_open(&entry, false, UINT64_MAX, &draft)) return;
  disk_draft_add(&draft, content->bytes, content->length);
  (void)disk_draft_commit(&draft, key);
}
