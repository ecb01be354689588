#include "backends/cpu/product/int8/step.h"

#include "backends/cpu/kernels/copy.h"

enum { COLUMN_TABLES = 4 };

size_t int8_columns_bytes(int64_t groups, int64_t padded) {
  return (size_t)(COLUMN_TABLES * groups * padded) * sizeof(float);
}

packed_columns int8_columns(const step *s, int64_t groups, int64_t padded) {
  int64_t count = groups * padded;
  int32_t *integers = s->packed;
  float *reals = (float *)(integers + 2 * count);
  return (packed_columns){integers, integers + count, reals, reals + count, reals + 2 * count};
}

static double channel_element(const value *v, int64_t channel, double if_absent) {
  double only;
  if (!v) return if_absent;
  return value_scalar(v, &only) ? only : element_real(v->type, v->data, channel);
}

int32_t int8_weight_zero(const int8_product *p, int64_t channel) {
  return (int32_t)channel_element(p->zeros, channel, 0);
}

int32_t int8_pack_column(const step *s, const packed_columns *columns, int64_t place,
                         int64_t channel) {
  const int8_step *q = s->compiled;
  columns->offsets[place] = (int32_t)channel_element(q->product.offsets, channel, 0);
  columns->scales[place] = (float)channel_element(q->product.scales, channel, 1);
  columns->bias[place] = (float)channel_element(q->epilogue.bias, channel, 0);
  return int8_weight_zero(&q->product, channel);
}

void constant_evict(const value *v) {
  if (!v) return;
  tensor whole = value_tensor(v);
  value_evict(v, whole.data, tensor_bytes(&whole));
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
    kernels->sums_to_bytes(&first, how, q->quantization);
    const uint8_t *addend = call->inputs[q->addend].data;
    kernels->add(&t, addend + tile->row * t.to_stride + tile->column, &q->sum);
  } else {
    t.from = first.from;
    kernels->sums_to_bytes(&t, how, q->quantization);
  }
}

void int8_finish(const step_call *call, const sum_tile *tile, int thread) {
  const int8_step *q = call->step->compiled;
  const tensor *out = &call->outputs[0];
  int64_t channels = out->shape[out->rank - 1], size = q->quantizes ? 1 : sizeof(float);
  row_transfer t = {tile->sums,   (char *)out->data + (tile->row * channels + tile->column) * size,
                    tile->rows,   tile->columns,
                    tile->stride, channels};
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
        ->copy->block(&(raw_plane){t.to, channels, 1},
                      &(raw_plane){(char *)tile->sums, tile->stride, 1}, t.rows, t.columns,
                      (int)size);
  }
}

void int8_look_up(const step_call *call, int64_t row, int64_t rows, int64_t column,
                  int64_t columns) {
  const int8_step *q = call->step->compiled;
  if (!q->looks_up) return;
  const tensor *out = &call->outputs[0];
  const int64_t channels = out->shape[out->rank - 1];
  uint8_t *bytes = (uint8_t *)out->data + row * channels + column;
  row_transfer t = {bytes, bytes, rows, columns, channels, channels};
  if (columns == channels) t = (row_transfer){bytes, bytes, 1, rows * columns};
  cpu_kernels_of(call->step->device)->bytes->look_up(&t, q->table);
}
