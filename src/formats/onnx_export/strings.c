/* The operators on strings. Those that split, match or change case keep too little of their ONNX
 * nodes to be written again. */
#include "formats/onnx_export/writer.h"

static bool refuse(graph *g, const node *n, value **out_values) {
  (void)out_values;
  if (graph_failed(g)) return false;
  error_format("this operator on strings cannot be converted");
  error_prefix_node(n->op, n->label);
  return graph_try(g, WEFT_NOT_SUPPORTED_ERROR);
}

const export_def string_exports[] = {
    {OP_STRING_CONCAT, "StringConcat"},
    {OP_STRING_EQUAL, "Equal"},
    {OP_FORMAT_NUMBER, "Cast", 0, write_cast},
    {OP_PARSE_NUMBER, "Cast", 0, write_cast},
    {OP_MURMUR_HASH, .translate = refuse},
    {OP_CHANGE_CASE, .translate = refuse},
    {OP_REGEX_MATCH, .translate = refuse},
    {OP_SPLIT_STRINGS, .translate = refuse},
    {OP_COUNT},
};
