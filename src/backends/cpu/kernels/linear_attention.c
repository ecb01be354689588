/* Vectors run along the state's columns, so no sum crosses a vector. */
#include "backends/cpu/kernels/linear_attention.h"

#include "backends/cpu/kernels/simd.h"

/* Loops over `vectors` vectors from column `first` on. `left` counts the columns that each has. */
#define EACH_VECTOR UNROLL for (int64_t v = 0, at = first; v < vectors; v++, at += LANES)

INLINE void read_state(const state_update *u, int64_t query, int64_t first, int vectors,
                       int64_t left) {
  const float *q = u->queries + query * u->depth;
  vfloat sums[STATE_VECTORS] = {0};
  for (int64_t k = 0; k < u->depth; k++) {
    EACH_VECTOR sums[v] =
        v_fma(v_load_up_to(u->to + k * u->to_pitch + at, left), v_splat(q[k]), sums[v]);
  }
  EACH_VECTOR v_store_up_to(u->results + query * u->result_pitch + at, sums[v] * u->scale, left);
}

/* One pass finds the change. A second writes the state, and serves the first query on the way. */
INLINE void update_vectors(const state_update *given, int64_t first, int vectors, int64_t left) {
  const state_update u = *given; /* so that no store can alias it */
  vfloat change[STATE_VECTORS] = {0}, sums[STATE_VECTORS] = {0};
  for (int64_t k = 0; u.corrects && k < u.depth; k++) {
    const vfloat key = v_splat(u.key[k] * u.factors[k * u.factor_stride]);
    EACH_VECTOR change[v] =
        v_fma(v_load_up_to(u.from + k * u.from_pitch + at, left), key, change[v]);
  }
  EACH_VECTOR change[v] = (v_load_up_to(u.value + at, left) - change[v]) * u.rate;
  for (int64_t k = 0; k < u.depth; k++) {
    const vfloat key = v_splat(u.key[k]), query = v_splat(u.queries[k]);
    const float factor = u.factors[k * u.factor_stride];
    EACH_VECTOR {
      vfloat x = v_load_up_to(u.from + k * u.from_pitch + at, left) * factor;
      x = v_fma(key, change[v], x);
      v_store_up_to(u.to + k * u.to_pitch + at, x, left);
      sums[v] = v_fma(x, query, sums[v]);
    }
  }
  EACH_VECTOR v_store_up_to(u.results + at, sums[v] * u.scale, left);
  for (int64_t query = 1; query < u.query_count; query++) {
    read_state(&u, query, first, vectors, left);
  }
}

static void update(const state_update *u) {
  if (u->columns == STATE_VECTORS * LANES) {
    update_vectors(u, 0, STATE_VECTORS, LANES);
    return;
  }
  for (int64_t first = 0; first < u->columns; first += LANES) {
    update_vectors(u, first, 1, u->columns - first);
  }
}

const struct linear_attention_kernels ISA_NAME(linear_attention_kernels) = {update};
