/* A kernel's frame: its arguments, scalars, types and grid. */
#include "backends/gpu/generator/kernel.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

enum { LARGE_ELEMENTS = 1024, PREFERRED_THREADS = 256 };

static bool specializes(const kernel *k) {
  return k->large && k->target->specialize;
}

void kernel_begin(kernel *k) {
  text_free(&k->body);
  text_free(&k->shared);
  k->parameter_count = 0;
  k->turns = 0;
  dim count = kernel_span(k, &k->result, 0, k->result.rank);
  k->large = !dim_is_static(count) || count >= LARGE_ELEMENTS;
}

static const char *storage_type(kernel *k, data_type type) {
  int bits = type_bits(type);
  if (bits <= 8) return k->target->dialect->byte_type;
  return bits == 16 ? k->target->dialect->short_type : kernel_type(k, type);
}

static void write_kernel(kernel *k, const char *name, text *out) {
  const char *types[KERNEL_MAX_INPUTS + 1];
  for (int i = 0; i < k->input_count; i++) types[i] = storage_type(k, k->inputs[i]->type);
  types[k->input_count] = storage_type(k, k->result.base->type);
  kernel_heading heading = {name,  k->threads,         k->input_count + 1,
                            types, k->parameter_count, text_string(&k->shared)};
  k->target->dialect->write_heading(&heading, out);
  text_format(out, "%s}\n", text_string(&k->body));
  out->exhausted |= k->body.exhausted || k->shared.exhausted || k->memory.exhausted;
}

void kernel_end(kernel *k, const char *stem, char out_name[KERNEL_NAME_SIZE], text *out) {
  text unnamed = {0};
  write_kernel(k, stem, &unnamed);
  (void)snprintf(out_name, KERNEL_NAME_SIZE, "%s_%016" PRIx64, stem,
                 hash_bytes(text_string(&unnamed), unnamed.length));
  out->exhausted |= unnamed.exhausted;
  text_free(&unnamed);
  write_kernel(k, out_name, out);
  k->declined |= dim_is_static(k->turns) && !target_can_loop(k->target, k->turns);
  k->declined |= k->threads > k->target->max_threads || k->input_count >= k->target->max_buffers;
}

void kernel_free(kernel *k) {
  text_free(&k->body);
  text_free(&k->shared);
  arena_free(&k->memory);
}

void kernel_shared(kernel *k, const char *type, const char *name, int count) {
  text_format(&k->shared, "SHARED %s %s[%d];\n", type, name, count);
}

static const char *parameter(kernel *k, dim size) {
  /* Equal static sizes stay apart, or the source would depend on coincidences. */
  for (int i = 0; i < k->parameter_count && !dim_is_static(size); i++) {
    if (k->parameters[i] == size) return kernel_text(k, "p%d", i);
  }
  if (k->parameter_count == KERNEL_MAX_PARAMETERS) {
    k->declined = true;
    return "0";
  }
  k->parameters[k->parameter_count] = size;
  return kernel_text(k, "p%d", k->parameter_count++);
}

const char *kernel_int(kernel *k, dim size) {
  if (!dim_is_static(size)) return parameter(k, size);
  k->declined |= size > INT32_MAX || size < -INT32_MAX;
  if (!specializes(k)) return parameter(k, size);
  return kernel_text(k, size < 0 ? "(%d)" : "%d", (int)size);
}

void kernel_require_int(kernel *k, dim size) {
  if (dim_high(k->graph->dims, size) > INT32_MAX) (void)kernel_int(k, size);
}

void kernel_size(kernel *k, const char *name, dim size) {
  kernel_code(k, "const int %s = %s;\n", name, kernel_int(k, size));
}

static const char *kernel_bits(kernel *k, uint32_t bits) {
  if (specializes(k)) return kernel_text(k, "0x%" PRIX32 "u", bits);
  return kernel_text(k, "to_uint(%s)", parameter(k, (int32_t)bits));
}

const char *kernel_float(kernel *k, double x) {
  float narrow = (float)x;
  uint32_t bits = 0;
  memcpy(&bits, &narrow, sizeof bits);
  return kernel_text(k, "bits_float(%s)", kernel_bits(k, bits));
}

const char *kernel_number(kernel *k, data_type type, number x) {
  uint64_t element = 0;
  element_set_number(type, &element, 0, x);
  const char *name = kernel_type(k, type);
  if (type_is_float(type)) return kernel_float(k, element_real(type, &element, 0));
  uint64_t bits = (uint64_t)element_int(type, &element, 0);
  const char *low = kernel_bits(k, (uint32_t)bits);
  if (type_bits(type) < 64) return kernel_text(k, "to_%s(%s)", name, low);
  const char *high = kernel_bits(k, (uint32_t)(bits >> 32));
  return kernel_text(k, "to_%s((to_u64(%s) << 32) | to_u64(%s))", name, high, low);
}

const char *kernel_type(kernel *k, data_type type) {
  bool wide = type_bits(type) == 64;
  k->declined |= wide && (type_is_float(type) || !k->target->has_int64);
  if (type_is_float(type)) return "float";
  if (type_is_signed(type)) return wide ? "i64" : "int";
  return wide ? "u64" : "uint";
}

const char *kernel_narrow(kernel *k, data_type type, const char *x) {
  int bits = type_bits(type);
  if (bits >= 32 || type == WEFT_BOOL) return x;
  if (type == WEFT_FLOAT16) return kernel_text(k, "half_float(float_half(%s))", x);
  if (type == WEFT_BFLOAT16) return kernel_text(k, "bits_float(float_brain(%s) << 16)", x);
  if (!type_is_signed(type)) return kernel_text(k, "((%s) & %uu)", x, (1U << bits) - 1);
  return kernel_text(k, "(to_int(to_uint(%s) << %d) >> %d)", x, 32 - bits, 32 - bits);
}

int kernel_group_size(const kernel *k) {
  int threads = PREFERRED_THREADS;
  while (threads > k->target->max_threads) threads /= 2;
  return threads;
}

void kernel_count_turns(kernel *k, dim count, int step, int inner) {
  dim_table *dims = k->graph->dims;
  if (k->target->max_turns == 0) return;
  k->turns = dim_add(dims, k->turns, dim_mul(dims, dim_ceil_div(dims, count, step), 1 + inner));
}

bool kernel_sum_is_long(const kernel *k, dim terms, int step) {
  return dim_high(k->graph->dims, terms) / step > LONG_SUM_TERMS;
}

void kernel_add_carrying(kernel *k, const char *total, const char *part) {
  kernel_code(k,
              "{\nPRECISE float rounded = %s + %s;\nPRECISE float lost = %s - (rounded - %s);\n"
              "%s = rounded;\n%s = isinf(rounded) || isnan(rounded) ? 0.0f : lost;\n}\n",
              total, part, part, total, total, part);
}

void kernel_for_each(kernel *k, const char *name, dim count) {
  k->threads = kernel_group_size(k);
  k->groups = dim_ceil_div(k->graph->dims, count, k->threads);
  kernel_code(k, "int %s = GROUP * %d + THREAD;\n", name, k->threads);
  kernel_code(k, "if (%s >= %s) return;\n", name, kernel_int(k, count));
}

void kernel_for_result(kernel *k, int width) {
  dim count = kernel_span(k, &k->result, 0, k->result.rank);
  kernel_for_each(k, "item", dim_floor_div(k->graph->dims, count, width));
  kernel_code(k, "int at = item * %d;\n", width);
}
