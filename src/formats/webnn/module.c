/* A JavaScript module that makes a document's calls on an MLGraphBuilder. An operand's variable is
 * its identifier after "$", so none is a reserved word. */
#include <inttypes.h>
#include <string.h>

#include "formats/paths.h"
#include "formats/translation/webnn.h"
#include "formats/webnn/describe.h"
#include "formats/webnn/syntax.h"
#include "formats/webnn/webnn.h"
#include "formats/webnn/write.h"

enum { WEIGHT_ALIGNMENT = 16 };

static const char OPENING[] =
    "/**\n"
    " * Adds the graph to an MLGraphBuilder, and gives its outputs by name.\n"
    " * `weights` holds the bytes of the file at `weightsUrl`; `dims` gives each dynamic "
    "dimension\n"
    " * a size, by name.\n"
    " */\n"
    "export function define(builder, { weights = new ArrayBuffer(0), dims = {} } = {}) {\n"
    "  const bytes = ArrayBuffer.isView(weights)\n"
    "    ? new Uint8Array(weights.buffer, weights.byteOffset, weights.byteLength)\n"
    "    : new Uint8Array(weights);\n"
    "  if (bytes.length !== weightsLength) {\n"
    "    throw new TypeError(`the weights have ${bytes.length} bytes, expected "
    "${weightsLength}`);\n"
    "  }\n"
    "  const constant = (dataType, shape, data) => builder.constant({ dataType, shape }, data);\n"
    "  const sizes = new Map(Object.entries(dims));\n"
    "  const size = (name) => {\n"
    "    if (!sizes.has(name)) throw new TypeError(`dims has no size for '${name}'`);\n"
    "    return sizes.get(name);\n"
    "  };\n\n";

static const char CLOSING[] =
    "  };\n"
    "}\n\n"
    "/** Builds the MLGraph. Unless they are given, the weights are fetched from `weightsUrl`. */\n"
    "export async function build(builder, { weights, dims } = {}) {\n"
    "  if (weights === undefined && weightsUrl !== null) {\n"
    "    const response = await fetch(weightsUrl).catch((cause) => {\n"
    "      const advice = weightsUrl.protocol === \"file:\"\n"
    "        ? \"; pass its bytes as `weights`, in Node.js with \" +\n"
    "          \"build(builder, { weights: await readFile(weightsUrl) })\"\n"
    "        : \"\";\n"
    "      throw new Error(`cannot fetch ${weightsUrl}${advice}`, { cause });\n"
    "    });\n"
    "    if (!response.ok) throw new Error(`cannot fetch ${weightsUrl}: ${response.status}`);\n"
    "    weights = await response.arrayBuffer();\n"
    "  }\n"
    "  return builder.build(define(builder, { weights, dims }));\n"
    "}\n";

static void print_string(const char *string, text *out) {
  item_print_string(string, SYNTAX_JSON, out);
}

/* A number, or a size by its name or as the document's object. */
static void print_size(const item *size, text *out) {
  if (size->kind == ITEM_NUMBER) {
    item_print(size, SYNTAX_JSON, 0, out);
    return;
  }
  text_format(out, "size(");
  print_string(size->kind == ITEM_STRING ? size->string : item_get_string(size, "name"), out);
  text_format(out, ")");
}

static void print_value(const item *it, text *out) {
  if (it->kind == ITEM_ARRAY) {
    text_format(out, "[");
    EACH_ITEM(member, it) {
      print_value(member, out);
      if (member->next) text_format(out, ", ");
    }
    text_format(out, "]");
  } else if (it->kind == ITEM_OBJECT) {
    print_size(it, out);
  } else {
    item_print(it, SYNTAX_JSON, 0, out);
  }
}

static void print_terms(const item *terms, text *out) {
  EACH_ITEM(term, terms) {
    EACH_ITEM(factor, term) {
      print_size(factor, out);
      text_format(out, factor->next ? " * " : term->next ? " + " : "");
    }
  }
}

