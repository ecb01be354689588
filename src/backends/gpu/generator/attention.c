/* Attention in one kernel. A group takes a tile of one head's queries through the keys a tile at a
 * time, and rescales its running softmax whenever a row's maximum rises. Scores stay in shared
 * memory. */
#include "backends/gpu/generator/emitters.h"
#include "base/integer.h"

/* The threads of a group are ACROSS by DOWN. A thread has every DOWN-th query of the tile, and of
 * those every ACROSS-th key, or quad of result columns. */
enum { ACROSS = 8, DOWN = 16, THREADS = ACROSS * DOWN, PADDING = 4, MAX_HEAD_SIZE = 512 };

typedef struct {
  view query, key, value;
  int queries, keys;                      /* in a tile */
  int key_width, value_width;             /* head sizes, rounded up */
  int own_queries, own_keys, own_columns; /* of a thread */
} attention;

static int shared_floats(const attention *a) {
  return (a->queries + a->keys) * (a->key_width + PADDING) + a->keys * a->value_width +
         a->queries * (a->keys + PADDING + ACROSS);
}

static bool choose_tiles(kernel *k, attention *a) {
  static const int tiles[][2] = {{64, 32}, {32, 32}, {16, 32}, {16, 16}, {16, 8}};
  dim key_size = a->query.shape[3];
  dim value_size = a->value.shape[3];
  if (!dim_is_static(key_size) || !dim_is_static(value_size)) return false;
  if (key_size < 1 || value_size < 1 || max_i64(key_size, value_size) > MAX_HEAD_SIZE) return false;
  a->key_width = (int)round_up(key_size, 4);
  a->value_width = (int)round_up(value_size, (int64_t)ACROSS * 4);
  dim all_queries = kernel_span(k, &a->query, 0, 3);
  for (int i = 0; i < COUNT_OF(tiles); i++) {
    a->queries = tiles[i][0];
    a->keys = tiles[i][1];
    bool fills_units = dim_is_static(all_queries)
                           ? all_queries / a->queries >= (int64_t)k->target->units * 2
                           : a->queries <= 2 * DOWN;
    if (a->queries > DOWN && !fills_units) continue;
    if (shared_floats(a) * (int)sizeof(float) > k->target->shared_bytes) continue;
    a->own_queries = a->queries / DOWN;
    a->own_keys = a->keys / ACROSS;
    a->own_columns = a->value_width / ACROSS;
    return true;
  }
  return false;
}

/* Copies `count` rows from row `first` of a head into a tile, with zeros outside the operand. */
static void copy_rows(kernel *k, const char *tile, int pitch, int count, int breadth,
                      const view *from, const char *head, const char *first) {
  int width = kernel_has_quads(k, from, 3, 4) ? 4 : 1;
  kernel_code(k, "for (int slot = THREAD * %d; slot < %d; slot += %d) {\n", width, count * breadth,
              THREADS * width);
  kernel_code(k, "int down = slot / %d, across = slot %% %d, source = %s + down;\n", breadth,
              breadth, first);
  kernel_code(k, "bool valid = source < %s && across < %d;\n", kernel_int(k, from->shape[2]),
              (int)from->shape[3]);
  kernel_code(k, "int place = %s;\n", kernel_offset(k, from, 0, 1, "batch"));
  kernel_code(k, "place += %s;\n", kernel_offset(k, from, 1, 2, head));
  kernel_code(k, "place += %s;\n", kernel_offset(k, from, 2, 3, "source"));
  kernel_code(k, "place += %s;\n", kernel_offset(k, from, 3, 4, "across"));
  const char *buffer = kernel_buffer(k, from);
  kernel_code(k, "COPY%d(%s, down * %d + across, %s, %s, valid)\n}\n", width, tile, pitch, buffer,
              kernel_index(k, from, "place"));
}

static void open_loop(kernel *k, const char *name, int count, int step) {
  kernel_code(k, "#pragma unroll\nfor (int %s = 0; %s < %d; %s += %d) {\n", name, name, count, name,
              step);
}

