/* The keys of a statement's options: finding one in any spelling, and refusing those that mean
 * nothing. */
#include <string.h>

#include "base/integer.h"
#include "formats/webnn/reader.h"

static const struct {
  const char *name, *other;
} SPELLINGS[] = {{"dataType", "to"},
                 {"dataType", "type"},
                 {"diagonal", "k"},
                 {"outputShapeRounding", "roundingType"}};

/* Whether two keys differ only in case and underscores, as newShape and new_shape do. */
static bool is_same_word(const char *a, const char *b) {
  for (;; a++, b++) {
    while (*a == '_') a++;
    while (*b == '_') b++;
    if ((*a | ' ') != (*b | ' ') || !*a || !*b) return !*a && !*b;
  }
}

const item *call_key(const call *c, const char *name) {
  const item *found = item_get(c->options, name);
  EACH_ITEM(option, c->options) {
    if (!found && option->key && option->kind != ITEM_NULL && is_same_word(option->key, name))
      found = option;
  }
  return found;
}

const item *call_option(const call *c, const char *name) {
  const item *found = item_get(c->exact_options, name);
  if (!found) found = call_key(c, name);
  for (int i = 0; !found && i < COUNT_OF(SPELLINGS); i++) {
    if (!strcmp(SPELLINGS[i].name, name)) found = call_key(c, SPELLINGS[i].other);
  }
  return found;
}

/* How many letters have to be added, dropped or changed, in any case. `known` is a short name. */
static int64_t edit_distance(const char *given, const char *known) {
  enum { LONGEST_NAME = 32 };
  const int length = (int)strnlen(known, LONGEST_NAME);
  int64_t row[LONGEST_NAME + 1];
  for (int k = 0; k <= length; k++) row[k] = k;
  for (; *given; given++) {
    int64_t diagonal = row[0]++;
    for (int k = 1; k <= length; k++) {
      const int64_t changed = diagonal + ((*given | ' ') != (known[k - 1] | ' '));
      diagonal = row[k];
      row[k] = min_i64(changed, 1 + min_i64(row[k], row[k - 1]));
    }
  }
  return row[length];
}

typedef struct {
  const char *key;
  bool is_known;
  const char *nearest;
  int64_t distance;
} key_search;

static void accept(key_search *s, const char *name) {
  s->is_known |= is_same_word(s->key, name);
  for (int i = 0; i < COUNT_OF(SPELLINGS); i++) {
    s->is_known |= !strcmp(SPELLINGS[i].name, name) && is_same_word(s->key, SPELLINGS[i].other);
  }
}

static void offer(key_search *s, const char *name) {
  accept(s, name);
  if (s->is_known) return;
  const int64_t distance = edit_distance(s->key, name);
  if (s->nearest && distance >= s->distance) return;
  s->nearest = name;
  s->distance = distance;
}

static key_search search_options(const call *c, const op_def *row, const char *key) {
  key_search s = {key};
  for (const option_def *def = row ? row->options : NULL; def && def->name; def++)
    offer(&s, def->name);
  for (const operand_def *def = row ? row->operands : NULL; def && def->name; def++) {
    (def->flags & (OPERAND_OPTIONAL | OPERAND_EXTENSION) ? offer : accept)(&s, def->name);
  }
  for (const char *const *name = foreign_keys(c, row); *name; name++) offer(&s, *name);
  offer(&s, "label");
  accept(&s, "metadata");
  /* rustnn's tag for the type of the options */
  if (item_get_string(c->options, "kind")) accept(&s, "kind");
  return s;
}

/* GraphJson allows a node fields of its own, but one that is nearly "options" is a slip. */
static void check_fields(reader *r, const item *statement) {
  if (item_get(statement, "options")) return;
  EACH_ITEM(field, statement) {
    if (!item_is(field, ITEM_OBJECT) || edit_distance(field->key, "options") > 2) continue;
    reader_fail(r, field, "a node has no field '%s'; the nearest is 'options'", field->key);
  }
}

static void check_options(const call *c, const item *options, const op_def *row) {
  if (!options || !reader_expect(c->reader, options, ITEM_OBJECT, "options")) return;
  EACH_ITEM(option, options) {
    const key_search s = search_options(c, row, option->key);
    if (s.is_known || option->kind == ITEM_NULL) continue;
    reader_fail(c->reader, option, "%s has no option '%s'; the nearest is '%s'", c->op, option->key,
                s.nearest);
    return;
  }
}

void check_keys(const call *c, const item *statement, const op_def *row) {
  check_fields(c->reader, statement);
  if (!row && !is_foreign_operator(c->op)) return;
  if (!row) row = foreign_row(c->op);
  check_options(c, c->options, row);
  check_options(c, c->exact_options, row);
}
