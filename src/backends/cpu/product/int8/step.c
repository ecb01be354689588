#include "backends/cpu/product/int8/step.h"

#include "backends/cpu/kernels/copy.h"

enum { COLUMN_TABLES = 3 };

packed_columns int8_columns(const step *s) {
  const int8_step *q = s->compiled;
  const int64_t count = q->groups * q->padded_columns;
  const float *reals = (const float *)q->columns + count;
  return (packed_columns){q->columns, reals, reals + count};
}

static double channel_element(const value *v, int64_t channel, double if_absent) {
  double only;
  if (!v) return if_absent;
  return value_scalar(v, &only) ? only : element_real(v->type, v->data, channel);
}

int32_t int8_weight_zero(const int8_product *p, int64_t channel) {
  return (int32_t)channel_element(p->zeros, channel, 0);
}

int32_t int8_offset(const int8_product *p, int64_t channel) {
  return (int32_t)channel_element(p->offsets, channel, 0);
}

static void pack_columns(const void *context, int64_t part, void *packed) {
  (void)part;
  const int8_step *q = ((const step *)context)->compiled;
  const int64_t count = q->groups * q->padded_columns;
  const int64_t channels = tensor_span(&q->product.filter, 0, FILTER_HEIGHT);
  const int64_t in_group = channels / q->groups;
  int32_t *offsets = packed;
  float *scales = (float *)packed + count, *bias = scales + count;
  for (int64_t channel = 0; channel < channels; channel++) {
    const int64_t place = channel / in_group * q->padded_columns + channel % in_group;
    offsets[place] = int8_offset(&q->product, channel);
    scales[place] = (float)channel_element(q->product.scales, channel, 1);
    bias[place] = (float)channel_element(q->epilogue.bias, channel, 0);
  }
}

void int8_request_weights(lowering *l, step *s, int64_t groups, int64_t padded,
                          weight_request request) {
  int8_step *q = s->compiled;
  q->groups = groups;
  q->padded_columns = padded;
  q->packed_bytes = request.bytes;
  request.context = s;
  request.out_packed = &q->packed;
  request.sources[0] = q->product.weights;
  request.sources[1] = q->product.zeros;
  request.region = &q->product.filter;
  cpu_request_weights(l, &request);
  cpu_request_weights(
      l, &(weight_request){type_bytes(WEFT_FLOAT32, COLUMN_TABLES * groups * padded), 1,
                           pack_columns, s, &q->columns,
                           .sources = {q->product.offsets, q->product.scales, q->epilogue.bias}});
}

bool int8_reach(const step *s, band_reach *out_reach) {
  const int8_step *q = s->compiled;
  if (!is_convolution(&q->product)) return false;
  *out_reach = product_window_reach(s, q->product.filter.shape[FILTER_HEIGHT], q->packed_bytes);
  return true;
}

/* The kernel that adds other bytes takes them to lie as its output does. */
bool int8_spaces_pixels(const step *s) {
  return ((const int8_step *)s->compiled)->addend < 0;
}

/* The elements from one row of the output to the next. */
static int64_t row_pitch(const tensor *out) {
  return out->strides[out->rank - 2];
}

affine int8_input(const step_call *call) {
  const tensor *scale = &call->inputs[INPUT_SCALE], *zero = &call->inputs[INPUT_ZERO];
  return (affine){tensor_present(scale) ? *(const float *)scale->data : 1,
                  tensor_present(zero) ? (int32_t)element_int(zero->type, zero->data, 0) : 0,
                  flip_of(call->inputs[PRODUCT_INPUT].type)};
}

/* The epilogue's program, on floats that lie in `own` and not in the output. */
static void run_program(const step_call *call, const sum_tile *tile, plane own, float *scratch) {
  const program *p = &((const epilogue *)call->step->compiled)->program;
  const tensor *out = &call->outputs[0];
  plane leaves[CHAIN_MAX_LEAVES];
  for (int i = 0; i < p->leaf_count; i++) {
    leaves[i] = own;
    if (!tensor_present(&call->inputs[PRODUCT_LEAVES + i])) continue;
    tensor t = tensor_broadcast(&call->inputs[PRODUCT_LEAVES + i], out->rank, out->shape);
    plane whole = {t.data, t.type, tensor_offset(&t, 0, t.rank - 1, 1), t.strides[t.rank - 1]};
    leaves[i] = plane_at(whole, tile->row, tile->column);
  }
  program_run(p, leaves, own, tile->rows, tile->columns, scratch);
}

