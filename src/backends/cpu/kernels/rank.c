#include "backends/cpu/kernels/rank.h"

#include "backends/cpu/kernels/simd.h"
#include "base/integer.h"

enum { WAYS = 4 };

INLINE vint splat(int32_t x) {
  return (vint){0} + x;
}

INLINE vint load(const int32_t *from) {
  return (vint)v_load(from);
}

INLINE vint choose(vint mask, vint if_true, vint if_false) {
  return (vint)v_select(mask, (vfloat)if_true, (vfloat)if_false);
}

INLINE vint lesser(vint a, vint b) {
#if defined(ISA_AVX512)
  return (vint)_mm512_min_epi32((__m512i)a, (__m512i)b);
#elif defined(ISA_AVX2)
  return (vint)_mm256_min_epi32((__m256i)a, (__m256i)b);
#else
  return choose(a < b, a, b);
#endif
}

/* A bit for each lane where `a` is at most `b`. */
INLINE unsigned lanes_at_most(vint a, vint b) {
#if defined(ISA_AVX512)
  return _mm512_cmple_epi32_mask((__m512i)a, (__m512i)b);
#elif defined(ISA_AVX2)
  return (unsigned)_mm256_movemask_ps((vfloat)(a > b)) ^ 0xFF;
#else
  const vint bits = (a <= b) & (vint){1, 2, 4, 8};
  return (unsigned)(bits[0] | bits[1] | bits[2] | bits[3]);
#endif
}

INLINE vint keys_of(vfloat x, bool are_floats) {
  if (!are_floats) return (vint)x;
  const vint sign = (vint)x >> 31;
  return choose(v_is_nan(x), splat(INT32_MAX), ((vint)v_abs(x) ^ sign) - sign);
}

static void make_keys(int32_t *out, const void *x, int64_t count, bool are_floats, int32_t flip) {
  const int32_t *from = x;
  int64_t i = 0;
  for (; i + LANES <= count; i += LANES) {
    v_store(out + i, (vfloat)(keys_of(v_load(from + i), are_floats) ^ flip));
  }
  if (i == count) return;
  const vint last = keys_of(v_load_part(from + i, count - i), are_floats) ^ flip;
  v_store_part(out + i, (vfloat)last, count - i);
}

/* Deals the keys into about 2k groups. Whatever the least keys of k groups reach, k keys do. */
static int32_t bound(const int32_t *keys, int64_t count, int64_t k, int32_t *room) {
  const int64_t whole = count / LANES * LANES;
  const int64_t groups = min_i64(whole, round_up(2 * k, WAYS * LANES));
  if (groups < k) return INT32_MAX;
  vint lows = splat(INT32_MAX), negated_highs = lows;
  for (int64_t group = 0; group < groups; group += LANES) {
    vint least = load(keys + group);
    for (int64_t i = group + groups; i < whole; i += groups) least = lesser(least, load(keys + i));
    v_store(room + group, (vfloat)least);
    lows = lesser(lows, least);
    negated_highs = lesser(negated_highs, ~least);
  }
  int32_t low = INT32_MAX, high = INT32_MIN;
  for (int i = 0; i < LANES; i++) {
    low = lows[i] < low ? lows[i] : low;
    high = ~negated_highs[i] > high ? ~negated_highs[i] : high;
  }
  if (k == 1) return low;
  while (low < high) {
    const int32_t middle = (int32_t)(((int64_t)low + high) >> 1);
    vint beyond = {0};
    for (int64_t i = 0; i < groups; i += LANES) beyond += load(room + i) > middle;
    int32_t reached = (int32_t)groups;
    for (int i = 0; i < LANES; i++) reached += beyond[i];
    if ((uint64_t)(reached - k) <= (uint64_t)(k / 8 + 2)) return middle;
    low = reached < k ? middle + 1 : low;
    high = reached < k ? high : middle;
  }
  return high;
}