static void print_operation(const item *operands, text *out) {
  static const struct {
    const char *name, *function;
  } functions[] = {{"add", "a + b"},
                   {"mul", "a * b"},
                   {"floorDiv", "Math.floor(a / b)"},
                   {"mod", "a - b * Math.floor(a / b)"},
                   {"min", "Math.min(a, b)"},
                   {"max", "Math.max(a, b)"},
                   {"broadcast", "(a === 1 ? b : a)"},
                   {"less", "Number(a < b)"},
                   {"equal", "Number(a === b)"},
                   {"select", "(a ? b : c)"},
                   {"scale",
                    "Math.floor(Math.fround(Math.fround(a) * "
                    "new Float32Array(Uint32Array.of(b).buffer)[0]))"}};
  int i = 0;
  while (strcmp(functions[i].name, operands->key) != 0) i++;
  text_format(out, "((a, b%s) => %s)(", operands->count > 2 ? ", c" : "", functions[i].function);
  EACH_ITEM(operand, operands) {
    print_size(operand, out);
    text_format(out, operand->next ? ", " : ")");
  }
}

static void print_definitions(const item *definitions, text *out) {
  EACH_ITEM(definition, definitions) {
    text_format(out, "  sizes.set(");
    print_string(item_get_string(definition, "name"), out);
    text_format(out, ", ");
    (!strcmp(definition->last->key, "terms") ? print_terms : print_operation)(definition->last,
                                                                              out);
    text_format(out, ");\n");
  }
}

/* A 64-bit integer is a BigInt, and a string stands for a number that the document's grammar lacks.
 */
static void print_number(const node *n, const item *x, text *out) {
  bool integer = x->kind == ITEM_STRING ? x->string[0] >= '0' && x->string[0] <= '9'
                                        : x->number.kind != NUMBER_REAL;
  data_type type = n->inputs.items[0]->type;
  x->kind == ITEM_STRING ? text_format(out, "%s", x->string) : print_value(x, out);
  if (integer && (type == WEFT_INT64 || type == WEFT_UINT64)) text_format(out, "n");
}

/* Prints the options that are parameters of the method, or those that are not. */
static void print_options(const node *n, const item *statement, bool positional, text *out) {
  const item *exact_options = item_get(statement_notes(statement), "options");
  for (const option_def *def = op_get(n->op)->options; def && def->name; def++) {
    const item *given = item_get(exact_options, def->name);
    if (!given)
      given = item_get(item_get(statement, "options"), n->op == OP_CAST ? "to" : def->name);
    if (!given || positional != !!(def->flags & OPTION_POSITIONAL)) continue;
    positional ? text_format(out, ", ") : text_format(out, ", %s: ", def->name);
    def->kind == OPTION_NUMBER ? print_number(n, given, out) : print_value(given, out);
  }
}

static void print_variables(const describer *d, value_list values, text *out) {
  for (int i = 0; i < values.count; i++) {
    text_format(out, "%s$%s", i ? ", " : "", d->ids[values.items[i]->id]);
  }
}

static void print_call(const describer *d, const node *n, const item *statement, text *out) {
  const op_def *row = op_get(n->op);
  bool variadic = row->operands[0].flags & OPERAND_VARIADIC;
  print_definitions(item_get(statement_notes(statement), "dims"), out);
  text_format(out, row->flags & OP_RETURNS_LIST ? "  const [" : "  const ");
  print_variables(d, n->outputs, out);
  text_format(out, "%s = builder.%s(%s", row->flags & OP_RETURNS_LIST ? "]" : "", row->name,
              variadic ? "[" : "");
  int required = 0;
  while (required < n->inputs.count &&
         (variadic || !(row->operands[required].flags & OPERAND_OPTIONAL)))
    required++;
  print_variables(d, (value_list){required, n->inputs.items}, out);
  if (variadic) text_format(out, "]");
  print_options(n, statement, true, out);
  text_format(out, ", { label: ");
  print_string(n->label, out);
  for (int i = required; i < n->inputs.count; i++) {
    const value *v = n->inputs.items[i];
    if (v) text_format(out, ", %s: $%s", row->operands[i].name, d->ids[v->id]);
  }
  print_options(n, statement, false, out);
  text_format(out, " });\n");
}

