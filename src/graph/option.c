#include "graph/option.h"

#define EACH_OPTION(def, defs) for (const option_def *def = (defs); def && def->name; def++)

static bool is_int_list(const option_def *def) {
  return def->kind == OPTION_INTS || def->kind == OPTION_ENUMS;
}

bool ints_equal(int_list a, int_list b) {
  for (int i = 0; i < a.count && i < b.count; i++)
    if (a.items[i] != b.items[i]) return false;
  return a.count == b.count;
}

bool ints_contain(int_list list, dim item) {
  for (int i = 0; i < list.count; i++)
    if (list.items[i] == item) return true;
  return false;
}

int_list option_dims(const option_def *def, const void *options) {
  if (def->kind == OPTION_INT) return (int_list){1, OPTION_FIELD(dim, options, def)};
  return is_int_list(def) ? *OPTION_FIELD(int_list, options, def) : (int_list){0};
}

void options_set_defaults(const option_def *defs, void *options) {
  EACH_OPTION(def, defs) {
    if (def->kind == OPTION_BOOL) {
      *OPTION_FIELD(bool, options, def) = def->initial != 0;
    } else if (def->kind == OPTION_INT) {
      *OPTION_FIELD(dim, options, def) = (dim)def->initial;
    } else if (def->kind == OPTION_REAL) {
      *OPTION_FIELD(double, options, def) = def->initial;
    } else if (def->kind == OPTION_ENUM || def->kind == OPTION_TYPE) {
      *OPTION_FIELD(int, options, def) = (int)def->initial;
    }
  }
}

bool options_copy_lists(const option_def *defs, void *options, arena *memory) {
  EACH_OPTION(def, defs) {
    if (is_int_list(def)) {
      int_list *list = OPTION_FIELD(int_list, options, def);
      if (!list->items) continue;
      list->items = arena_copy(memory, list->items, (size_t)list->count, sizeof(dim));
      if (!list->items) return false;
    } else if (def->kind == OPTION_REALS) {
      real_list *list = OPTION_FIELD(real_list, options, def);
      if (!list->items) continue;
      list->items = arena_copy(memory, list->items, (size_t)list->count, sizeof(double));
      if (!list->items) return false;
    }
  }
  return true;
}

bool dims_are_static(int_list dims) {
  for (int i = 0; i < dims.count; i++) {
    if (!dim_is_static(dims.items[i])) return false;
  }
  return true;
}

bool options_are_static(const option_def *defs, const void *options) {
  EACH_OPTION(def, defs) {
    if (!dims_are_static(option_dims(def, options))) return false;
  }
  return true;
}

bool options_evaluate(const option_def *defs, const void *options, const int64_t *binding,
                      void *out_options) {
  EACH_OPTION(def, defs) {
    int_list from = option_dims(def, options);
    dim *to = (dim *)option_dims(def, out_options).items;
    for (int i = 0; i < from.count; i++) {
      to[i] = dim_value(binding, from.items[i]);
      if (to[i] == DIM_UNBOUND) return false;
    }
  }
  return true;
}

static void append_list(text *out, int count, const void *items, size_t item_bytes) {
  int length = items ? count : -1;
  text_append(out, (const char *)&length, sizeof length);
  if (items) text_append(out, items, (size_t)count * item_bytes);
}

void options_fingerprint(const option_def *defs, const void *options, text *out) {
  static const size_t scalar_sizes[] = {
      [OPTION_BOOL] = sizeof(bool),     [OPTION_INT] = sizeof(dim),
      [OPTION_REAL] = sizeof(double),   [OPTION_ENUM] = sizeof(int),
      [OPTION_TYPE] = sizeof(int),      [OPTION_GRAPH] = sizeof(void *),
      [OPTION_POINTER] = sizeof(void *)};
  EACH_OPTION(def, defs) {
    if (is_int_list(def)) {
      int_list list = option_dims(def, options);
      append_list(out, list.count, list.items, sizeof(dim));
    } else if (def->kind == OPTION_REALS) {
      const real_list *list = OPTION_FIELD(real_list, options, def);
      append_list(out, list->count, list->items, sizeof(double));
    } else if (def->kind == OPTION_NUMBER) {
      const number *x = OPTION_FIELD(number, options, def);
      int64_t words[] = {x->kind, x->kind == NUMBER_ABSENT ? 0 : x->integer};
      text_append(out, (const char *)words, sizeof words);
    } else {
      text_append(out, OPTION_FIELD(char, options, def), scalar_sizes[def->kind]);
    }
  }
}