static int64_t collect(const int32_t *keys, int64_t count, int32_t worst, int32_t first,
                       ranked *out) {
  ranked *next = out;
  int64_t i = 0;
  for (; i + WAYS * LANES <= count; i += WAYS * LANES) {
    uint64_t found = 0;
    UNROLL for (int way = 0; way < WAYS; way++) {
      found |= (uint64_t)lanes_at_most(load(keys + i + way * LANES), splat(worst)) << way * LANES;
    }
    for (; found; found &= found - 1) {
      const int64_t at = i + __builtin_ctzll(found);
      *next++ = (ranked){keys[at], (int32_t)(first + at)};
    }
  }
  for (; i < count; i++) {
    *next = (ranked){keys[i], (int32_t)(first + i)};
    next += keys[i] <= worst;
  }
  return next - out;
}

/* An entry's position is the number of those that belong before it, which takes no branches. */
static void sort_few(ranked *entries, int64_t count) {
  int32_t keys[FEW_FOR_EACH_LANE * LANES], places[FEW_FOR_EACH_LANE * LANES];
  v_store(keys + (count - 1) / LANES * LANES, v_splat(0));
  for (int64_t i = 0; i < count; i++) {
    keys[i] = entries[i].key;
    places[i] = entries[i].place;
  }
  for (int32_t first = 0; first < count; first += LANES) {
    const vint own = load(keys + first), positions = v_lane_numbers() + first;
    const int32_t end = (int32_t)min_i64(first + LANES, count);
    vint before = splat(first);
    for (int32_t j = 0; j < first; j++) before += keys[j] > own;
    for (int32_t j = first; j < end; j++) {
      before -= (keys[j] < own) | ((keys[j] == own) & (j < positions));
    }
    for (int64_t j = end; j < count; j++) before -= keys[j] < own;
    for (int32_t j = first; j < end; j++) entries[before[j - first]] = (ranked){keys[j], places[j]};
  }
}

static void offer_rows(const column_leaders *leaders, const int32_t *keys, int64_t first,
                       int64_t rows) {
  const column_leaders l = *leaders;
  for (int64_t row = 0; row < rows; row++, keys += l.width) {
    const bool is_full = first + row >= l.k;
    const int64_t last = (is_full ? l.k - 1 : first + row) * l.width;
    const vint place = splat((int32_t)(first + row));
    for (int64_t column = 0; column < l.width; column += LANES) {
      int32_t *best = l.keys + column, *places = l.places + column;
      const vint key = load(keys + column);
      /* What a rank gets unless the leader above it has to move down. */
      vint next = key, next_place = place;
      if (is_full) {
        const vint enters = key < load(best + last);
        if (first + row >= 2 * LANES * l.k && !v_any(enters)) continue;
        next = lesser(key, load(best + last));
        next_place = choose(enters, place, load(places + last));
      }
      for (int64_t at = last; at > 0; at -= l.width) {
        const vint above = load(best + at - l.width), above_place = load(places + at - l.width);
        const vint passes = key < above;
        v_store(best + at, (vfloat)choose(passes, above, next));
        v_store(places + at, (vfloat)choose(passes, above_place, next_place));
        next = lesser(key, above);
        next_place = choose(passes, place, above_place);
      }
      v_store(best, (vfloat)next);
      v_store(places, (vfloat)next_place);
    }
  }
}

static bool overlaps(const float *box, const float *others, int64_t pitch, int64_t count,
                     float threshold) {
  for (const float *other = others; other < others + count; other += LANES) {
    vint meets = splat(-1);
    vfloat common = v_splat(1);
    UNROLL for (int i = 0; i < 2; i++) {
      const vfloat low = v_max(v_load(other + (BOX_LOW + i) * pitch), v_splat(box[BOX_LOW + i]));
      const vfloat high = v_min(v_load(other + (BOX_HIGH + i) * pitch), v_splat(box[BOX_HIGH + i]));
      meets &= low < high;
      common *= high - low;
    }
    const vfloat both = v_load(other + BOX_AREA * pitch) + box[BOX_AREA] - common;
    if (v_any(meets & (common / both > threshold))) return true;
  }
  return false;
}

const struct rank_kernels ISA_NAME(rank_kernels) = {make_keys, bound,      collect,
                                                    sort_few,  offer_rows, overlaps};
