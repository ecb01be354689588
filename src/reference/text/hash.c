/* murmurHash: the 32-bit x86 form of Austin Appleby's MurmurHash3 */
#include "graph/ops/strings.h"
#include "graph/strings.h"
#include "reference/family.h"

/* Bytes gather in `word`, the first one lowest, until there are four. */
typedef struct {
  uint32_t hash, word, length;
} hasher;

static uint32_t rotate(uint32_t x, int bits) {
  return x << bits | x >> (32 - bits);
}

static uint32_t scramble(uint32_t word) {
  return rotate(word * 0xCC9E2D51U, 15) * 0x1B873593U;
}

static void add_word(hasher *h, uint32_t word) {
  h->hash = rotate(h->hash ^ scramble(word), 13) * 5 + 0xE6546B64U;
}

static void add_byte(hasher *h, uint8_t byte) {
  h->word |= (uint32_t)byte << h->length % 4 * 8;
  if (++h->length % 4 != 0) return;
  add_word(h, h->word);
  h->word = 0;
}

static uint32_t finish(const hasher *h) {
  uint32_t x = h->hash ^ scramble(h->word) ^ h->length;
  x = (x ^ x >> 16) * 0x85EBCA6BU;
  x = (x ^ x >> 13) * 0xC2B2AE35U;
  return x ^ x >> 16;
}

static weft_status evaluate_hash(reference_call *call) {
  const tensor *in = call->inputs;
  const int64_t size = type_bits(in->type) / 8;
  for (int64_t i = tensor_count(in); i-- > 0 && keeps_going(i);) {
    hasher h = {(uint32_t)((const hash_options *)call->options)->seed};
    if (in->type == WEFT_STRING) {
      for (const uint8_t *c = (const uint8_t *)element_string(in->data, i); *c; c++) {
        bool is_zero = *c == 0xC0; /* the first of the two bytes that stand for U+0000 */
        add_byte(&h, is_zero ? 0 : *c);
        c += is_zero;
      }
    } else {
      const uint8_t *bytes = (const uint8_t *)in->data + i * size;
      for (uint32_t word; h.length + sizeof word <= (size_t)size; h.length += sizeof word) {
        memcpy(&word, bytes + h.length, sizeof word);
        add_word(&h, word);
      }
      while (h.length < size) add_byte(&h, bytes[h.length]);
    }
    ((uint32_t *)call->outputs[0].data)[i] = finish(&h);
  }
  return WEFT_OK;
}

evaluator *hash_evaluator(op_id op) {
  return op == OP_MURMUR_HASH ? evaluate_hash : NULL;
}
