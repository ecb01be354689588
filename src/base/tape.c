/* A number has its sign in its lowest bit, and takes a byte for every 7 bits that it needs. */
#include "base/tape.h"

#include <string.h>

#include "base/integer.h"
#include "base/memory.h"

enum { MORE = 0x80, LONGEST_NUMBER = 10, LEAST_ALIGNMENT = 16 };

void tape_put(text *out, int64_t x) {
  char bytes[LONGEST_NUMBER];
  size_t length = 0;
  uint64_t bits = x < 0 ? ~((uint64_t)x << 1) : (uint64_t)x << 1;
  for (; bits >= MORE; bits >>= 7) bytes[length++] = (char)(bits | MORE);
  bytes[length++] = (char)bits;
  text_append(out, bytes, length);
}

void tape_put_string(text *out, const char *string) {
  const size_t size = string ? strlen(string) + 1 : 0;
  tape_put(out, (int64_t)size);
  if (string) text_append(out, string, size);
}

static size_t padding(size_t at, size_t size) {
  return -at % (size < MEMORY_ALIGNMENT ? LEAST_ALIGNMENT : MEMORY_ALIGNMENT);
}

void tape_put_bytes(text *out, const void *data, size_t size) {
  static const char zeros[MEMORY_ALIGNMENT];
  text_append(out, zeros, padding(out->length, size));
  text_append(out, data, size);
}

int64_t tape_get(tape *t) {
  uint64_t bits = 0;
  for (int shift = 0; shift < 64 && t->at < t->size && !t->failed; shift += 7) {
    const uint8_t byte = (uint8_t)t->data[t->at++];
    bits |= (uint64_t)(byte & (MORE - 1)) << shift;
    if (byte < MORE) return (int64_t)(bits & 1 ? ~(bits >> 1) : bits >> 1);
  }
  t->failed = true;
  return 0;
}

int64_t tape_get_in(tape *t, int64_t low, int64_t high) {
  const int64_t x = tape_get(t);
  return tape_require(t, !t->failed && x >= low && x <= high) ? x : low;
}

int tape_get_count(tape *t) {
  return (int)tape_get_in(t, 0, min_i64((int64_t)(t->size - t->at), INT32_MAX));
}

static const char *take(tape *t, size_t size) {
  if (!tape_require(t, !t->failed && size <= t->size - t->at)) return NULL;
  t->at += size;
  return t->data + t->at - size;
}

const char *tape_get_optional_string(tape *t) {
  const int size = tape_get_count(t);
  const char *string = size > 0 ? take(t, (size_t)size) : NULL;
  return string && tape_require(t, string[size - 1] == '\0') ? string : NULL;
}

const char *tape_get_string(tape *t) {
  const char *string = tape_get_optional_string(t);
  return tape_require(t, string != NULL) ? string : "";
}

const void *tape_get_bytes(tape *t, size_t size) {
  take(t, padding(t->at, size));
  return take(t, size);
}