static void multiply_keys(kernel *k, const attention *a) {
  int pitch = a->key_width + PADDING;
  int count = a->own_queries * a->own_keys;
  kernel_code(k, "float scores[%d];\n", count);
  open_loop(k, "i", count, 1);
  kernel_code(k, "scores[i] = 0.0f;\n}\n");
  kernel_code(k, "for (int d = 0; d < %d; d += 4) {\nfloat q[%d], other[4];\n", a->key_width,
              a->own_queries * 4);
  open_loop(k, "i", a->own_queries, 1);
  kernel_code(k, "LOAD4(q, i * 4, query_tile, (ty + i * %d) * %d + d)\n}\n", DOWN, pitch);
  open_loop(k, "j", a->own_keys, 1);
  kernel_code(k, "LOAD4(other, 0, key_tile, (tx + j * %d) * %d + d)\n", ACROSS, pitch);
  open_loop(k, "i", a->own_queries * 4, 1);
  kernel_code(k, "scores[i / 4 * %d + j] += q[i] * other[i %% 4];\n}\n}\n}\n", a->own_keys);
}

/* The element of `bias` or `keep` for `query` and `key`. */
static const char *read_mask(kernel *k, const attention *a, const value *mask) {
  dim shape[4] = {a->query.shape[0], a->query.shape[1], a->query.shape[2], a->key.shape[2]};
  view w = kernel_broadcast(k, kernel_view(k, mask), 4, shape);
  const char *head = kernel_offset(k, &w, 0, 2, "batch * heads + head");
  const char *row = kernel_offset(k, &w, 2, 3, "query");
  const char *column = kernel_offset(k, &w, 3, 4, "key");
  return kernel_load(k, &w, kernel_text(k, "%s + %s + %s", head, row, column));
}

/* Scales and masks the scores, and shares each row's largest. */
static void mask_scores(kernel *k, const attention *a) {
  const attention_options *options = k->node->options;
  const value *bias = kernel_operand(k, ATTENTION_BIAS);
  const value *keep = kernel_operand(k, ATTENTION_KEEP);
  open_loop(k, "i", a->own_queries, 1);
  kernel_code(k, "int query = first_query + ty + i * %d;\nfloat top = -FLOAT_INFINITY;\n", DOWN);
  open_loop(k, "j", a->own_keys, 1);
  kernel_code(k, "int key = first_key + tx + j * %d;\nfloat s = -FLOAT_INFINITY;\n", ACROSS);
  kernel_code(k, "if (query < queries && key < keys%s) {\n",
              options->causal ? " && key - query <= reach" : "");
  kernel_code(k, "s = scores[i * %d + j] * %s;\n", a->own_keys, kernel_float(k, options->scale));
  if (options->softcap != 0) {
    const char *limit = kernel_float(k, options->softcap);
    kernel_code(k, "s = %s * tanh(s / %s);\n", limit, limit);
  }
  if (keep) {
    const char *kept = read_mask(k, a, keep);
    kernel_code(k, "if (to_int(%s) == 0) s = %s;\n", kept, kernel_float(k, options->fill));
  }
  if (bias) kernel_code(k, "s += %s;\n", read_mask(k, a, bias));
  kernel_code(k, "}\nscores[i * %d + j] = s;\ntop = fmax(top, s);\n}\n", a->own_keys);
  kernel_code(k, "partials[(ty + i * %d) * %d + tx] = top;\n}\n", DOWN, ACROSS);
}

/* Declares the array `shares`: what the threads of row `i` have put into `partials`. */
static void load_partials(kernel *k) {
  kernel_code(k, "float shares[%d];\n", ACROSS);
  open_loop(k, "j", ACROSS, 4);
  kernel_code(k, "LOAD4(shares, j, partials, (ty + i * %d) * %d + j)\n}\n", DOWN, ACROSS);
}

