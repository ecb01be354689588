#include "api/held_values.h"

#include <inttypes.h>

#include "api/arguments.h"
#include "graph/lookup.h"

typedef struct {
  void *parts[PACKED_PARTS];
  string_pool text;
} held_input;

struct held_values {
  const graph *graph;
  held_input *inputs;
  held_input spare; /* a value is built here, and changes places with the input's if it is sound */
  void *order;      /* for sorting a map */
  void **arrays;    /* for each output, a block of weft_array */
  string_pool output_text;
};

static bool any_needs_holding(const port *ports, int count) {
  for (int i = 0; i < count; i++) {
    if (port_needs_holding(&ports[i])) return true;
  }
  return false;
}

weft_status held_values_create(const graph *g, execution *e, held_values **out_held) {
  if (!any_needs_holding(g->inputs.items, g->inputs.count) &&
      !any_needs_holding(g->outputs.items, g->outputs.count)) {
    return WEFT_OK;
  }
  held_values *held = *out_held = memory_alloc_zeroed(1, sizeof *held);
  TRY_ALLOC(held);
  held->graph = g;
  TRY_ALLOC(held->inputs = memory_alloc_zeroed((size_t)g->inputs.count, sizeof(held_input)));
  TRY_ALLOC(held->arrays = memory_alloc_zeroed((size_t)g->outputs.count, sizeof(void *)));
  for (int i = 0; i < g->inputs.count; i++) {
    const port_form *form = g->inputs.items[i].form;
    if (!form || !form->info.optional) continue;
    TRY(held_values_set_input(held, e, i, &(weft_value){WEFT_VALUE_NONE}));
  }
  return WEFT_OK;
}

static void free_input(held_input *input) {
  for (int i = 0; i < PACKED_PARTS; i++) memory_free(input->parts[i]);
  string_pool_free(&input->text);
}

void held_values_destroy(held_values *held) {
  if (!held) return;
  for (int i = 0; held->inputs && i < held->graph->inputs.count; i++) free_input(&held->inputs[i]);
  for (int i = 0; held->arrays && i < held->graph->outputs.count; i++) memory_free(held->arrays[i]);
  free_input(&held->spare);
  string_pool_free(&held->output_text);
  memory_free(held->order);
  memory_free(held->inputs);
  memory_free((void *)held->arrays);
  memory_free(held);
}

/* Makes each element of a dense tensor point to a copy of its text, if it holds strings. */
static weft_status own_text(const tensor *t, string_pool *pool) {
  for (int64_t i = t->type == WEFT_STRING ? tensor_count(t) : 0; i-- > 0;) {
    const char *string = element_string(t->data, i);
    TRY_ALLOC(((const char **)t->data)[i] = string_pool_copy(pool, string, strlen(string)));
  }
  return WEFT_OK;
}

/* ---- Inputs ---- */

static weft_status read_array(const weft_array *array, data_type type, int rank, tensor *out) {
  TRY(api_read_array(array, out));
  if (out->type != type) {
    return error_set(WEFT_TYPE_ERROR, "the type is %s, expected %s", type_name(out->type),
                     type_name(type));
  }
  if (rank == RANK_UNKNOWN || out->rank == rank) return WEFT_OK;
  return error_set(WEFT_TYPE_ERROR, "the rank is %d, expected %d", out->rank, rank);
}

static weft_status make_part(held_values *held, int part, tensor shaped, tensor *out_parts) {
  out_parts[part] = shaped;
  TRY_ALLOC(out_parts[part].data = memory_reserve(&held->spare.parts[part], tensor_bytes(&shaped)));
  return WEFT_OK;
}

static weft_status copy_tensor(held_values *held, const weft_array *array, tensor *out_parts) {
  tensor t;
  TRY(api_read_array(array, &t));
  TRY(make_part(held, 0, t, out_parts));
  if (t.data) memcpy(out_parts->data, t.data, tensor_bytes(&t));
  return WEFT_OK;
}

static weft_status check_sizes(const weft_value_info *info, const tensor *t) {
  for (int axis = 0; axis < info->rank; axis++) {
    if (info->shape[axis] < 0 || info->shape[axis] == t->shape[axis]) continue;
    return error_set(WEFT_TYPE_ERROR, "the size of axis %d is %" PRId64 ", expected %" PRId64, axis,
                     t->shape[axis], info->shape[axis]);
  }
  return WEFT_OK;
}

/* As in ONNX Runtime, a sequence's items may have other sizes than the file declares. */
static weft_status pack_items(held_values *held, const weft_value_info *info,
                              const weft_value *given, tensor *out_parts) {
  const bool is_sequence = given->kind == WEFT_VALUE_SEQUENCE,
             marked = is_sequence && info->optional;
  const int64_t table_shape[] = {(int64_t)given->count + marked, TABLE_WIDTH};
  TRY(make_part(held, PACKED_TABLE, tensor_dense(WEFT_INT64, 2, table_shape, NULL), out_parts));
  int64_t *row = memset(out_parts[PACKED_TABLE].data, 0, tensor_bytes(&out_parts[PACKED_TABLE]));
  int64_t total = 0;
  row += marked ? TABLE_WIDTH : 0;
  for (size_t i = 0; i < given->count; i++) {
    tensor t;
    const weft_status status = read_array(&given->arrays[i], info->type, info->rank, &t);
    TRY(is_sequence ? error_context(status, "item %zu", i) : status);
    if (!is_sequence) TRY(check_sizes(info, &t));
    int64_t *cells = row + i * TABLE_WIDTH;
    cells[TABLE_START] = total;
    total += cells[TABLE_COUNT] = tensor_count(&t);
    cells[TABLE_RANK] = t.rank;
    memcpy(cells + TABLE_SHAPE, t.shape, (size_t)t.rank * sizeof *cells);
    TRY(shape_count(1, &total, &(int64_t){0}));
  }
  TRY(make_part(held, PACKED_ELEMENTS, tensor_dense(info->type, 1, &total, NULL), out_parts));
  char *next = out_parts[PACKED_ELEMENTS].data;
  for (size_t i = 0; i < given->count; i++, row += TABLE_WIDTH) {
    const size_t bytes = type_bytes(info->type, row[TABLE_COUNT]);
    if (bytes > 0) next = (char *)memcpy(next, given->arrays[i].data, bytes) + bytes;
  }
  return WEFT_OK;
}