static void print_inputs(const describer *d, const item *document, text *out) {
  const port *input = d->graph->inputs.items;
  EACH_ITEM(declaration, item_get(document, "inputs")) {
    text_format(out, "  const $%s = builder.input(", declaration->key);
    print_string(input++->name, out);
    text_format(out, ", { dataType: \"%s\", shape: ", item_get_string(declaration, "dataType"));
    print_value(item_get(declaration, "shape"), out);
    text_format(out, " });\n");
  }
}

/* Writes the larger constants to the weights file, which has `*length` bytes so far. */
static weft_status print_constants(const describer *d, model_target *target, uint64_t *length,
                                   text *out) {
  output_file *file = NULL;
  for (int i = 0; i < d->declared.count; i++) {
    const value *v = d->declared.items[i].constant;
    size_t bytes = value_bytes(v);
    text_format(out, "  const $%s = constant(\"%s\", ", d->declared.items[i].key,
                type_name(v->type));
    item_print(item_ints(d->memory, shape_of(v)), SYNTAX_JSON, 0, out);
    if (bytes <= MAX_INLINE_BYTES) {
      text_format(out, ", new Uint8Array(");
      item_print(item_bytes(d->memory, v->data, bytes), SYNTAX_JSON, 0, out);
      text_format(out, "));\n");
      continue;
    }
    if (!file) TRY(target_add_sidecar(target, ".bin", &file));
    target_align(file, length, WEIGHT_ALIGNMENT);
    text_format(out, ", bytes.subarray(%" PRIu64 ", %" PRIu64 "));\n", *length, *length + bytes);
    target_write_constant(file, v);
    *length += bytes;
  }
  return WEFT_OK;
}

static void print_heading(const model_target *target, uint64_t weights_length, text *out) {
  text_format(out, "// Written by weftnn " WEFT_VERSION ".\n\nexport const weightsUrl = ");
  if (weights_length > 0) {
    text_format(out, "new URL(encodeURIComponent(");
    print_string(path_file_name(target->files.files[1].path), out);
    text_format(out, "), import.meta.url)");
  } else {
    text_format(out, "null");
  }
  text_format(out, ";\nconst weightsLength = %" PRIu64 ";\n\n%s", weights_length, OPENING);
}

static weft_status print_module(const describer *d, const item *document, model_target *target,
                                text *heading, text *body) {
  const graph *g = d->graph;
  uint64_t weights_length = 0;
  print_inputs(d, document, body);
  TRY(print_constants(d, target, &weights_length, body));
  node *const *n = g->nodes.items;
  EACH_ITEM(statement, item_get(document, "nodes")) print_call(d, *n++, statement, body);
  text_format(body, "  return {\n");
  for (int i = 0; i < g->outputs.count; i++) {
    text_format(body, "    [");
    print_string(g->outputs.items[i].name, body);
    text_format(body, "]: $%s,\n", d->ids[g->outputs.items[i].value->id]);
  }
  text_format(body, "%s", CLOSING);
  print_heading(target, weights_length, heading);
  TRY(target_write_text(&target->files.files[0], heading));
  return target_write_text(&target->files.files[0], body);
}

weft_status webnn_write_module(model_target *target) {
  TRY(check_within_webnn(target, true, true));
  describer d;
  item *document;
  text heading = {0}, body = {0};
  weft_status status = describe_graph(target->graph, &d, &document);
  if (status == WEFT_OK) status = print_module(&d, document, target, &heading, &body);
  text_free(&heading);
  text_free(&body);
  describer_free(&d);
  return status;
}
