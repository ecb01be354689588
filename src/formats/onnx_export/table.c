/* Finding an operator's row of the export table, and translating by it. */
#include "formats/onnx_export/export.h"
#include "formats/onnx_export/writer.h"

const export_def *export_find(op_id op) {
  static const export_def *const families[] = {
      elementwise_exports, movement_exports,   indexing_exports,     normalization_exports,
      product_exports,     reduction_exports,  quantization_exports, window_exports,
      recurrent_exports,   resampling_exports, control_exports,      selection_exports,
      sampling_exports,    numerical_exports,  classical_exports,    string_exports,
      decoder_exports,
  };
  for (int i = 0; i < COUNT_OF(families); i++) {
    for (const export_def *row = families[i]; row->op != OP_COUNT; row++) {
      if (row->op == op) return row;
    }
  }
  return NULL;
}

const char *onnx_operator_name(op_id op) {
  const export_def *row = export_find(op);
  return row ? row->name : NULL;
}

bool onnx_translate(graph *g, const node *n, value **out_values) {
  const export_def *row = export_find(n->op);
  if (!row) return translate_composite(g, n, out_values);
  if (row->types && rebuild_wider(g, n, 0, row->types, out_values)) return true;
  return row->translate && row->translate(g, n, out_values);
}

bool refuse_export(graph *g, const node *n, const char *problem) {
  if (graph_failed(g)) return false;
  error_format("%s, which ONNX cannot express", problem);
  error_prefix_node(n->op, n->label);
  return graph_try(g, WEFT_NOT_SUPPORTED_ERROR);
}
