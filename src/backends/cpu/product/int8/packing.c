#include "backends/cpu/product/int8/packing.h"

#include <string.h>

#include "backends/cpu/kernels/int8_guard.h"
#include "backends/cpu/product/int8/form.h"

enum { PART_UNITS = 1 << 16 };

const conv_options *product_window(const int8_product *p, const void *options) {
  static const dim zeros[] = {0, 0, 0, 0}, ones[] = {1, 1};
  static const conv_options pointwise = {{4, zeros}, {2, ones}, {2, ones}, 1};
  return is_convolution(p) ? options : &pointwise;
}

weight_layout packing_layout(const cpu_kernels *kernels, int64_t units, int64_t columns) {
  int vectors = kernels->int8_gemm->vectors;
  if (vectors > 3 && ceil_div(columns, kernels->lanes) % 3 == 0 &&
      columns % (vectors * kernels->lanes) != 0) {
    vectors = 3;
  }
  return weight_layout_of(kernels, units, columns, vectors);
}

sum_tile int8_tile(const packed_columns *columns, const weight_layout *w, int64_t group,
                   int64_t panel, float input_scale) {
  const int64_t column = panel * w->width, place = group * w->padded_columns + column;
  const int64_t width = weights_panel_width(w, panel);
  return (sum_tile){.stride = width,
                    .column = group * w->columns + column,
                    .columns = min_i64(width, w->columns - column),
                    .scales = columns->scales + place,
                    .bias = columns->bias + place,
                    .input_scale = input_scale};
}

packing packing_of(const step *s) {
  const int8_step *q = s->compiled;
  const cpu_kernels *kernels = cpu_kernels_of(s->device);
  const int64_t *size = q->product.filter.shape;
  const conv_options *o = product_window(&q->product, s->node->options);
  packing g = {.element_size = q->form == UNIT_PAIRS ? 2 : 1,
               .taps = o->groups == 1 && o->dilations.items[1] == 1 ? size[FILTER_WIDTH] : 1};
  g.segments = size[FILTER_HEIGHT] * size[FILTER_WIDTH] / g.taps;
  g.units = ceil_div(g.taps * size[FILTER_CHANNELS] * g.element_size, UNIT_BYTES);
  g.panels = packing_layout(kernels, g.segments * g.units, size[FILTER_COLUMNS]);
  int64_t row_bytes = g.panels.width * UNIT_BYTES;
  if (g.panels.panels == 1) row_bytes = g.panels.padded_columns * UNIT_BYTES;
  g.panel_bytes = g.panels.depth * row_bytes;
  if (q->form == UNIT_GUARDED_QUADS) {
    g.panel_bytes += int8_guard_room(g.panels.depth, row_bytes, q->small_weights);
    g.panel_bytes = round_up(g.panel_bytes, MEMORY_ALIGNMENT);
  }
  return g;
}

static int64_t panels_in_part(const weight_layout *w) {
  return ceil_div(PART_UNITS, w->depth * w->width);
}

/* `count` weights that are `stride` apart, each less `zero` and cut to `bits`, from the lowest bits
 * up. They are added to `*sum`. */
static inline uint32_t join_weights(const uint8_t *from, int64_t stride, uint8_t flip, int32_t zero,
                                    int bits, int count, uint32_t *sum) {
  uint32_t unit = 0;
#pragma GCC unroll 4
  for (int i = 0; i < count; i++) {
    uint32_t weight = (uint32_t)((from[i * stride] ^ flip) - (flip + zero));
    *sum += weight;
    unit |= (weight & ((1u << bits) - 1)) << i * bits;
  }
  return unit;
}

/* A segment's weights for one column, as units `pitch` apart. Gives their sum. */
__attribute__((always_inline)) static inline uint32_t pack_segment(const tensor *filter,
                                                                   const uint8_t *from,
                                                                   int64_t taps, int32_t zero,
                                                                   int bits, uint32_t *to,
                                                                   int64_t pitch) {
  const int64_t channels = filter->shape[FILTER_CHANNELS],
                stride = filter->strides[FILTER_CHANNELS];
  const uint8_t flip = flip_of(filter->type);
  const int per_unit = 32 / bits;
  uint32_t sum = 0;
  for (int64_t tap = 0, done = 0; tap < taps; tap++) {
    const uint8_t *line = from + tap * filter->strides[FILTER_WIDTH];
    int64_t c = 0;
    for (; done % per_unit == 0 && c + per_unit <= channels; c += per_unit, done += per_unit) {
      *to = join_weights(line + c * stride, stride, flip, zero, bits, per_unit, &sum);
      to += pitch;
    }
    for (; c < channels; c++) {
      *to |= join_weights(line + c * stride, 0, flip, zero, bits, 1, &sum)
             << done % per_unit * bits;
      if (++done % per_unit == 0) to += pitch;
    }
  }
  return sum;
}

