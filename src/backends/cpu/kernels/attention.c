#include "backends/cpu/kernels/attention.h"

#include "backends/cpu/kernels/simd_math.h"
#include "base/processor.h"

INLINE const char *prefetch_lines(const char *at, int64_t lines) {
  for (; lines > 0; lines--, at += CACHE_LINE) __builtin_prefetch(at, 0, 2);
  return at;
}

INLINE void dot_keys(const float *query, const float *keys, int64_t key_stride, int64_t depth,
                     int count, float *scores) {
  vfloat sums[4] = {0};
  for (int64_t at = 0; at < depth; at += LANES) {
    vfloat q = v_load_up_to(query + at, depth - at);
    UNROLL for (int i = 0; i < count; i++) {
      sums[i] = v_fma(q, v_load_up_to(keys + i * key_stride + at, depth - at), sums[i]);
    }
  }
  UNROLL for (int i = 0; i < count; i++) scores[i] = v_sum_lanes(sums[i]);
}

static void dots(const float *query, const attention_rows *keys, float *scores) {
  const attention_rows k = *keys;
  const char *prefetch = k.prefetch;
  int64_t j = 0;
  for (; j + 4 <= k.count; j += 4) {
    prefetch = prefetch_lines(prefetch, k.prefetch_lines);
    dot_keys(query, k.data + j * k.stride, k.stride, k.size, 4, scores + j);
  }
  for (; j < k.count; j++) dot_keys(query, k.data + j * k.stride, k.stride, k.size, 1, scores + j);
}

static void mask(float *scores, const uint8_t *keep, int64_t keep_stride, float scale, float fill,
                 int64_t count) {
  int64_t at = 0;
  for (; keep_stride == 1 && at + LANES <= count; at += LANES) {
    v_store(scores + at,
            v_select(v_load_bytes(keep + at) != 0, v_load(scores + at) * scale, v_splat(fill)));
  }
  for (; at < count; at++) scores[at] = keep[at * keep_stride] ? scores[at] * scale : fill;
}

/* Applies scale and bias, fills the last vector with -infinity, and gives the largest number. */
INLINE float adjust(float *scores, const float *bias, bool biased, float scale, int64_t count) {
  const vfloat factor = v_splat(scale), none = v_splat(-INFINITY);
  vfloat most = none, other = none;
  int64_t at = 0;
  for (; at + LANES <= count; at += LANES) {
    vfloat x = biased ? v_fma(v_load(scores + at), factor, v_load(bias + at))
                      : v_load(scores + at) * factor;
    v_store(scores + at, x);
    /* Two maxima take turns, which halves the chain of dependent instructions. */
    vfloat next = v_max(x, most);
    most = other;
    other = next;
  }
  if (at < count) {
    vfloat x = v_fma(v_load_part(scores + at, count - at), factor,
                     biased ? v_load_part(bias + at, count - at) : v_splat(0));
    x = v_select(v_lane_numbers() < (int32_t)(count - at), x, none);
    v_store(scores + at, x);
    most = v_max(x, most);
  }
  return v_max_lanes(v_max(most, other));
}

static partial_softmax weigh(float *scores, const float *bias, float scale, int64_t count) {
  float most =
      bias ? adjust(scores, bias, true, scale, count) : adjust(scores, NULL, false, scale, count);
  /* If every key is masked, all weights are 0. */
  const vfloat base = v_splat(most == -INFINITY ? 0 : most);
  vfloat sum = {0};
  int64_t at = 0;
  for (; at + (TOGETHER - 1) * LANES < count; at += TOGETHER * LANES) {
    sum += v_exponentiate(scores + at, LANES, base, TOGETHER);
  }
  for (; at < count; at += LANES) sum += v_exponentiate(scores + at, LANES, base, 1);
  return (partial_softmax){most, v_sum_lanes(sum)};
}

INLINE void mix_vectors(const float *weights, attention_rows v, int vectors, int64_t lanes,
                        float *to) {
  vfloat sums[4] = {0};
  for (int64_t j = 0; j < v.count; j++, v.data += v.stride) {
    if (j % 4 == 0) v.prefetch = prefetch_lines(v.prefetch, v.prefetch_lines);
    UNROLL for (int i = 0; i < vectors; i++) {
      sums[i] = v_fma(v_splat(weights[j]), v_load_up_to(v.data + i * LANES, lanes), sums[i]);
    }
  }
  UNROLL for (int i = 0; i < vectors; i++) v_store_up_to(to + i * LANES, sums[i], lanes);
}

static void mix(const float *weights, const attention_rows *values, float *sums) {
  attention_rows v = *values;
  int64_t at = 0;
  for (; at + 4 * LANES <= v.size; at += 4 * LANES, v.data += 4 * LANES, v.prefetch_lines = 0) {
    mix_vectors(weights, v, 4, LANES, sums + at);
  }
  for (; at < v.size; at += LANES, v.data += LANES, v.prefetch_lines = 0) {
    mix_vectors(weights, v, 1, v.size - at, sums + at);
  }
}

static void scale(const float *from, float factor, int64_t count, float *to) {
  for (int64_t at = 0; at < count; at += LANES) {
    v_store_up_to(to + at, v_load_up_to(from + at, count - at) * factor, count - at);
  }
}

static void cap(float *scores, float factor, float limit, int64_t count) {
  for (int64_t at = 0; at < count; at += LANES) {
    v_store_up_to(scores + at, v_tanh(v_load_up_to(scores + at, count - at) * factor) * limit,
                  count - at);
  }
}

const attention_kernels ISA_NAME(attention_kernels) = {dots, mask, weigh, mix, scale, cap};
