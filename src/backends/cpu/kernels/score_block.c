#include "backends/cpu/kernels/score_block.h"

#include "backends/cpu/kernels/simd_math.h"

INLINE vfloat operand_at(score_operand o, int64_t key, int64_t at) {
  return o.per_key ? v_splat(o.data[key]) : v_load(o.data + at);
}

static void keep(score_block *b, score_operand kept, float fill) {
  float *scores = b->scores;
  for (int64_t key = 0, width = b->width, keys = b->keys; key < keys; key++) {
    if (kept.per_key && kept.data[key] != 0) continue;
    for (int64_t at = key * width; at < (key + 1) * width; at += LANES) {
      v_store(scores + at,
              v_select(operand_at(kept, key, at) != 0, v_load(scores + at), v_splat(fill)));
    }
  }
}

static void add(score_block *b, score_operand bias) {
  float *scores = b->scores;
  for (int64_t key = 0, width = b->width, keys = b->keys; key < keys; key++) {
    if (bias.per_key && bias.data[key] == 0) continue;
    for (int64_t at = key * width; at < (key + 1) * width; at += LANES) {
      v_store(scores + at, v_load(scores + at) + operand_at(bias, key, at));
    }
  }
}

static void hide_later(score_block *b, int64_t seen) {
  const vfloat lanes = __builtin_convertvector(v_lane_numbers(), vfloat);
  for (int64_t key = seen > 0 ? seen : 0, width = b->width, keys = b->keys; key < keys; key++) {
    float *row = b->scores + key * width;
    for (int64_t query = 0; query < width && query <= key - seen; query += LANES) {
      vfloat last_blind = v_splat((float)(key - seen - query));
      v_store(row + query, v_if_less(last_blind, lanes, v_load(row + query), v_splat(-INFINITY)));
    }
  }
}

/* NaN is left out here, and comes back through the total. */
INLINE vfloat largest_of(const float *scores, int64_t width, int64_t keys, vfloat earlier) {
  vfloat most[4] = {earlier, earlier, earlier, earlier};
  int64_t key = 0;
  for (; key + 4 <= keys; key += 4) {
    UNROLL for (int i = 0; i < 4; i++) most[i] = v_max(v_load(scores + (key + i) * width), most[i]);
  }
  for (; key < keys; key++) most[0] = v_max(v_load(scores + key * width), most[0]);
  return v_max(v_max(most[0], most[1]), v_max(most[2], most[3]));
}

static void weigh(score_block *b) {
  const int64_t width = b->width, keys = b->keys, features = b->features;
  for (int64_t query = 0; query < width; query += LANES) {
    float *scores = b->scores + query, *sums = b->sums + query;
    const vfloat earlier = v_load(b->most + query), most = largest_of(scores, width, keys, earlier);
    /* While every key is masked, all weights are 0. */
    const vfloat base = v_select(most == -INFINITY, v_splat(0), most);
    const vfloat factor = v_exp_nonpositive(earlier - base);
    vfloat total = {0};
    int64_t key = 0;
    for (; key + TOGETHER <= keys; key += TOGETHER) {
      total += v_exponentiate(scores + key * width, width, base, TOGETHER);
    }
    for (; key < keys; key++) total += v_exponentiate(scores + key * width, width, base, 1);
    v_store(b->most + query, most);
    v_store(b->total + query, v_fma(v_load(b->total + query), factor, total));
    if (!v_any(most != earlier)) continue;
    for (int64_t i = 0; i < features; i++, sums += width) v_store(sums, v_load(sums) * factor);
  }
}

static void finish(const score_block *b, int64_t queries, float if_masked, float if_nan,
                   float *rows, int64_t row_stride) {
  const int64_t width = b->width, features = b->features;
  for (int64_t query = 0; query < queries; query += LANES, rows += LANES * row_stride) {
    const vfloat total = v_load(b->total + query), factor = 1 / total;
    const vfloat undefined = v_select(v_is_nan(total), v_splat(if_nan), v_splat(if_masked));
    for (int64_t feature = 0; feature < features; feature += LANES) {
      const float *sums = b->sums + feature * width + query;
      vfloat square[LANES];
      UNROLL for (int i = 0; i < LANES; i++) {
        vfloat sum = feature + i < features ? v_load(sums + i * width) : total;
        square[i] = v_if_less(v_splat(0), total, sum * factor, undefined);
      }
      v_transpose(square);
      UNROLL for (int i = 0; i < LANES; i++) {
        if (query + i >= queries) continue;
        v_store_up_to(rows + i * row_stride + feature, square[i], features - feature);
      }
    }
  }
}

static void column_maxima(const float *from, int64_t stride, int64_t rows, int64_t columns,
                          float *out) {
  for (int64_t at = 0; at < columns; at += LANES) {
    vfloat most = v_splat(-INFINITY);
    for (int64_t row = 0; row < rows; row++) {
      const vfloat x = v_load_up_to(from + row * stride + at, columns - at);
      most = v_max(most, v_min(x, v_splat(INFINITY)));
    }
    v_store_up_to(out + at, most, columns - at);
  }
}

static float magnitude(const float *from, int64_t stride, int64_t rows, int64_t columns) {
  vfloat most = {0};
  for (int64_t row = 0; row < rows; row++, from += stride) {
    vfloat in_row = {0};
    for (int64_t at = 0; at < columns; at += LANES) {
      const vfloat x = v_abs(v_load_up_to(from + at, columns - at));
      in_row = v_max(in_row, v_min(x, v_splat(INFINITY)));
    }
    most = v_max(most, in_row);
  }
  return v_max_lanes(most);
}

const score_block_kernels ISA_NAME(score_block_kernels) = {keep,   add,           hide_later, weigh,
                                                           finish, column_maxima, magnitude};
