/* Mutates one field of a protobuf message and keeps the lengths around it right. Bytes changed
 * blindly would seldom get past the parser. */
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "base/vector.h"
#include "harness.h"

size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t max_size);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size, unsigned seed);
size_t LLVMFuzzerCustomCrossOver(const uint8_t *data, size_t size, const uint8_t *other,
                                 size_t other_size, uint8_t *out, size_t max_size, unsigned seed);

enum { GROWTH = 32 };

static const int64_t ODD_INTS[] = {-1,        -2,        -7,        17,        64,
                                   65536,     1 << 24,   INT32_MAX, INT32_MIN, 1LL << 32,
                                   1LL << 46, INT64_MAX, INT64_MIN};

static uint64_t odd_int(rng *r) {
  if (random_int(r, 0, 2)) return random_int(r, 0, random_bool(r) ? 4 : 26);
  return ODD_INTS[random_int(r, 0, COUNT_OF(ODD_INTS) - 1)];
}

static void put_varint(text *out, uint64_t x) {
  for (; x >= 128; x >>= 7) text_append(out, &(char){(char)(x | 128)}, 1);
  text_append(out, &(char){(char)x}, 1);
}

static void put_field(text *out, protobuf_field field) {
  put_varint(out, (uint64_t)field.number << 3 | field.wire);
  if (field.wire == WIRE_VARINT) {
    put_varint(out, field.bits);
  } else if (field.wire == WIRE_BYTES) {
    put_varint(out, field.bytes.size);
    text_append(out, (const char *)field.bytes.data, field.bytes.size);
  } else {
    text_append(out, (const char *)&field.bits, field.wire == WIRE_FIXED32 ? 4 : 8);
  }
}

/* Chooses a field with this number, or with any if it is 0. Larger ones are more likely. Gives its
 * position, or -1 if there is none or the bytes are no message. */
static int choose_field(rng *r, byte_span message, uint32_t number, protobuf_field *out_field) {
  protobuf_reader reader = {message};
  protobuf_field field;
  int chosen = -1;
  int64_t total = 0;
  for (int i = 0; protobuf_next(&reader, &field); i++) {
    if (number && field.number != number) continue;
    int64_t weight = 6 + (int64_t)(field.bytes.size < 200 ? field.bytes.size : 200);
    total += weight;
    if (random_int(r, 1, total) > weight) continue;
    chosen = i;
    *out_field = field;
  }
  return reader.status == WEFT_OK ? chosen : -1;
}

/* Raw data often holds int64 sizes and indices. */
static void mutate_bytes(rng *r, byte_span bytes, text *out) {
  uint8_t *copy = calloc(bytes.size + GROWTH, 1);
  size_t size = bytes.size;
  memcpy(copy, bytes.data, size);
  if (size > 0 && size % sizeof(uint64_t) == 0 && random_int(r, 0, 3)) {
    ((uint64_t *)copy)[random_bits(r) % (size / sizeof(uint64_t))] = odd_int(r);
  } else {
    size = LLVMFuzzerMutate(copy, size, size > 0 && random_bool(r) ? size : size + GROWTH);
  }
  text_append(out, (const char *)copy, size);
  free(copy);
}

static void mutate_message(rng *r, byte_span message, byte_span donor, text *out);

/* `donor` is the message at the same place in another input, or is empty. */
static void mutate_field(rng *r, protobuf_field field, byte_span donor, text *out) {
  protobuf_field given = {0};
  bool has_donor = choose_field(r, donor, field.number, &given) >= 0;
  int64_t action = random_int(r, 0, 23);
  text inner = {0};
  if (action == 0) return;
  if (action == 1) put_field(out, field);
  if (has_donor && (action < 8 || field.bytes.size < 24)) {
    if (action < 4) put_field(out, field);
    field = given;
  } else if (field.wire == WIRE_BYTES) {
    mutate_message(r, field.bytes, given.bytes, &inner);
    field.bytes = (byte_span){(const uint8_t *)text_string(&inner), inner.length};
  } else if (field.wire == WIRE_VARINT && action > 4) {
    field.bits = odd_int(r);
  } else {
    size_t size = field.wire == WIRE_FIXED64 ? 8 : 4;
    LLVMFuzzerMutate((uint8_t *)&field.bits, size, size);
  }
  put_field(out, field);
  text_free(&inner);
}

static void mutate_message(rng *r, byte_span message, byte_span donor, text *out) {
  protobuf_field field;
  int chosen = choose_field(r, message, 0, &field);
  if (chosen < 0 || random_int(r, 0, 39) == 0) {
    mutate_bytes(r, message, out);
    return;
  }
  protobuf_reader reader = {message};
  for (int i = 0; protobuf_next(&reader, &field); i++) {
    if (i == chosen) {
      mutate_field(r, field, donor, out);
    } else {
      put_field(out, field);
    }
  }
}

size_t LLVMFuzzerCustomCrossOver(const uint8_t *data, size_t size, const uint8_t *other,
                                 size_t other_size, uint8_t *out, size_t max_size, unsigned seed) {
  text mutated = {0};
  mutate_message(&(rng){seed}, (byte_span){data, size}, (byte_span){other, other_size}, &mutated);
  size = mutated.length < max_size ? mutated.length : max_size;
  memcpy(out, text_string(&mutated), size);
  text_free(&mutated);
  return size;
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size, unsigned seed) {
  return LLVMFuzzerCustomCrossOver(data, size, NULL, 0, data, max_size, seed);
}
