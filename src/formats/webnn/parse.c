/* The text form's grammar, by recursive descent. After a failure the parser is at the end of the
 * text, so that every loop ends. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/decimal.h"
#include "formats/webnn/syntax.h"

typedef struct {
  const char *file, *at, *end; /* `at` is always at a token */
  arena *memory;
  weft_status status;
  int depth;
} parser;

static bool is_digit(char c) {
  return c >= '0' && c <= '9';
}

/* Upstream has only ASCII here, but people type other names. */
static bool is_name_character(char c) {
  return is_digit(c) || ((c | ' ') >= 'a' && (c | ' ') <= 'z') || c == '_' || c == '.' ||
         c == '/' || c & 0x80;
}

static char peek(const parser *p, size_t ahead) {
  return ahead < (size_t)(p->end - p->at) ? p->at[ahead] : '\0';
}

static size_t name_length(const parser *p) {
  if (peek(p, 0) == '.') return 0;
  size_t length = peek(p, 0) == '$';
  while (is_name_character(peek(p, length)) && !syntax_odd_space(p->at + length, p->end)) length++;
  /* Upstream's ONNX converter writes names such as 0_bias, which its own grammar forbids. */
  return is_digit(peek(p, 0)) && !memchr(p->at, '_', length) ? 0 : length;
}

static bool more(const parser *p) {
  return p->at < p->end && !p->memory->exhausted;
}

/* Ends the parse with the error that is set, which is about the text at `place`. */
static void fail_at(parser *p, const char *place) {
  error_prefix_place(p->file, place);
  p->status = WEFT_DATA_ERROR;
  p->at = p->end;
}

static bool refuse_odd_space(parser *p, const char *place) {
  const unsigned space = syntax_odd_space(place, p->end);
  if (!space) return false;
  error_format("expected a plain space or none, found %s space (U+%04X)",
               space == NO_BREAK_SPACE ? "a no-break" : "a Unicode", space);
  fail_at(p, place);
  return true;
}

/* Fails at the current token, or at a space that splits it from the rest of its word. Gives NULL.
 */
static void *expected(parser *p, const char *what) {
  if (p->status != WEFT_OK || refuse_odd_space(p, p->at + name_length(p))) return NULL;
  int length = peek(p, 0) == '-';
  while (length < 40 && is_name_character(peek(p, (size_t)length))) length++;
  if (p->at == p->end) {
    error_format("expected %s, found the end of the file", what);
  } else if ((unsigned char)*p->at < ' ') {
    error_format("expected %s, found the byte 0x%02x", what, *p->at);
  } else {
    error_format("expected %s, found '%.*s'", what, length ? length : 1, p->at);
  }
  fail_at(p, p->at);
  return NULL;
}

static void advance(parser *p, size_t length) {
  p->at = syntax_skip_space(p->at + length, p->end);
  if (p->status == WEFT_OK) refuse_odd_space(p, p->at);
}

static bool accept(parser *p, char c) {
  bool found = peek(p, 0) == c;
  if (found) advance(p, 1);
  return found;
}

static void expect(parser *p, char c) {
  if (!accept(p, c)) expected(p, (char[]){'\'', c, '\'', '\0'});
}

static bool accept_word(parser *p, const char *word) {
  size_t length = name_length(p);
  bool found = length == strlen(word) && !memcmp(p->at, word, length);
  if (found) advance(p, length);
  return found;
}

/* Whether the list that `close` ends has another member. Takes the comma or the `close`. */
static bool next_member(parser *p, char close, bool first) {
  if (accept(p, close) || p->memory->exhausted) return false;
  if (!first && !accept(p, ',')) {
    expected(p, close == ']' ? "',' or ']'" : close == ')' ? "',' or ')'" : "',' or '}'");
  }
  return p->status == WEFT_OK;
}

static item *placed(item *it, const char *place) {
  if (it) it->place = place;
  return it;
}

