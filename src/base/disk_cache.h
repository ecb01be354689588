/* Results that are slow to make, kept between processes as the files of a folder.
 *
 * An entry appears whole or not at all and is never written again, so any number of processes may
 * map it, replace it or delete it at once. A cache that cannot be used is no error. */
#ifndef WEFT_BASE_DISK_CACHE_H
#define WEFT_BASE_DISK_CACHE_H

#include "base/digest.h"
#include "base/mapped_file.h"
#include "base/output_file.h"
#include "base/text.h"

/* ---- Entries ---- */

typedef struct {
  char path[PATH_MAX];
  file_status found; /* what was at the path, whether or not it was of use; else zeros */
  mapped_file file;  /* starts with the content */
  size_t size;       /* of the content */
} disk_entry;

/* Maps the entry with exactly this key. False if it is missing or cut short, or if another user
 * could have written it. Close its file in either case. */
bool disk_entry_open(const char *folder, const text *key, disk_entry *out_entry);

/* Whether it is as it was written. This reads all of it. */
bool disk_entry_is_intact(const disk_entry *entry);

/* A note beside an entry spares later readers that check, and any of their own. It holds until the
 * entry's file changes, and for as long as they give the same `facts`. Finding it counts as a use.
 */
void disk_entry_vouch(const disk_entry *entry, const text *facts);
bool disk_entry_is_vouched_for(const disk_entry *entry, const text *facts);

/* ---- Writing one ---- */

typedef struct {
  disk_entry *entry;
  output_file file;
  char *buffer;
  uint64_t size, limit;
  digest sum;
} disk_draft;

/* For an entry that disk_entry_open has named. The folder is made if need be. A success must be
 * followed by one of the last two functions. */
bool disk_draft_open(disk_entry *entry, bool is_public, uint64_t limit, disk_draft *out_draft);

/* Gives their place in the content, which is a multiple of MEMORY_ALIGNMENT. Zeros lie between. */
uint64_t disk_draft_add(disk_draft *draft, const void *data, size_t size);

/* Whether this draft is now the entry, whose `found` then describes it. If another process has
 * written the entry meanwhile, that one stays, so that both can map the same file. */
bool disk_draft_commit(disk_draft *draft, const text *key);
void disk_draft_discard(disk_draft *draft);

/* ---- The folder ---- */

/* Fails if another user could put files there. A folder that does not exist is fine. */
weft_status disk_cache_check_folder(const char *folder);

/* Removes the entries that were used longest ago until the rest fit in `limit` bytes, and what
 * writers left behind when they died. It touches no other file. */
void disk_cache_trim(const char *folder, uint64_t limit);

/* ---- Kernels, in WEFT_KERNEL_CACHE or else the user's cache folder; none if that is empty ---- */

/* Appends what was stored under exactly this key. False if that is missing or damaged. */
bool disk_cache_read(const text *key, text *out_content);

void disk_cache_write(const text *key, const text *content);

/* The ends of the files' names, after 16 hexadecimal digits. */
#define DISK_ENTRY_ENDING ".weftnn-entry"
#define DISK_NOTE_ENDING ".weftnn-note"

#endif
