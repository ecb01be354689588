/* What a document holds, told without its weights. */
#include <string.h>

#include "formats/webnn/reader.h"
#include "formats/webnn/syntax.h"
#include "formats/webnn/webnn.h"

static bool is_known_operator(const char *name) {
  return op_find(name) || is_foreign_operator(name);
}

typedef struct {
  map places; /* in `operators`, by name */
  VECTOR(weft_operator_count) operators;
} operator_tally;

static weft_status count_operators(const item *statements, arena *memory, operator_tally *tally) {
  EACH_ITEM(statement, statements) {
    const char *name = item_get_string(statement, "op");
    if (!name || !*name) continue;
    int *place = map_get(&tally->places, name, strlen(name));
    if (!place) {
      place = arena_copy(memory, &tally->operators.count, 1, sizeof *place);
      TRY_ALLOC(
          place && map_put(&tally->places, name, strlen(name), place) &&
          VECTOR_PUSH(&tally->operators, (weft_operator_count){name, 0, is_known_operator(name)}));
    }
    tally->operators.items[*place].count++;
    EACH_ITEM(option, item_get(statement_notes(statement), "options")) {
      TRY(count_operators(item_get(option, "nodes"), memory, tally));
    }
  }
  return WEFT_OK;
}

static uint64_t count_parameters(const item *constants) {
  uint64_t total = 0;
  EACH_ITEM(constant, constants) {
    uint64_t count = 1;
    EACH_ITEM(size, item_get(constant, "shape")) {
      int64_t x = 0;
      count *= item_to_int(size, &x) ? (uint64_t)x : 0;
    }
    total += count;
  }
  return total;
}

static const weft_declared_value *declare_ports(graph *g, const port *ports, int count,
                                                arena *memory) {
  weft_declared_value *values = ARENA_NEW(memory, weft_declared_value, count);
  for (int i = 0; values && i < count; i++) {
    const value *v = ports[i].value;
    values[i] =
        (weft_declared_value){arena_format(memory, "%s", ports[i].name), type_name(v->type),
                              arena_format(memory, "%s", graph_shape_text(g, v->rank, v->shape))};
  }
  return values;
}

static const weft_declared_value *declare_unknown(const item *outputs, arena *memory,
                                                  size_t *out_count) {
  weft_declared_value *values =
      ARENA_NEW(memory, weft_declared_value, outputs ? outputs->count : 0);
  *out_count = 0;
  EACH_ITEM(output, outputs) {
    if (values && output->key) values[(*out_count)++] = (weft_declared_value){output->key, "?", ""};
  }
  return values;
}

/* The outputs' types are not in the file, so the graph is built to infer them. A graph that has an
 * operator that weftnn lacks is still described. */
static weft_status summarize_ports(const model_source *source, const item *document, arena *memory,
                                   weft_summary *out) {
  graph *g;
  TRY(graph_create(&g));
  weft_status status = reader_read(g, source, document, memory, true);
  out->input_count = (size_t)g->inputs.count;
  out->inputs = declare_ports(g, g->inputs.items, g->inputs.count, memory);
  out->output_count = (size_t)g->outputs.count;
  out->outputs = status == WEFT_OK
                     ? declare_ports(g, g->outputs.items, g->outputs.count, memory)
                     : declare_unknown(item_get(document, "outputs"), memory, &out->output_count);
  graph_destroy(g);
  return status == WEFT_OUT_OF_MEMORY_ERROR ? status : WEFT_OK;
}

weft_status webnn_summarize(const model_source *source, arena *memory, weft_summary *out_summary) {
  item *document;
  TRY(document_parse(source, memory, &document));
  *out_summary =
      (weft_summary){.format = document_is_json(source) ? "WebNN GraphJson" : "WebNN text",
                     .parameters = count_parameters(item_get(document, "consts"))};
  TRY(summarize_ports(source, document, memory, out_summary));
  operator_tally tally = {0};
  weft_status status = count_operators(item_get(document, "nodes"), memory, &tally);
  out_summary->operator_count = (size_t)tally.operators.count;
  out_summary->operators = arena_copy(memory, tally.operators.items, out_summary->operator_count,
                                      sizeof(weft_operator_count));
  map_free(&tally.places);
  VECTOR_FREE(&tally.operators);
  return memory->exhausted ? WEFT_OUT_OF_MEMORY_ERROR : status;
}