static weft_status sort_map(held_values *held, const weft_value_info *info, const weft_value *given,
                            tensor *out_parts) {
  tensor from[2];
  TRY(error_context(read_array(&given->arrays[MAP_KEYS], info->key_type, 1, from), "the keys"));
  TRY(error_context(read_array(&given->arrays[MAP_VALUES], info->type, 1, from + 1), "the values"));
  const int64_t count = from[MAP_KEYS].shape[0];
  if (from[MAP_VALUES].shape[0] != count) {
    return error_set(WEFT_TYPE_ERROR, "there are %" PRId64 " values for %" PRId64 " keys",
                     from[MAP_VALUES].shape[0], count);
  }
  int64_t *order = memory_reserve(&held->order, 2 * (uint64_t)count * sizeof *order);
  TRY_ALLOC(order);
  keys_sort(from, order, order + count);
  for (int64_t i = 1; i < count; i++) {
    if (keys_compare(from, order[i - 1], order[i]) != 0) continue;
    return error_set(WEFT_TYPE_ERROR, "keys %" PRId64 " and %" PRId64 " are the same", order[i - 1],
                     order[i]);
  }
  for (int part = 0; part < 2; part++) {
    TRY(make_part(held, part, from[part], out_parts));
    const size_t size = type_bytes(from[part].type, 1);
    for (int64_t i = 0; i < count; i++) {
      memcpy((char *)out_parts[part].data + i * size, (char *)from[part].data + order[i] * size,
             size);
    }
  }
  return WEFT_OK;
}

static weft_status build_input(held_values *held, const port_form *form, const weft_value *given,
                               tensor *out_parts) {
  TRY(api_check_value(given, form ? &form->info : &(weft_value_info){0}));
  if (!form) {
    TRY(copy_tensor(held, given->arrays, out_parts));
  } else {
    TRY((given->kind == WEFT_VALUE_MAP ? sort_map : pack_items)(held, &form->info, given,
                                                                out_parts));
  }
  string_pool_reset(&held->spare.text);
  for (int part = 0; part < (form ? 2 : 1); part++)
    TRY(own_text(&out_parts[part], &held->spare.text));
  return WEFT_OK;
}

weft_status held_values_set_input(held_values *held, execution *e, int index,
                                  const weft_value *given) {
  const port *input = &held->graph->inputs.items[index];
  tensor parts[PACKED_PARTS];
  TRY(error_context(build_input(held, input->form, given, parts), "input '%s'", input->name));
  TRY(execution_set_input(e, index, &parts[0]));
  const held_input old = held->inputs[index];
  held->inputs[index] = held->spare;
  held->spare = old;
  return input->form ? execution_set_input(e, input->form->second, &parts[1]) : WEFT_OK;
}

/* ---- Outputs ---- */

weft_status held_values_end_run(held_values *held, const execution *e) {
  string_pool_reset(&held->output_text);
  for (int i = 0; i < held->graph->outputs.count; i++) {
    const tensor *output = execution_output(e, i);
    if (output) TRY(own_text(output, &held->output_text));
  }
  return WEFT_OK;
}

static weft_status unpack_items(void **block, const weft_value_info *info, const tensor *elements,
                                const tensor *table, weft_value *out_value) {
  const int64_t *row = table->data;
  size_t count = (size_t)table->shape[0];
  if (info->optional && count == 0) {
    *out_value = (weft_value){WEFT_VALUE_NONE};
    return WEFT_OK;
  }
  if (info->optional && info->kind == WEFT_VALUE_SEQUENCE) {
    row += TABLE_WIDTH;
    count--;
  }
  weft_array *arrays = memory_reserve(block, count * sizeof *arrays);
  TRY_ALLOC(arrays);
  const char *next = elements->data;
  for (size_t i = 0; i < count; i++, row += TABLE_WIDTH) {
    arrays[i] = (weft_array){info->type, (size_t)row[TABLE_RANK], row + TABLE_SHAPE, next};
    next += type_bytes(info->type, row[TABLE_COUNT]);
  }
  *out_value = (weft_value){info->kind, count, arrays};
  return WEFT_OK;
}

weft_status held_values_output(held_values *held, const execution *e, int index,
                               weft_value *out_value) {
  const port_form *form = held->graph->outputs.items[index].form;
  const tensor *parts[] = {execution_output(e, index), execution_output(e, form->second)};
  const weft_value_kind kind = form->info.kind;
  if (kind == WEFT_VALUE_TENSOR || kind == WEFT_VALUE_SEQUENCE) {
    return unpack_items(&held->arrays[index], &form->info, parts[0], parts[1], out_value);
  }
  weft_array *arrays = memory_reserve(&held->arrays[index], 2 * sizeof *arrays);
  TRY_ALLOC(arrays);
  for (int i = 0; i < 2; i++) {
    arrays[i] =
        (weft_array){parts[i]->type, (size_t)parts[i]->rank, parts[i]->shape, parts[i]->data};
  }
  *out_value = (weft_value){kind, 2, arrays};
  return WEFT_OK;
}
