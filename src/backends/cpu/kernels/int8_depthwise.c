#include "backends/cpu/kernels/int8_depthwise.h"

#include "backends/cpu/kernels/simd_levels.h"
#include "base/integer.h"

/* The part of one phase of each line that lies in the image. The rest stays zero. */
typedef struct {
  const uint8_t *from;
  vfloat *to;
  int64_t lines, count;
} region;

static region region_of(const depthwise_patch *p, int64_t phase) {
  const int64_t x = p->left + phase, first_line = max_i64(-p->top, 0);
  const int64_t begin = ceil_div(max_i64(-x, 0), p->phases);
  const int64_t count = min_i64(ceil_div(p->width - x, p->phases), p->phase_length) - begin;
  const int64_t lines = min_i64(p->height - p->top, p->lines) - first_line;
  if (lines <= 0 || count <= 0) return (region){p->input};
  return (region){
      p->input + (p->top + first_line) * p->line_stride + (x + begin * p->phases) * p->pixel_stride,
      (vfloat *)p->floats + (first_line * p->phases + phase) * p->phase_length + begin, lines,
      count};
}

INLINE void load_region(const depthwise_patch *p, region r, int64_t channel, int64_t left) {
  const int64_t step = p->phases * p->pixel_stride, pitch = p->phases * p->phase_length;
  const int64_t line_stride = p->line_stride;
  const affine quantization = p->quantization;
  for (int64_t line = 0; line < r.lines; line++) {
    const uint8_t *from = r.from + line * line_stride + channel;
    vfloat *to = r.to + line * pitch, *end = to + r.count;
    for (; left >= LANES && end - to >= 4; to += 4) {
      UNROLL for (int i = 0; i < 4; i++, from += step) to[i] =
          v_centered(v_load_bytes(from), quantization);
    }
    for (; to < end; to++, from += step)
      *to = v_centered(v_load_bytes_up_to(from, left), quantization);
  }
}

INLINE void add_tap(vfloat *sums, const char *place, vfloat weight) {
  OPAQUE(place); /* an index in each address would cost x86 an extra operation */
  UNROLL for (int i = 0; i < DEPTHWISE_TILE; i++) {
    sums[i] = v_fma(((const vfloat *)place)[i], weight, sums[i]);
  }
}

INLINE void sum_tile(const depthwise_patch *p, int64_t row, int64_t x, const vfloat *weights,
                     vfloat *sums) {
  enum { COMMON_TAPS = 9 };
  const char *window = (const char *)(p->floats + row * p->row_step + x * LANES);
  UNROLL for (int i = 0; i < DEPTHWISE_TILE; i++) sums[i] = *weights;
  const int64_t *place = p->places, *end = place + p->taps;
  if (p->taps >= COMMON_TAPS) {
    UNROLL for (int i = 0; i < COMMON_TAPS; i++) add_tap(sums, window + *place++, *++weights);
  }
  while (place < end) add_tap(sums, window + *place++, *++weights);
}

static void keep_sums(const depthwise_patch *p) {
  vfloat *to = (vfloat *)p->sums, sums[DEPTHWISE_TILE];
  for (int64_t row = 0; row < p->rows; row++) {
    for (int64_t x = 0; x < p->pixels; x += DEPTHWISE_TILE) {
      sum_tile(p, row, x, (const vfloat *)p->weights, sums);
      UNROLL for (int i = 0; i < DEPTHWISE_TILE; i++) *to++ = sums[i];
    }
  }
}

static void store_partial_tile(uint8_t *to, int64_t stride, const vbyte packed[2], int64_t pixels,
                               int64_t channels) {
  for (int64_t i = 0; i < pixels; i++) {
    store_piece(to + i * stride, (const uint8_t *)packed + i * LANES, channels);
  }
}

INLINE void quantize_sums(const depthwise_patch *p, const levels *l, float inverse,
                          int64_t channel) {
  const column_factors f = factors_of(&p->how, inverse, channel);
  const vfloat *weights = (const vfloat *)(p->weights + channel * (1 + p->taps));
  const int64_t stride = p->out_pixel_stride, channels = p->channels - channel;
  for (int64_t x = 0; x < p->pixels; x += DEPTHWISE_TILE) {
    const int64_t pixels = min_i64(p->pixels - x, DEPTHWISE_TILE);
    for (int64_t row = 0; row < p->rows; row++) {
      vfloat sums[2 * PACKED_VECTORS];
      sum_tile(p, row, x, weights, sums);
      UNROLL for (int i = 0; i < DEPTHWISE_TILE; i++) sums[i] = v_fma(sums[i], f.scales, f.bias);
      if (p->how.rounds_twice) {
        UNROLL for (int i = 0; i < DEPTHWISE_TILE; i++) sums[i] =
            v_quotient(sums[i], p->result.scale, inverse);
      }
      sums[DEPTHWISE_TILE] = sums[DEPTHWISE_TILE - 1];
      const vbyte packed[] = {v_pack_levels(sums, l), v_pack_levels(sums + PACKED_VECTORS, l)};
      uint8_t *to = p->bytes + row * p->out_line_stride + x * stride + channel;
      if (pixels == DEPTHWISE_TILE && channels >= LANES) {
        v_store_pieces(to, stride, packed[0], PACKED_VECTORS, LANES);
        v_store_pieces(to + PACKED_VECTORS * stride, stride, packed[1],
                       DEPTHWISE_TILE - PACKED_VECTORS, LANES);
      } else {
        store_partial_tile(to, stride, (vbyte[]){packed[0], packed[1]}, pixels, channels);
      }
    }
  }
}

static void patch(const depthwise_patch *p) {
  region regions[DEPTHWISE_MOST_STRIDE];
  int64_t loaded = 0, vectors = p->lines * p->phases * p->phase_length;
  for (int64_t phase = 0; phase < p->phases; phase++) {
    regions[phase] = region_of(p, phase);
    loaded += regions[phase].lines * regions[phase].count;
  }
  if (loaded < vectors) memset(p->floats, 0, (size_t)vectors * sizeof(vfloat));
  const affine result = p->bytes ? p->result : (affine){1};
  const levels l = levels_of(result, p->how.low, p->how.high);
  for (int64_t channel = 0; channel < p->channels; channel += LANES) {
    for (int64_t phase = 0; phase < p->phases; phase++) {
      load_region(p, regions[phase], channel, p->channels - channel);
    }
    if (p->bytes) {
      quantize_sums(p, &l, 1 / result.scale, channel);
    } else {
      keep_sums(p);
    }
  }
}

const struct int8_depthwise_kernels ISA_NAME(int8_depthwise_kernels) = {patch};