static item *new_item(parser *p, item_kind kind) {
  return placed(item_new(p->memory, kind), p->at);
}

static item *parse_name(parser *p, const char *what) {
  const char *start = p->at;
  size_t length = name_length(p);
  if (length == 0) return expected(p, what);
  advance(p, length);
  return placed(item_string(p->memory, arena_string(p->memory, start, length)), start);
}

static bool is_escape(const parser *p, size_t at) {
  return peek(p, at) == '\\' && (peek(p, at + 1) == '"' || peek(p, at + 1) == '\\');
}

static item *parse_string(parser *p) {
  const char *start = p->at;
  if (peek(p, 0) != '"') return expected(p, "a string in double quotes");
  size_t close = 1;
  while (peek(p, close) && peek(p, close) != '"') close += 1 + is_escape(p, close);
  if (!peek(p, close)) return expected(p, "a string that has a closing quote");
  char *string = ARENA_NEW(p->memory, char, close), *out = string;
  for (size_t at = 1; string && at < close; at++) {
    at += is_escape(p, at);
    *out++ = start[at];
  }
  advance(p, close + 1);
  return placed(item_string(p->memory, string), start);
}

static size_t skip_digits(const parser *p, size_t at) {
  while (is_digit(peek(p, at))) at++;
  return at;
}

bool syntax_parse_integer(const char *digits, number *out_number) {
  bool negative = *digits == '-';
  if (!is_digit(digits[negative])) return false;
  char *end;
  errno = 0;
  int64_t bits = negative ? strtoll(digits, &end, 10) : (int64_t)strtoull(digits, &end, 10);
  *out_number = (number){!negative && bits < 0 ? NUMBER_UNSIGNED : NUMBER_SIGNED, .integer = bits};
  return !*end && !errno;
}

static item *parse_number(parser *p) {
  const char *start = p->at;
  size_t sign = peek(p, 0) == '-', whole = skip_digits(p, sign), length = whole;
  if (whole == sign) return expected(p, "a number");
  if (peek(p, length) == '.' && is_digit(peek(p, length + 1))) length = skip_digits(p, length + 1);
  size_t exponent = length + 1 + (peek(p, length + 1) == '+' || peek(p, length + 1) == '-');
  if ((peek(p, length) | ' ') == 'e' && is_digit(peek(p, exponent)))
    length = skip_digits(p, exponent);
  const char *digits = arena_string(p->memory, start, length);
  advance(p, length);
  if (!digits) return NULL;
  number x;
  if (!syntax_parse_integer(digits, &x)) x = REAL_NUMBER(decimal_parse(digits));
  return placed(item_number(p->memory, x), start);
}

static int64_t parse_unsigned(parser *p, int64_t most, const char *what) {
  size_t length = skip_digits(p, 0);
  int64_t x = 0;
  for (size_t i = 0; i < length && x <= most; i++) x = 10 * x + (p->at[i] - '0');
  if (length == 0 || x > most) {
    expected(p, what);
  } else {
    advance(p, length);
  }
  return x;
}

static item *parse_value(parser *p);

static item *parse_members(parser *p, item_kind kind) {
  if (p->depth == ITEM_MAX_DEPTH) return expected(p, "a value that is nested less deeply");
  item *list = new_item(p, kind);
  advance(p, 1);
  p->depth++;
  for (bool first = true; next_member(p, kind == ITEM_ARRAY ? ']' : '}', first); first = false) {
    if (kind == ITEM_ARRAY) {
      item_append(list, parse_value(p));
      continue;
    }
    const item *key = peek(p, 0) == '"' ? parse_string(p) : parse_name(p, "a key");
    expect(p, ':');
    item_set(list, key ? key->string : NULL, parse_value(p));
  }
  p->depth--;
  return list;
}

