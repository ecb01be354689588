#include "formats/item.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "base/decimal.h"
#include "formats/names.h"

static item *keep(arena *memory, item made) {
  return arena_copy(memory, &made, 1, sizeof made);
}

item *item_new(arena *memory, item_kind kind) {
  return keep(memory, (item){kind});
}

item *item_bool(arena *memory, bool flag) {
  return keep(memory, (item){ITEM_BOOL, .flag = flag});
}

item *item_number(arena *memory, number x) {
  return keep(memory, (item){ITEM_NUMBER, .number = x});
}

item *item_int(arena *memory, int64_t x) {
  return item_number(memory, SIGNED_NUMBER(x));
}

item *item_string(arena *memory, const char *string) {
  return string ? keep(memory, (item){ITEM_STRING, .string = string}) : NULL;
}

item *item_bytes(arena *memory, const void *data, size_t size) {
  return data ? keep(memory, (item){ITEM_BYTES, .bytes = {data, size}}) : NULL;
}

item *item_ints(arena *memory, int_list list) {
  item *array = item_new(memory, ITEM_ARRAY);
  for (int i = 0; i < list.count; i++) item_append(array, item_int(memory, list.items[i]));
  return array;
}

item *item_append(item *array, item *member) {
  if (!array || !member) return NULL;
  *(array->last ? &array->last->next : &array->first) = member;
  array->last = member;
  array->count++;
  return member;
}

item *item_set(item *object, const char *key, item *member) {
  if (!key || !member) return NULL;
  member->key = key;
  return item_append(object, member);
}

void item_set_unless_empty(item *object, const char *key, item *member) {
  if (item_first(member)) item_set(object, key, member);
}

const item *item_get(const item *object, const char *key) {
  const item *found = NULL;
  EACH_ITEM(member, object) {
    if (member->key && !strcmp(member->key, key)) found = member;
  }
  return item_is(found, ITEM_NULL) ? NULL : found;
}

const char *item_get_string(const item *object, const char *key) {
  const item *member = item_get(object, key);
  return item_is(member, ITEM_STRING) ? member->string : NULL;
}

bool item_to_int(const item *it, int64_t *out_x) {
  if (!item_is(it, ITEM_NUMBER)) return false;
  number x = it->number;
  if (x.kind == NUMBER_REAL && !(fabs(x.real) < 0x1p63 && x.real == trunc(x.real))) return false;
  *out_x = x.kind == NUMBER_REAL ? (int64_t)x.real : x.integer;
  return x.kind != NUMBER_UNSIGNED || x.integer >= 0;
}

const char *item_kind_text(const item *it) {
  static const char *const kinds[] = {"null",     "a boolean", "a number", "a string",
                                      "an array", "an array",  "an object"};
  return it ? kinds[it->kind] : "nothing";
}

void item_print_string(const char *string, item_syntax syntax, text *out) {
  text_append(out, "\"", 1);
  for (const char *c = string; *c; c++) {
    if (syntax == SYNTAX_JSON && ((unsigned char)*c < ' ' || *c == '<')) {
      text_format(out, "\\u%04x", *c);
      continue;
    }
    if (*c == '"' || *c == '\\') text_append(out, "\\", 1);
    text_append(out, c, 1);
  }
  text_append(out, "\"", 1);
}

static void print_number(number x, text *out) {
  if (x.kind == NUMBER_REAL) {
    decimal_format(x.real, out);
  } else {
    text_format(out, x.kind == NUMBER_UNSIGNED ? "%" PRIu64 : "%" PRId64, x.integer);
  }
}

typedef struct {
  item_syntax syntax;
  int open_levels;
  text *out;
} printer;

static void print(const printer *p, const item *it, int level);

static void print_members(const printer *p, const item *it, int level) {
  bool open = level < p->open_levels && it->first;
  EACH_ITEM(member, it) {
    if (member != it->first) text_format(p->out, open ? "," : ", ");
    if (open) text_format(p->out, "\n%*s", 2 * (level + 1), "");
    if (it->kind == ITEM_OBJECT) {
      if (p->syntax == SYNTAX_WEBNN && identifier_is_valid(member->key)) {
        text_format(p->out, "%s", member->key);
      } else {
        item_print_string(member->key, p->syntax, p->out);
      }
      text_format(p->out, ": ");
    }
    print(p, member, level + 1);
  }
  if (open) text_format(p->out, "\n%*s", 2 * level, "");
}

static void print(const printer *p, const item *it, int level) {
  text *out = p->out;
  if (!it || it->kind == ITEM_NULL) {
    text_format(out, "null");
  } else if (it->kind == ITEM_BOOL) {
    text_format(out, it->flag ? "true" : "false");
  } else if (it->kind == ITEM_NUMBER) {
    print_number(it->number, out);
  } else if (it->kind == ITEM_STRING) {
    item_print_string(it->string, p->syntax, out);
  } else {
    text_format(out, it->kind == ITEM_OBJECT ? "{" : "[");
    for (size_t i = 0; it->kind == ITEM_BYTES && i < it->bytes.size; i++) {
      text_format(out, i ? ", %d" : "%d", it->bytes.data[i]);
    }
    print_members(p, it, level);
    text_format(out, it->kind == ITEM_OBJECT ? "}" : "]");
  }
}

void item_print(const item *it, item_syntax syntax, int open_levels, text *out) {
  print(&(printer){syntax, open_levels, out}, it, 0);
}

const char *skip_byte_order_mark(const char *start, const char *end) {
  return end - start >= 3 && !memcmp(start, "\xEF\xBB\xBF", 3) ? start + 3 : start;
}

void error_prefix_place(const char *file, const char *place) {
  size_t line = 1, column = 1;
  for (const char *c = skip_byte_order_mark(file, place); c < place; c++) {
    line += *c == '\n';
    column = *c == '\n' ? 1 : column + ((*c & 0xC0) != 0x80);
  }
  error_prefix("line %zu, column %zu", line, column);
}
