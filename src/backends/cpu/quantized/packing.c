#include "backends/cpu/quantized/packing.h"

enum { PART_UNITS = 1 << 16 };

const conv_options *product_window(const integer_product *p, const void *options) {
  static const dim zeros[] = {0, 0, 0, 0}, ones[] = {1, 1};
  static const conv_options pointwise = {{4, zeros}, {2, ones}, {2, ones}, 1};
  return is_convolution(p) ? options : &pointwise;
}

packing packing_of(const step *s) {
  const quantized_step *q = s->compiled;
  const cpu_kernels *kernels = cpu_kernels_of(s->device);
  const int64_t *size = q->product.filter.shape;
  const conv_options *o = product_window(&q->product, s->node->options);
  packing g = {.element_size = q->form == UNIT_PAIRS ? 2 : 1,
               .taps = o->groups == 1 && o->dilations.items[1] == 1 ? size[FILTER_WIDTH] : 1};
  g.segments = size[FILTER_HEIGHT] * size[FILTER_WIDTH] / g.taps;
  g.units = ceil_div(g.taps * size[FILTER_CHANNELS] * g.element_size, UNIT_BYTES);
  int vectors = kernels->integer_gemm->vectors;
  if (vectors > 3 && ceil_div(size[FILTER_COLUMNS], kernels->lanes) % 3 == 0 &&
      size[FILTER_COLUMNS] % (vectors * kernels->lanes) != 0) {
    vectors = 3;
  }
  g.panels = weight_layout_of(kernels, g.segments * g.units, size[FILTER_COLUMNS], vectors);
  return g;
}

packed_columns packing_columns(const step *s, const packing *g) {
  const quantized_step *q = s->compiled;
  return quantized_columns(s, q->product.filter.shape[FILTER_GROUPS], g->panels.padded_columns);
}

static void byte_range(const cpu_kernels *kernels, const value *v, int *out_least, int *out_most) {
  tensor t = value_tensor(v);
  kernels->bytes->range(t.data, tensor_count(&t), flip_of(v->type), out_least, out_most);
}

/* The fastest form that is exact for every weight less its zero point. */
static unit_form choose_form(const cpu_kernels *kernels, const integer_product *p) {
  if (!kernels->integer_gemm->has_form(UNIT_SMALL_QUADS)) return UNIT_PAIRS;
  int least, most, least_zero = flip_of(p->weights->type), most_zero = least_zero;
  byte_range(kernels, p->weights, &least, &most);
  constant_evict(p->weights);
  if (p->zeros) byte_range(kernels, p->zeros, &least_zero, &most_zero);
  least -= most_zero;
  most -= least_zero;
  if (least < INT8_MIN || most > INT8_MAX) return UNIT_PAIRS;
  if (kernels->integer_gemm->has_form(UNIT_QUADS)) return UNIT_QUADS;
  return least >= -SMALL_WEIGHT && most <= SMALL_WEIGHT ? UNIT_SMALL_QUADS : UNIT_PAIRS;
}

static int64_t channels_in_part(const weight_layout *w) {
  return round_up(ceil_div(PART_UNITS, w->depth), INTEGER_MOST_COLUMNS);
}

void quantized_gemm_plan(step *s) {
  quantized_step *q = s->compiled;
  q->form = choose_form(cpu_kernels_of(s->device), &q->product);
  weight_layout w = packing_of(s).panels;
  int64_t groups = q->product.filter.shape[FILTER_GROUPS];
  s->packed_bytes = quantized_columns_bytes(groups, w.padded_columns) +
                    (size_t)(groups * w.padded_columns * w.depth * UNIT_BYTES);
  s->pack_parts = (int)ceil_div(groups * w.columns, channels_in_part(&w));
}

/* A segment's weights for one column, each less `zero` and cut to `bits`, as units `pitch` apart.
 * Gives their sum. */
static inline uint32_t pack_segment(const tensor *filter, const uint8_t *from, int64_t taps,
                                    int32_t zero, int bits, uint32_t *to, int64_t pitch) {
  const int64_t channels = filter->shape[FILTER_CHANNELS],
                stride = filter->strides[FILTER_CHANNELS];
  const uint8_t flip = flip_of(filter->type);
  uint32_t sum = 0, unit = 0;
  int filled = 0;
  for (int64_t tap = 0; tap < taps; tap++) {
    const uint8_t *line = from + tap * filter->strides[FILTER_WIDTH];
    for (int64_t c = 0; c < channels; c++) {
      uint32_t weight = (uint32_t)((line[c * stride] ^ flip) - (flip + zero));
      sum += weight;
      unit = unit >> bits | weight << (32 - bits);
      if ((filled += bits) < 32) continue;
      *to = unit;
      to += pitch;
      filled = 0;
    }
  }
  if (filled > 0) *to = unit >> (32 - filled);
  return sum;
}

void packing_fill(const step *s, int part) {
  const integer_product *p = &((const quantized_step *)s->compiled)->product;
  const tensor *filter = &p->filter;
  packing g = packing_of(s);
  const weight_layout *w = &g.panels;
  packed_columns columns = packing_columns(s, &g);
  int64_t first = part * channels_in_part(w), total = tensor_span(filter, 0, FILTER_HEIGHT);
  int64_t end = min_i64(first + channels_in_part(w), total);
  for (int64_t channel = first; channel < end; channel++) {
    int64_t column = channel % w->columns, inside = column % w->width;
    int64_t place = channel / w->columns * w->padded_columns + column;
    int64_t width = weights_panel_width(w, column / w->width);
    int32_t zero = quantized_pack_column(s, &columns, place, channel);
    uint32_t *to = (uint32_t *)packing_panel(&columns, &g, place - inside) + inside, sum = 0;
    for (int64_t segment = 0; segment < g.segments; segment++, to += g.units * width) {
      int64_t tap = (channel * g.segments + segment) * g.taps;
      const uint8_t *from =
          (const uint8_t *)filter->data + tensor_offset(filter, 0, FILTER_CHANNELS, tap);
      sum += g.element_size == 1 ? pack_segment(filter, from, g.taps, zero, 8, to, width)
                                 : pack_segment(filter, from, g.taps, zero, 16, to, width);
    }
    columns.weight_sums[place] = (int32_t)sum;
  }
  if (end == total) constant_evict(p->weights);
}