static void exponentiate(kernel *k, const attention *a) {
  open_loop(k, "i", a->own_queries, 1);
  load_partials(k);
  kernel_code(k, "float top = tops[i];\n");
  open_loop(k, "j", ACROSS, 1);
  kernel_code(k,
              "top = fmax(top, shares[j]);\n}\n"
              "float shift = top == -FLOAT_INFINITY ? 0.0f : top, fade = exp(tops[i] - shift);\n"
              "tops[i] = top;\ntotals[i] *= fade;\n");
  open_loop(k, "c", a->own_columns, 1);
  kernel_code(k, "sums[i * %d + c] *= fade;\n}\n", a->own_columns);
  open_loop(k, "j", a->own_keys, 1);
  kernel_code(k,
              "float weight = exp(scores[i * %d + j] - shift);\ntotals[i] += weight;\n"
              "weight_tile[(ty + i * %d) * %d + tx + j * %d] = weight;\n}\n}\n",
              a->own_keys, DOWN, a->keys + PADDING, ACROSS);
}

static void multiply_values(kernel *k, const attention *a) {
  kernel_code(k, "for (int j = 0; j < %d; j += 4) {\nfloat w[%d], v[4];\n", a->keys,
              a->own_queries * 4);
  open_loop(k, "i", a->own_queries, 1);
  kernel_code(k, "LOAD4(w, i * 4, weight_tile, (ty + i * %d) * %d + j)\n}\n", DOWN,
              a->keys + PADDING);
  open_loop(k, "d", 4, 1);
  open_loop(k, "c", a->own_columns, 4);
  kernel_code(k, "LOAD4(v, 0, value_tile, (j + d) * %d + tx * 4 + c * %d)\n", a->value_width,
              ACROSS);
  open_loop(k, "i", a->own_queries * 4, 1);
  kernel_code(k, "sums[i / 4 * %d + c + i %% 4] += w[i / 4 * 4 + d] * v[i %% 4];\n}\n}\n}\n}\n",
              a->own_columns);
}

static void finish_rows(kernel *k, const attention *a) {
  const attention_options *options = k->node->options;
  int size = (int)a->value.shape[3];
  int width = size % 4 == 0 ? 4 : 1;
  open_loop(k, "i", a->own_queries, 1);
  kernel_code(k, "partials[(ty + i * %d) * %d + tx] = totals[i];\n}\nBARRIER;\n", DOWN, ACROSS);
  open_loop(k, "i", a->own_queries, 1);
  load_partials(k);
  kernel_code(k, "int query = first_query + ty + i * %d;\nfloat total = 0.0f;\n", DOWN);
  open_loop(k, "j", ACROSS, 1);
  kernel_code(k, "total += shares[j];\n}\nbool zeroed = %s;\n",
              options->zero_nan      ? "isnan(total) || total == 0.0f"
              : options->zero_masked ? "total == 0.0f"
                                     : "keys == 0");
  open_loop(k, "c", a->own_columns, width);
  kernel_code(k, "int column = tx * 4 + c / 4 * %d + c %% 4;\n", ACROSS * 4);
  kernel_code(k, "if (query < queries && column < %d) {\nfloat result[%d];\n", size, width);
  open_loop(k, "e", width, 1);
  kernel_code(k, "result[e] = zeroed ? 0.0f : sums[i * %d + c + e] / total;\n}\n", a->own_columns);
  kernel_code(k, "int at = ((batch * heads + head) * queries + query) * %d + column;\n", size);
  emit_tail(k, width);
  kernel_code(k, "}\n}\n}\n");
}