typedef uint32_t four_units __attribute__((vector_size(16), aligned(1), may_alias));
typedef uint16_t eight_pairs __attribute__((vector_size(16)));
typedef uint8_t sixteen_bytes __attribute__((vector_size(16)));

static inline uint32_t load_word(const uint8_t *from) {
  uint32_t word;
  memcpy(&word, from, sizeof word);
  return word;
}

static inline uint32_t gather_word(const uint8_t *from, int64_t stride) {
  return from[0] | from[stride] << 8 | from[2 * stride] << 16 | (uint32_t)from[3 * stride] << 24;
}

static inline sixteen_bytes interleave_words(const uint8_t *first, const uint8_t *second) {
  return __builtin_shufflevector((sixteen_bytes)(four_units){load_word(first)},
                                 (sixteen_bytes)(four_units){load_word(second)}, 0, 16, 1, 17, 2,
                                 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23);
}

/* Four channels, `along` apart, of each of four columns, `across` apart. */
static inline four_units load_square(const uint8_t *x, int64_t along, int64_t across) {
  if (along == 1) {
    return (four_units){load_word(x), load_word(x + across), load_word(x + 2 * across),
                        load_word(x + 3 * across)};
  }
  if (across == 1) {
    return (four_units)__builtin_shufflevector(
        (eight_pairs)interleave_words(x, x + along),
        (eight_pairs)interleave_words(x + 2 * along, x + 3 * along), 0, 8, 1, 9, 2, 10, 3, 11);
  }
  return (four_units){gather_word(x, along), gather_word(x + across, along),
                      gather_word(x + 2 * across, along), gather_word(x + 3 * across, along)};
}

/* Some channels of one tap, for four columns. */
typedef struct {
  const uint8_t *from;
  int64_t along, across, squares;
  uint32_t flips;   /* for each byte of a word */
  four_units zeros; /* each column's, as it is once flipped */
  int64_t pitch;
} square_run;

/* Gives the sums of the weights as they are once flipped. */
static four_units pack_squares(square_run r, bool widens, uint32_t *to) {
  const four_units zeros = widens ? (r.zeros & 0xFFFF) * 0x10001 : (r.zeros & 0xFF) * 0x01010101;
  four_units sums = {0}; /* two of 16 bits for each column */
  for (int64_t i = 0; i < r.squares; i++, r.from += 4 * r.along, to += r.pitch) {
    const four_units x = load_square(r.from, r.along, r.across) ^ r.flips;
    sums += (x & 0xFF00FF) + (x >> 8 & 0xFF00FF);
    if (!widens) {
      *(four_units *)to = (four_units)((sixteen_bytes)x - (sixteen_bytes)zeros);
      continue;
    }
    const four_units low = (x & 0xFF) | (x & 0xFF00) << 8, high = (x >> 16 & 0xFF) | x >> 24 << 16;
    *(four_units *)to = (four_units)((eight_pairs)low - (eight_pairs)zeros);
    to += r.pitch;
    *(four_units *)to = (four_units)((eight_pairs)high - (eight_pairs)zeros);
  }
  return (sums & 0xFFFF) + (sums >> 16);
}

/* Packs the first `columns` of a panel, a multiple of 4, where the channels are one too. It goes a
 * cache line of channels at a time, which suits a filter that lies either way round. */
