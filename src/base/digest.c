#include "base/digest.h"

#include <string.h>

#include "base/error.h"
#include "base/mapped_file.h"
#include "base/stop.h"

enum { STRIPE_BYTES = DIGEST_LANES * sizeof(uint64_t) };

/* Every step can be undone, so a change of one word always shows. With one multiplication, as
 * hash_bytes has, changes in the signs of two floats could cancel. */
static uint64_t mix(uint64_t lane, uint64_t word) {
  lane += (word ^ word >> 29) * 0xBF58476D1CE4E5B9u;
  return (lane << 27 | lane >> 37) * 0x9E3779B97F4A7C15u;
}

static void add_stripes(digest *d, const char *data, size_t count) {
  digest state = *d;
  for (; count > 0; count--, data += STRIPE_BYTES) {
#pragma GCC unroll 8
    for (int i = 0; i < DIGEST_LANES; i++) {
      uint64_t word;
      memcpy(&word, data + i * sizeof word, sizeof word);
      state.lanes[i] = mix(state.lanes[i], word);
    }
  }
  *d = state;
}

void digest_add(digest *d, const void *data, size_t size) {
  const size_t rest = size % STRIPE_BYTES;
  d->length += size;
  add_stripes(d, data, size / STRIPE_BYTES);
  if (rest == 0) return;
  char last[STRIPE_BYTES] = {0};
  memcpy(last, (const char *)data + size - rest, rest);
  add_stripes(d, last, 1);
}

weft_status digest_add_long(digest *d, const void *data, size_t size, bool is_mapped) {
  enum { CHUNK_BYTES = 4 << 20 };
  for (size_t done = 0; done < size; done += CHUNK_BYTES) {
    const size_t bytes = size - done < CHUNK_BYTES ? size - done : CHUNK_BYTES;
    digest_add(d, (const char *)data + done, bytes);
    if (is_mapped) mapped_file_evict((const char *)data + done, bytes);
    TRY(stop_check());
  }
  return WEFT_OK;
}
