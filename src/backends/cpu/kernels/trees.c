#include "backends/cpu/kernels/trees.h"

#include "backends/cpu/kernels/simd.h"

enum { SWEEP_VECTORS = 4 };

/* Lanes of `at` that are at the fork numbered `index` go on to a child. */
INLINE vint pass_fork(vint at, int32_t index, tree_fork fork, vint keys) {
#if defined(ISA_AVX512)
  const __mmask16 here = _mm512_cmpeq_epi32_mask((__m512i)at, _mm512_set1_epi32(index));
  const __mmask16 above =
      _mm512_mask_cmpgt_epi32_mask(here, (__m512i)keys, _mm512_set1_epi32(fork.threshold));
  const __m512i moved = _mm512_mask_mov_epi32((__m512i)at, here, _mm512_set1_epi32(fork.next[0]));
  return (vint)_mm512_mask_mov_epi32(moved, above, _mm512_set1_epi32(fork.next[1]));
#else
  const vint other = (keys > fork.threshold) & (fork.next[0] ^ fork.next[1]);
  return at ^ ((at == index) & (other ^ (fork.next[0] ^ index)));
#endif
}

static void sweep(const tree_rows *rows, int32_t root, int32_t end, int64_t count,
                  int32_t *leaves) {
  for (int64_t row = 0; row < count; row += (int64_t)SWEEP_VECTORS * LANES) {
    vint at[SWEEP_VECTORS];
    UNROLL for (int64_t v = 0; v < SWEEP_VECTORS; v++) at[v] = root + (vint){0};
    for (int32_t i = root; i < end; i++) {
      const tree_fork fork = rows->forks[i];
      const int32_t *keys = rows->keys + fork.column * rows->stride + row;
      UNROLL for (int64_t v = 0; v < SWEEP_VECTORS; v++) {
        at[v] = pass_fork(at[v], i, fork, (vint)v_load(keys + v * LANES));
      }
    }
    UNROLL for (int64_t v = 0; v < SWEEP_VECTORS; v++) {
      v_store(leaves + row + v * LANES, (vfloat)at[v]);
    }
  }
}

/* All places go down one level at a time, so their loads overlap, and those that have reached a
 * leaf drop out of the list, so a deep path delays no other. */
INLINE void walk(tree_rows rows, int32_t *places, int64_t count, int32_t *spare, bool own_rows) {
  int32_t *moving = spare, *still_moving = spare + count;
  int64_t left = 0;
  for (int32_t place = 0; place < count; place++) {
    moving[left] = place;
    left += places[place] >= 0;
  }
  while (left > 0) {
    int64_t kept = 0;
    for (int64_t i = 0; i < left; i++) {
      const int64_t place = moving[i];
      const tree_fork *fork = rows.forks + places[place];
      const int32_t key = rows.keys[own_rows ? fork->column * rows.stride + place : fork->column];
      const int32_t next = fork->next[key > fork->threshold];
      places[place] = next;
      still_moving[kept] = (int32_t)place;
      kept += next >= 0;
    }
    int32_t *done = moving;
    moving = still_moving;
    still_moving = done;
    left = kept;
  }
}

static void walk_rows(const tree_rows *rows, int32_t *places, int64_t count, int32_t *spare) {
  walk(*rows, places, count, spare, true);
}

static void walk_trees(const tree_rows *rows, int32_t *places, int64_t count, int32_t *spare) {
  walk(*rows, places, count, spare, false);
}

const struct trees_kernels ISA_NAME(trees_kernels) = {sweep, walk_rows, walk_trees};
