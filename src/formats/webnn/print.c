/* A document that weftnn made, in the text form. */
#include <string.h>

#include "formats/webnn/syntax.h"

static void print_value(const item *it, text *out) {
  item_print(it, SYNTAX_WEBNN, 0, out);
}

static void print_declaration(const item *declaration, text *out) {
  int type = 0;
  while (strcmp(type_name(type), item_get_string(declaration, "dataType")) != 0) type++;
  text_format(out, "%s: %s[", declaration->key, webnn_type_spellings[type]);
  EACH_ITEM(size, item_get(declaration, "shape")) {
    if (size->kind == ITEM_OBJECT) {
      text_format(out, "dyn(");
      print_value(item_get(size, "name"), out);
      text_format(out, ", ");
      print_value(item_get(size, "maxSize"), out);
      text_format(out, ")");
    } else {
      print_value(size, out);
    }
    if (size->next) text_format(out, ", ");
  }
  text_format(out, "]");
  const item *init = item_get(declaration, "init");
  if (!init) return;
  const char *kind = item_get_string(init, "kind");
  text_format(out, " @%s(", strcmp(kind, "inlineBytes") == 0 ? "bytes" : kind);
  print_value(init->last, out);
  text_format(out, ")");
}

static void print_names(const item *names, text *out) {
  EACH_ITEM(name, names) text_format(out, name->next ? "%s, " : "%s", name->string);
}

static void print_statement(const item *statement, text *out) {
  const item *outputs = item_get(statement, "outputs"), *inputs = item_get(statement, "inputs");
  if (outputs) {
    text_format(out, "[");
    print_names(outputs, out);
    text_format(out, "]");
  } else {
    text_format(out, "%s", item_get_string(statement, "id"));
  }
  text_format(out, " = %s(", item_get_string(statement, "op"));
  print_names(inputs, out);
  const char *separator = inputs->first ? ", " : "";
  EACH_ITEM(option, item_get(statement, "options")) {
    text_format(out, "%s%s=", separator, option->key);
    print_value(option, out);
    separator = ", ";
  }
  text_format(out, ")");
}

static void print_output(const item *output, text *out) {
  text_format(out, "%s", output->key);
}

static void print_block(const item *document, const char *name,
                        void (*print_member)(const item *member, text *out), text *out) {
  const item *block = item_get(document, name);
  if (!item_first(block)) return;
  text_format(out, "  %s {\n", name);
  EACH_ITEM(member, block) {
    text_format(out, "    ");
    print_member(member, out);
    text_format(out, ";\n");
  }
  text_format(out, "  }\n");
}

void syntax_print(const item *document, text *out) {
  text_format(out, TEXT_FORM_KEYWORD " ");
  print_value(item_get(document, "name"), out);
  text_format(out, " v2%s {\n", item_get(document, "quantized") ? " @quantized" : "");
  print_block(document, "inputs", print_declaration, out);
  print_block(document, "consts", print_declaration, out);
  print_block(document, "nodes", print_statement, out);
  print_block(document, "outputs", print_output, out);
  text_format(out, "}");
}