static void fill_by_squares(const int8_step *q, const packing *g, int64_t channel, int64_t columns,
                            int64_t width, uint32_t *panel, int32_t *out_sums) {
  enum { LINE_CHANNELS = 64 };
  const tensor *filter = &q->product.filter;
  const int64_t channels = filter->shape[FILTER_CHANNELS], taps = g->segments * g->taps;
  const uint8_t flip = flip_of(filter->type);
  uint32_t zeros[INT8_MOST_COLUMNS];
  for (int64_t i = 0; i < columns; i++) {
    zeros[i] = (uint32_t)(flip + int8_weight_zero(&q->product, channel + i));
    out_sums[i] = (int32_t)(-zeros[i] * (uint32_t)(taps * channels));
  }
  square_run r = {NULL, filter->strides[FILTER_CHANNELS], filter->strides[FILTER_COLUMNS],
                  .flips = flip * 0x01010101u, .pitch = width};
  for (int64_t tap = 0; tap < taps; tap++) {
    const uint8_t *line = (const uint8_t *)filter->data +
                          tensor_offset(filter, 0, FILTER_CHANNELS, channel * taps + tap);
    for (int64_t first = 0; first < channels; first += LINE_CHANNELS) {
      uint32_t *to = panel + (tap * channels + first) * g->element_size / UNIT_BYTES * width;
      r.squares = min_i64(LINE_CHANNELS, channels - first) / 4;
      for (int64_t i = 0; i < columns; i += 4) {
        r.from = line + first * r.along + i * r.across;
        r.zeros = *(const four_units *)(zeros + i);
        *(four_units *)(out_sums + i) += pack_squares(r, g->element_size == 2, to + i);
      }
    }
  }
}

static void fill_panel(const step *s, const packing *g, int64_t group, int64_t panel,
                       void *packed) {
  const int8_step *q = s->compiled;
  const tensor *filter = &q->product.filter;
  const weight_layout *w = &g->panels;
  const int64_t width = weights_panel_width(w, panel), first = panel * w->width;
  char *start = (char *)packed + packing_panel_offset(q, g, group, panel);
  const int64_t columns = min_i64(width, w->columns - first);
  const int64_t squared = filter->shape[FILTER_CHANNELS] % 4 == 0 ? columns / 4 * 4 : 0;
  if (squared > 0) {
    fill_by_squares(q, g, group * w->columns + first, squared, width, (uint32_t *)start,
                    (int32_t *)packed + group * w->padded_columns + first);
  }
  for (int64_t column = first + squared; column < first + columns; column++) {
    int64_t channel = group * w->columns + column, place = group * w->padded_columns + column;
    int32_t zero = int8_weight_zero(&q->product, channel);
    uint32_t *to = (uint32_t *)start + (column - first), sum = 0;
    for (int64_t segment = 0; segment < g->segments; segment++, to += g->units * width) {
      int64_t tap = (channel * g->segments + segment) * g->taps;
      const uint8_t *from =
          (const uint8_t *)filter->data + tensor_offset(filter, 0, FILTER_CHANNELS, tap);
      sum += g->element_size == 1 ? pack_segment(filter, from, g->taps, zero, 8, to, width)
                                  : pack_segment(filter, from, g->taps, zero, 16, to, width);
    }
    ((int32_t *)packed)[place] = (int32_t)sum;
  }
  if (q->form != UNIT_GUARDED_QUADS) return;
  cpu_kernels_of(s->device)->int8_guard->add(start, w->depth, (int)(width / w->lanes),
                                             g->units % RUN_MULTIPLE == 0,
                                             g->panel_bytes - w->depth * width * UNIT_BYTES);
}

static void pack(const void *context, int64_t part, void *packed) {
  const step *s = context;
  const int8_product *p = &((const int8_step *)s->compiled)->product;
  const packing g = packing_of(s);
  const int64_t panels = g.panels.panels, total = p->filter.shape[FILTER_GROUPS] * panels;
  const int64_t first = part * panels_in_part(&g.panels);
  const int64_t end = min_i64(first + panels_in_part(&g.panels), total);
  for (int64_t i = first; i < end; i++) fill_panel(s, &g, i / panels, i % panels, packed);
  if (end == total) constant_evict(p->weights);
}

void packing_request(lowering *l, step *s) {
  int8_step *q = s->compiled;
  int8_choose_form(l, q);
  const packing g = packing_of(s);
  q->groups = q->product.filter.shape[FILTER_GROUPS];
  q->padded_columns = g.panels.padded_columns;
  int8_request_weights(
      l, s, q->groups, q->padded_columns,
      (weight_request){memory_bytes(packing_panel_offset(q, &g, q->groups, 0)),
                       ceil_div(q->groups * g.panels.panels, panels_in_part(&g.panels)), pack,
                       .method = "int8 panels", .settings = INTS(q->form, g.taps)});
}