static item *parse_value(parser *p) {
  const char *start = p->at;
  char c = peek(p, 0);
  if (c == '[' || c == '{') return parse_members(p, c == '[' ? ITEM_ARRAY : ITEM_OBJECT);
  if (c == '"') return parse_string(p);
  if (c == '-' || is_digit(c)) return parse_number(p);
  if (accept_word(p, "null")) return placed(item_new(p->memory, ITEM_NULL), start);
  if (accept_word(p, "true") || accept_word(p, "false")) {
    return placed(item_bool(p->memory, c == 't'), start);
  }
  return parse_name(p, "a value");
}

/* ---- Declarations ---- */

static item *parse_size(parser *p, const char *what) {
  const char *start = p->at;
  return placed(item_int(p->memory, parse_unsigned(p, UINT32_MAX, what)), start);
}

static item *parse_dimension(parser *p) {
  const char *start = p->at;
  if (!accept_word(p, "dyn")) return parse_size(p, "a size below 2^32 or dyn(\"name\", maximum)");
  item *dimension = placed(item_new(p->memory, ITEM_OBJECT), start);
  expect(p, '(');
  item_set(dimension, "name", parse_string(p));
  expect(p, ',');
  item_set(dimension, "maxSize", parse_size(p, "a maximum below 2^32"));
  expect(p, ')');
  return dimension;
}

static item *parse_declaration(parser *p, item *block) {
  item *declaration = new_item(p, ITEM_OBJECT);
  const item *name = parse_name(p, "a name or '}'");
  expect(p, ':');
  int type = 0;
  while (type <= WEFT_UINT4 && !accept_word(p, webnn_type_spellings[type])) type++;
  if (type > WEFT_UINT4)
    return expected(p, "a type (f32, f16, i64, u64, i32, u32, i8, u8, i4 or u4)");
  item_set(declaration, "dataType", item_string(p->memory, type_name(type)));
  item *shape = item_set(declaration, "shape", new_item(p, ITEM_ARRAY));
  expect(p, '[');
  for (bool first = true; next_member(p, ']', first); first = false) {
    item_append(shape, parse_dimension(p));
  }
  return item_set(block, name ? name->string : NULL, declaration);
}

static item *parse_bytes(parser *p) {
  text bytes = {0};
  expect(p, '[');
  for (bool first = true; next_member(p, ']', first); first = false) {
    text_append(&bytes, &(char){(char)parse_unsigned(p, UINT8_MAX, "a byte, from 0 to 255")}, 1);
  }
  p->memory->exhausted |= bytes.exhausted;
  item *packed = item_bytes(p->memory, arena_string(p->memory, text_string(&bytes), bytes.length),
                            bytes.length);
  text_free(&bytes);
  return packed;
}

static item *parse_annotation(parser *p) {
  static const struct {
    const char *word, *kind, *key;
    item *(*parse)(parser *p);
  } annotations[] = {{"weights", "weights", "ref", parse_string},
                     {"scalar", "scalar", "value", parse_number},
                     {"bytes", "inlineBytes", "bytes", parse_bytes}};
  item *init = new_item(p, ITEM_OBJECT);
  for (int i = 0; i < COUNT_OF(annotations); i++) {
    if (!accept_word(p, annotations[i].word)) continue;
    item_set(init, "kind", item_string(p->memory, annotations[i].kind));
    expect(p, '(');
    item_set(init, annotations[i].key, annotations[i].parse(p));
    expect(p, ')');
    return init;
  }
  return expected(p, "weights, scalar or bytes");
}

static void parse_input(parser *p, item *block) {
  parse_declaration(p, block);
  expect(p, ';');
}

static void parse_constant(parser *p, item *block) {
  item *declaration = parse_declaration(p, block);
  while (accept(p, '@')) item_set(declaration, "init", parse_annotation(p));
  expect(p, ';');
}

/* ---- Nodes and outputs ---- */

static void parse_operand(parser *p, item *inputs) {
  item *name = peek(p, 0) == '"' ? parse_string(p)
                                 : parse_name(p, "an operand's name, or an option as key=value");
  item_append(inputs, name);
}

