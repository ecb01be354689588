#include "backends/cpu/kernels/depthwise.h"

#include "backends/cpu/kernels/simd.h"

/* Output pixels in a tile. Its sums, a row of 7 weights and one input fit 16 registers. */
enum { TILE = 7, MAX_WINDOW = 7, WIDEST_WINDOW = 64 - TILE };

INLINE uint64_t bits_below(int64_t count) {
  return count <= 0 ? 0 : count >= 64 ? UINT64_MAX : (UINT64_C(1) << count) - 1;
}

INLINE const float *input_row(const depthwise_row *r, int64_t row) {
  if (r->lines) return r->lines[row] + r->line_shift;
  return r->input + (row * r->row_stride - (row >= r->wrap_row ? r->wrap : 0));
}

/* How many whole vectors of each pixel may be loaded. */
INLINE int64_t vectors_to_read(const depthwise_row *r) {
  return (r->channels + (r->has_slack ? LANES - 1 : 0)) / LANES;
}

/* Adds `window` taps of one row to a tile. Each input is loaded once for all of its taps. On an
 * `edge`, `inside` has a bit for each pixel that is no padding. */
INLINE void add_taps(vfloat sums[TILE], const float *in, int64_t pixel_stride, const float *weights,
                     int window, int stride, bool edge, uint64_t inside) {
  vfloat taps[MAX_WINDOW];
  UNROLL for (int k = 0; k < window; k++) taps[k] = v_load(weights + k * LANES);
  UNROLL for (int j = 0; j < (TILE - 1) * stride + window; j++) {
    if (!edge || inside >> j & 1) {
      vfloat value = v_load(in);
      UNROLL for (int i = 0; i < TILE; i++) {
        int k = j - i * stride;
        if (k >= 0 && k < window) sums[i] = v_fma(value, taps[k], sums[i]);
      }
    }
    in += pixel_stride;
    OPAQUE(in);
  }
}

/* A row of any width, in pieces. Only those that meet padding check for it. */
INLINE void add_many_taps(vfloat sums[TILE], const float *in, int64_t pixel_stride,
                          const float *weights, int64_t window, uint64_t inside) {
  enum { PIECE = 4, PIECE_PIXELS = (1 << (TILE - 1 + PIECE)) - 1 };
  for (; window >= PIECE; window -= PIECE, inside >>= PIECE) {
    if ((inside & PIECE_PIXELS) == PIECE_PIXELS) {
      add_taps(sums, in, pixel_stride, weights, PIECE, 1, false, 0);
    } else if (inside & PIECE_PIXELS) {
      add_taps(sums, in, pixel_stride, weights, PIECE, 1, true, inside);
    }
    in += PIECE * pixel_stride;
    weights += PIECE * LANES;
  }
  for (; window > 0; window--, inside >>= 1, in += pixel_stride, weights += LANES) {
    add_taps(sums, in, pixel_stride, weights, 1, 1, true, inside);
  }
}

/* The tile at `x`, for the vectors that may be read. Only a tile on the `edge` checks for padding
 * and for the end of the row. `window` is 0 for any width up to WIDEST_WINDOW. */
INLINE void sliding_tile(const depthwise_row *r, int64_t x, int window, int stride, bool edge) {
  const int64_t first = x * stride - r->left, pixel_stride = r->pixel_stride;
  const int64_t output_stride = r->output_stride, pixels = r->output_width - x;
  const int64_t vectors = vectors_to_read(r), rows = r->rows;
  const int64_t taps = window ? window : r->window_width;
  const vfloat low = v_splat(r->low), high = v_splat(r->high);
  const uint64_t inside = bits_below(r->input_width - first) & ~bits_below(-first);
  for (int64_t v = 0; v < vectors; v++) {
    vfloat sums[TILE];
    UNROLL for (int i = 0; i < TILE; i++) sums[i] = v_load(r->bias + v * LANES);
    const float *weights = r->weights + v * r->weight_pitch;
    for (int64_t row = 0; row < rows; row++, weights += taps * LANES) {
      const float *in = input_row(r, row) + v * LANES + first * pixel_stride;
      if (window) {
        add_taps(sums, in, pixel_stride, weights, window, stride, edge, inside);
      } else {
        add_many_taps(sums, in, pixel_stride, weights, taps, inside);
      }
    }
    float *out = r->output + x * output_stride + v * LANES;
    const int64_t lanes = r->channels - v * LANES;
    UNROLL for (int i = 0; i < TILE; i++) {
      if (edge && i >= pixels) continue;
      v_store_up_to(out + i * output_stride, v_min(high, v_max(low, sums[i])), lanes);
    }
  }
}