static void begin_group(kernel *k, const attention *a) {
  dim_table *dims = k->graph->dims;
  dim query_tiles = dim_ceil_div(dims, a->query.shape[2], a->queries);
  k->threads = THREADS;
  k->groups = dim_mul(dims, kernel_span(k, &a->query, 0, 2), query_tiles);
  kernel_shared(k, "float", "query_tile", a->queries * (a->key_width + PADDING));
  kernel_shared(k, "float", "key_tile", a->keys * (a->key_width + PADDING));
  kernel_shared(k, "float", "value_tile", a->keys * a->value_width);
  kernel_shared(k, "float", "weight_tile", a->queries * (a->keys + PADDING));
  kernel_shared(k, "float", "partials", a->queries * ACROSS);
  kernel_size(k, "heads", a->query.shape[1]);
  kernel_size(k, "key_heads", a->key.shape[1]);
  kernel_size(k, "queries", a->query.shape[2]);
  kernel_size(k, "keys", a->key.shape[2]);
  kernel_size(k, "query_tiles", query_tiles);
  kernel_code(k,
              "int first_query = GROUP %% query_tiles * %d, head = GROUP / query_tiles %% heads;\n"
              "int batch = GROUP / query_tiles / heads, key_head = head / (heads / key_heads);\n"
              "int tx = THREAD %% %d, ty = THREAD / %d;\n"
              "float tops[%d], totals[%d], sums[%d];\n",
              a->queries, ACROSS, ACROSS, a->own_queries, a->own_queries,
              a->own_queries * a->own_columns);
  open_loop(k, "i", a->own_queries, 1);
  kernel_code(k, "tops[i] = -FLOAT_INFINITY;\ntotals[i] = 0.0f;\n");
  if (kernel_operand(k, ATTENTION_SINK)) {
    /* It is a first key with a value of 0, which one thread of each row counts. */
    view sink = kernel_view(k, kernel_operand(k, ATTENTION_SINK));
    kernel_code(k, "tops[i] = %s;\nif (tx == 0 && tops[i] != -FLOAT_INFINITY) totals[i] = 1.0f;\n",
                kernel_load(k, &sink, kernel_offset(k, &sink, 0, 1, "head")));
  }
  open_loop(k, "c", a->own_columns, 1);
  kernel_code(k, "sums[i * %d + c] = 0.0f;\n}\n}\n", a->own_columns);
}

static view batched_operand(kernel *k, int index) {
  view w = kernel_view(k, kernel_operand(k, index));
  k->declined |= w.base->type != WEFT_FLOAT32;
  dim shape[4] = {kernel_output(k)->shape[0], w.shape[1], w.shape[2], w.shape[3]};
  return kernel_broadcast(k, w, 4, shape);
}

void emit_attention(kernel *k, int part) {
  (void)part;
  const attention_options *options = k->node->options;
  dim_table *dims = k->graph->dims;
  attention a = {batched_operand(k, ATTENTION_QUERY), batched_operand(k, ATTENTION_KEY),
                 batched_operand(k, ATTENTION_VALUE)};
  k->declined |= !choose_tiles(k, &a);
  if (k->declined) return;
  begin_group(k, &a);
  int pitch = a.key_width + PADDING;
  copy_rows(k, "query_tile", pitch, a.queries, a.key_width, &a.query, "head", "first_query");
  kernel_code(k, "int seen = keys;\n");
  if (options->causal) {
    dim reach = dim_min(dims, options->causal_offset, a.key.shape[2]);
    kernel_size(k, "reach", dim_max(dims, reach, dim_sub(dims, 0, a.query.shape[2])));
    kernel_code(k, "seen = min(keys, first_query + %d + reach);\n", a.queries);
  }
  int copies = a.keys * (a.key_width + a.value_width) / THREADS;
  kernel_count_turns(k, a.key.shape[2], a.keys, copies + a.key_width / 4 + a.keys * 2);
  /* At least one turn, so that the copy of the queries is always waited for. */
  kernel_code(k, "for (int first_key = 0; first_key < max(seen, 1); first_key += %d) {\n", a.keys);
  copy_rows(k, "key_tile", pitch, a.keys, a.key_width, &a.key, "key_head", "first_key");
  copy_rows(k, "value_tile", a.value_width, a.keys, a.value_width, &a.value, "key_head",
            "first_key");
  kernel_code(k, "COPY_COMMIT;\nCOPY_WAIT(0);\nBARRIER;\n");
  multiply_keys(k, &a);
  mask_scores(k, &a);
  kernel_code(k, "BARRIER;\n");
  exponentiate(k, &a);
  kernel_code(k, "BARRIER;\n");
  multiply_values(k, &a);
  kernel_code(k, "BARRIER;\n}\n");
  finish_rows(k, &a);
}