static void parse_argument(parser *p, item *inputs, item *options) {
  size_t length = name_length(p);
  const char *after = syntax_skip_space(p->at + length, p->end);
  if (length > 0 && after < p->end && *after == '=') {
    const item *key = parse_name(p, "a key");
    expect(p, '=');
    item_set(options, key ? key->string : NULL, parse_value(p));
  } else if (accept(p, '[')) {
    for (bool first = true; next_member(p, ']', first); first = false) parse_operand(p, inputs);
  } else {
    parse_operand(p, inputs);
  }
}

static void parse_statement(parser *p, item *nodes) {
  item *statement = item_append(nodes, new_item(p, ITEM_OBJECT));
  item *outputs = item_set(statement, "outputs", new_item(p, ITEM_ARRAY));
  item *inputs = item_set(statement, "inputs", new_item(p, ITEM_ARRAY));
  item *options = item_set(statement, "options", new_item(p, ITEM_OBJECT));
  bool listed = accept(p, '[');
  item_append(outputs, parse_name(p, listed ? "a name" : "a name, '[' or '}'"));
  while (listed && next_member(p, ']', false)) item_append(outputs, parse_name(p, "a name"));
  expect(p, '=');
  item *name = parse_name(p, "an operator or an operand's name");
  if (accept(p, '(')) {
    item_set(statement, "op", name);
    for (bool first = true; next_member(p, ')', first); first = false) {
      parse_argument(p, inputs, options);
    }
  } else {
    item_set(statement, "op", item_string(p->memory, ""));
    item_append(inputs, name);
  }
  expect(p, ';');
}

static void parse_output(parser *p, item *outputs) {
  do {
    item *name = parse_name(p, "an output's name");
    item_set(outputs, name ? name->string : NULL, name);
  } while (accept(p, ','));
  accept(p, ';');
}

static void parse_header(parser *p, item *document) {
  if (!accept_word(p, TEXT_FORM_KEYWORD)) expected(p, TEXT_FORM_KEYWORD);
  item_set(document, "format", item_string(p->memory, GRAPH_JSON_FORMAT));
  item_set(document, "name", parse_string(p));
  if (!accept(p, 'v')) expected(p, "a version, such as v2");
  item_set(document, "version", parse_size(p, "a version number"));
  if (accept(p, '@') && !accept_word(p, "quantized")) expected(p, "quantized");
  expect(p, '{');
}

static void parse_blocks(parser *p, item *document) {
  static const struct {
    const char *word;
    item_kind kind;
    void (*parse)(parser *p, item *block);
  } kinds[] = {{"inputs", ITEM_OBJECT, parse_input},
               {"consts", ITEM_OBJECT, parse_constant},
               {"nodes", ITEM_ARRAY, parse_statement},
               {"outputs", ITEM_OBJECT, parse_output}};
  item *blocks[COUNT_OF(kinds)];
  for (int i = 0; i < COUNT_OF(kinds); i++) {
    blocks[i] = item_set(document, kinds[i].word, item_new(p->memory, kinds[i].kind));
  }
  while (more(p)) {
    if (accept(p, '}')) continue;
    int i = 0;
    while (i < COUNT_OF(kinds) && !accept_word(p, kinds[i].word)) i++;
    if (i == COUNT_OF(kinds)) {
      expected(p, "inputs, consts, nodes, outputs or '}'");
      return;
    }
    expect(p, '{');
    while (more(p) && peek(p, 0) != '}') kinds[i].parse(p, blocks[i]);
    expect(p, '}');
  }
}

weft_status syntax_parse(const char *file, const char *end, arena *memory, item **out_document) {
  parser p = {file, skip_byte_order_mark(file, end), end, memory};
  advance(&p, 0);
  *out_document = item_new(memory, ITEM_OBJECT);
  parse_header(&p, *out_document);
  parse_blocks(&p, *out_document);
  if (memory->exhausted) return error_set(WEFT_OUT_OF_MEMORY_ERROR, "out of memory");
  return p.status;
}