INLINE void sliding_row(const depthwise_row *r, int window, int stride) {
  for (int64_t x = 0; x < r->output_width; x += TILE) {
    int64_t first = x * stride - r->left;
    if (!window || first < 0 || first + (TILE - 1) * stride + window > r->input_width ||
        x + TILE > r->output_width) {
      sliding_tile(r, x, window, stride, true);
    } else {
      sliding_tile(r, x, window, stride, false);
    }
  }
}

INLINE vfloat add_column(vfloat sum, const vfloat column[3], vfloat taps[3][3], int k) {
  UNROLL for (int row = 0; row < 3; row++) sum = v_fma(column[row], taps[row][k], sum);
  return sum;
}

/* A whole 3x3 window whose padding is at most 1, the commonest case by far. The weights stay in
 * registers while the window walks the row, and each input pixel is loaded once. */
INLINE void walk_channels(const depthwise_row *r, int stride, int64_t begin, int64_t end,
                          int64_t lanes) {
  const vfloat low = v_splat(r->low), high = v_splat(r->high);
  const int64_t pixel_stride = r->pixel_stride, output_stride = r->output_stride;
  const float *rows[3] = {input_row(r, 0), input_row(r, 1), input_row(r, 2)};
  /* So many outputs have all of their window's last column inside the input. */
  const int64_t reaching = (r->input_width + r->left - 3 + stride) / stride;
  const int64_t inner = reaching < r->output_width ? reaching : r->output_width;
  for (int64_t c = begin; c < end; c += LANES) {
    const float *weights = r->weights + c / LANES * r->weight_pitch;
    const vfloat bias = v_load(r->bias + c);
    vfloat taps[3][3], column[3], sum = bias, next = bias;
    UNROLL for (int i = 0; i < 9; i++) taps[i / 3][i % 3] = v_load(weights + i * LANES);
    int64_t at = c;
#define NEXT_COLUMN()                                                              \
  do {                                                                             \
    UNROLL for (int row = 0; row < 3; row++) column[row] = v_load(rows[row] + at); \
    at += pixel_stride;                                                            \
  } while (0)
    if (r->left == 0) {
      NEXT_COLUMN();
      sum = add_column(sum, column, taps, 0);
    }
    NEXT_COLUMN();
    sum = add_column(sum, column, taps, 1);
    if (stride == 1) next = add_column(bias, column, taps, 0);
    float *out = r->output + c;
    for (int64_t x = 0; x < inner; x++, out += output_stride) {
      NEXT_COLUMN();
      v_store_up_to(out, v_min(high, v_max(low, add_column(sum, column, taps, 2))), lanes);
      if (stride == 1) {
        sum = add_column(next, column, taps, 1);
        next = add_column(bias, column, taps, 0);
      } else if (x + 1 < r->output_width) {
        sum = add_column(bias, column, taps, 0);
        NEXT_COLUMN();
        sum = add_column(sum, column, taps, 1);
      }
    }
    if (inner < r->output_width) v_store_up_to(out, v_min(high, v_max(low, sum)), lanes);
  }
}

