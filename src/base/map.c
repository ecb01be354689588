#include "base/map.h"

#include <string.h>

#include "base/memory.h"

struct map_entry {
  const void *key; /* NULL in a free entry */
  size_t length;
  uint64_t hash;
  void *item;
};

uint64_t hash_bytes(const void *bytes, size_t length) {
  uint64_t hash = length;
  for (size_t at = 0; at < length; at += 8) {
    uint64_t word = 0;
    if (length - at >= 8) {
      memcpy(&word, (const char *)bytes + at, 8);
    } else {
      for (size_t i = at; i < length; i++)
        word |= (uint64_t)((const uint8_t *)bytes)[i] << 8 * (i - at);
    }
    hash = (hash ^ word) * 0x9E3779B97F4A7C15u;
    hash ^= hash >> 32;
  }
  hash *= 0x9E3779B97F4A7C15u;
  return hash ^ hash >> 32;
}

/* The entry that has the key, or the free one where it belongs. */
static struct map_entry *find(const map *m, const void *key, size_t length, uint64_t hash) {
  for (size_t at = hash;; at++) {
    struct map_entry *entry = &m->entries[at & (m->capacity - 1)];
    if (!entry->key) return entry;
    if (entry->hash == hash && entry->length == length &&
        (length == 0 || memcmp(entry->key, key, length) == 0)) {
      return entry;
    }
  }
}

void *map_get(const map *m, const void *key, size_t length) {
  return m->count ? find(m, key, length, hash_bytes(key, length))->item : NULL;
}

static bool grow(map *m) {
  map grown = {.count = m->count, .capacity = m->capacity ? 2 * m->capacity : 16};
  grown.entries = memory_alloc_zeroed(grown.capacity, sizeof *grown.entries);
  if (!grown.entries) return false;
  for (size_t i = 0; i < m->capacity; i++) {
    const struct map_entry *entry = &m->entries[i];
    if (entry->key) *find(&grown, entry->key, entry->length, entry->hash) = *entry;
  }
  memory_free(m->entries);
  *m = grown;
  return true;
}

bool map_put(map *m, const void *key, size_t length, void *item) {
  if (2 * m->count >= m->capacity && !grow(m)) return false;
  uint64_t hash = hash_bytes(key, length);
  struct map_entry *entry = find(m, key, length, hash);
  m->count += !entry->key;
  *entry = (struct map_entry){key, length, hash, item};
  return true;
}

void map_remove(map *m, const void *key, size_t length) {
  struct map_entry *entry = m->count ? find(m, key, length, hash_bytes(key, length)) : NULL;
  if (!entry || !entry->key) return;
  *entry = (struct map_entry){0};
  m->count--;
  /* A search stops at a free entry, so those that follow it have to find their places again. */
  for (size_t at = (size_t)(entry - m->entries) + 1;; at++) {
    struct map_entry *next = &m->entries[at & (m->capacity - 1)], moved = *next;
    if (!moved.key) return;
    *next = (struct map_entry){0};
    *find(m, moved.key, moved.length, moved.hash) = moved;
  }
}

void map_free(map *m) {
  memory_free(m->entries);
  *m = (map){0};
}
