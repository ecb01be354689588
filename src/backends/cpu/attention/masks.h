/* The bias and keep operands of attention, as a block of queries sees them. */
#ifndef WEFT_BACKENDS_CPU_ATTENTION_MASKS_H
#define WEFT_BACKENDS_CPU_ATTENTION_MASKS_H

#include "backends/cpu/elementwise/program.h"
#include "backends/cpu/kernels/kernels.h"
#include "backends/cpu/kernels/score_block.h"

/* A multiple of every tile's height, and of every vector's length. */
enum { KEY_BLOCK = 96 };

/* Some keys within one block of KEY_BLOCK. */
typedef struct {
  int64_t begin, end;
} key_range;

typedef struct {
  _Alignas(MEMORY_ALIGNMENT) float rows[KEY_BLOCK * MAX_BLOCK_QUERIES];
  float transposed[KEY_BLOCK * MAX_BLOCK_QUERIES];
} mask_scratch;

typedef struct {
  const cpu_kernels *kernels;
  mask_scratch *scratch;
  float fill;
  plane keep, bias; /* a row for each of the block's queries; `data` is NULL for an absent one */
  int64_t queries;
} block_masks;

/* Applies the masks to the scores of these keys. */
void masks_apply(const block_masks *m, key_range keys, score_block *b);

/* `keys` without those at either end that the masks put far below the others, for every query.
 * `*level` is raised to the most that the masks add to a score of those, or put in its place. */
key_range masks_trim(const block_masks *m, key_range keys, float *level);

#endif