static void finish_bytes(const step_call *call, const sum_tile *tile, row_transfer t,
                         const rescaling *how, char *scratch) {
  const int8_step *q = call->step->compiled;
  const struct bytes_kernels *kernels = cpu_kernels_of(call->step->device)->bytes;
  row_transfer first = t;
  first.to = scratch + PROGRAM_SCRATCH_BYTES;
  first.to_stride = tile->stride;
  t.from = first.to;
  if (q->epilogue.program.count > 0) {
    kernels->sums_to_floats(&first, how);
    run_program(call, tile, (plane){first.to, WEFT_FLOAT32, tile->stride, 1}, (float *)scratch);
    kernels->floats_to_bytes(&t, q->quantization);
  } else if (q->addend >= 0) {
    const uint8_t *addend =
        (const uint8_t *)call->inputs[q->addend].data + tile->row * t.to_stride + tile->column;
    if (how->real_sums || how->rounds_twice) {
      kernels->sums_to_bytes(&first, how, q->quantization);
      kernels->add(&t, addend, &q->sum);
    } else {
      t.from = first.from;
      kernels->add_to_sums(&t, how, q->quantization, addend, &q->sum);
    }
  } else {
    t.from = first.from;
    kernels->sums_to_bytes(&t, how, q->quantization);
  }
}

void int8_prefetch_addend(const step_call *call, const sum_tile *tile) {
  const int addend = ((const int8_step *)call->step->compiled)->addend;
  if (addend < 0) return;
  const int64_t pitch = row_pitch(&call->outputs[0]);
  const char *bytes = (const char *)call->inputs[addend].data + tile->row * pitch + tile->column;
  for (int64_t row = 0; row < tile->rows; row++) __builtin_prefetch(bytes + row * pitch, 0, 2);
}

void int8_finish(const step_call *call, const sum_tile *tile, int thread) {
  const int8_step *q = call->step->compiled;
  const tensor *out = &call->outputs[0];
  int64_t pitch = row_pitch(out), size = q->quantizes ? 1 : sizeof(float);
  row_transfer t = {tile->sums,   (char *)out->data + (tile->row * pitch + tile->column) * size,
                    tile->rows,   tile->columns,
                    tile->stride, pitch};
  rescaling how = {tile->real_sums,
                   tile->scales,
                   tile->bias,
                   tile->input_scale,
                   q->epilogue.low,
                   q->epilogue.high,
                   !is_dequantized(&q->product)};
  void *scratch = step_thread_scratch(call, thread);
  if (q->quantizes) {
    finish_bytes(call, tile, t, &how, scratch);
  } else if (out->type == WEFT_FLOAT32) {
    cpu_kernels_of(call->step->device)->bytes->sums_to_floats(&t, &how);
    epilogue_finish(call, tile->row, tile->rows, tile->column, tile->columns, scratch);
  } else {
    cpu_kernels_of(call->step->device)
        ->copy->block(&(raw_plane){t.to, pitch, 1},
                      &(raw_plane){(char *)tile->sums, tile->stride, 1}, t.rows, t.columns,
                      (int)size);
  }
}

void int8_look_up(const step_call *call, int64_t row, int64_t rows, int64_t column,
                  int64_t columns) {
  const int8_step *q = call->step->compiled;
  if (!q->looks_up) return;
  const tensor *out = &call->outputs[0];
  const int64_t pitch = row_pitch(out);
  uint8_t *bytes = (uint8_t *)out->data + row * pitch + column;
  row_transfer t = {bytes, bytes, rows, columns, pitch, pitch};
  if (columns == pitch) t = (row_transfer){bytes, bytes, 1, rows * columns};
  cpu_kernels_of(call->step->device)->bytes->look_up(&t, q->table);
}