INLINE void walking_row(const depthwise_row *r, int stride) {
  const int64_t whole = r->channels / LANES * LANES;
  walk_channels(r, stride, 0, whole, LANES);
  if (r->has_slack) walk_channels(r, stride, whole, r->channels, r->channels % LANES);
}

static bool can_walk(const depthwise_row *r) {
  int64_t last_centre = (r->output_width - 1) * r->stride + 1 - r->left;
  return r->rows == 3 && (r->left == 0 || r->left == 1) && last_centre < r->input_width;
}

/* Any window, for the channels from `channel` on. */
static void general_row(const depthwise_row *r, int64_t channel) {
  const vfloat low = v_splat(r->low), high = v_splat(r->high);
  const uint64_t width = r->input_width;
  for (int64_t x = 0; x < r->output_width; x += TILE) {
    for (int64_t c = channel; c < r->channels; c += LANES) {
      const int64_t left = r->channels - c;
      const float *weights = r->weights + c / LANES * r->weight_pitch;
      vfloat sums[TILE];
      UNROLL for (int i = 0; i < TILE; i++) sums[i] = v_load(r->bias + c);
      for (int64_t row = 0; row < r->rows; row++) {
        const float *in = input_row(r, row) + c;
        for (int64_t k = 0; k < r->window_width; k++, weights += LANES) {
          UNROLL for (int i = 0; i < TILE; i++) {
            int64_t at = (x + i) * r->stride + k * r->dilation - r->left;
            if ((uint64_t)at >= width) continue;
            sums[i] =
                v_fma(v_load_up_to(in + at * r->pixel_stride, left), v_load(weights), sums[i]);
          }
        }
      }
      UNROLL for (int i = 0; i < TILE; i++) {
        if (x + i >= r->output_width) continue;
        v_store_up_to(r->output + (x + i) * r->output_stride + c, v_min(high, v_max(low, sums[i])),
                      left);
      }
    }
  }
}

static void plain_row(const depthwise_row *r) {
  int64_t window = r->dilation == 1 ? r->window_width : 0, done = vectors_to_read(r) * LANES;
  if (window == 3 && r->stride == 1 && can_walk(r)) {
    walking_row(r, 1);
  } else if (window == 3 && r->stride == 2 && can_walk(r)) {
    walking_row(r, 2);
  } else if (window == 3 && r->stride == 1) {
    sliding_row(r, 3, 1);
  } else if (window == 3 && r->stride == 2) {
    sliding_row(r, 3, 2);
  } else if (window == 5 && r->stride == 1) {
    sliding_row(r, 5, 1);
  } else if (window == 5 && r->stride == 2) {
    sliding_row(r, 5, 2);
  } else if (window == 7 && r->stride == 1) {
    sliding_row(r, 7, 1);
  } else if (window > 0 && window <= WIDEST_WINDOW && r->stride == 1) {
    sliding_row(r, 0, 1);
  } else {
    done = 0;
  }
  if (done < r->channels) general_row(r, done);
}

/* With a stride of 1, every `dilation`-th pixel of a dilated row makes a row without dilation. */
static void row(const depthwise_row *r) {
  const int64_t apart = r->dilation;
  if (apart == 1 || r->stride != 1 || r->output_width < 3 * apart || r->input_width < apart) {
    plain_row(r);
    return;
  }
  for (int64_t phase = 0; phase < apart; phase++) {
    const int64_t start = ((phase - r->left) % apart + apart) % apart;
    depthwise_row part = *r;
    part.dilation = 1;
    part.input += start * r->pixel_stride;
    part.line_shift += start * r->pixel_stride;
    part.pixel_stride *= apart;
    part.input_width = (r->input_width - start + apart - 1) / apart;
    part.left = (start + r->left - phase) / apart;
    part.output += phase * r->output_stride;
    part.output_stride *= apart;
    part.output_width = (r->output_width - phase + apart - 1) / apart;
    plain_row(&part);
  }
}

const depthwise_kernels ISA_NAME(depthwise_kernels) = {row};
