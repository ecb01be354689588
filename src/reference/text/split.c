/* splitStrings. The pieces are first listed in the scratch memory, after the state of the regular
 * expressions, since the longest row decides the output's shape. */
#include "base/memory.h"
#include "graph/ops/strings.h"
#include "reference/family.h"
#include "reference/text/regex.h"

typedef struct {
  reference_call *call;
  const splitter *how;
  size_t first, next; /* places in the scratch memory, counted in pointers */
} piece_list;

/* NULL ends a row. */
static weft_status list_add(piece_list *list, const char *piece) {
  void **scratch = list->call->scratch;
  if (memory_size(*scratch) < (list->next + 1) * sizeof piece) {
    void *larger = memory_resize(*scratch, 2 * (list->next + 1) * sizeof piece);
    TRY_ALLOC(larger);
    *scratch = larger;
  }
  ((const char **)*scratch)[list->next++] = piece;
  return WEFT_OK;
}

static weft_status add_piece(piece_list *list, const char *begin, const char *end) {
  const char *piece = string_pool_copy(list->call->strings, begin, (size_t)(end - begin));
  TRY_ALLOC(piece);
  return list_add(list, piece);
}

static bool is_long_enough(const splitter *how, const char *begin, const char *end) {
  int64_t characters = 0;
  for (; begin < end && characters < how->least_characters; characters++) utf8_next(&begin);
  return characters == how->least_characters;
}

static weft_status split_at_delimiter(piece_list *list, const char *begin, const char *end) {
  const bool by_spaces = !*list->how->delimiter;
  const char *delimiter = by_spaces ? " " : list->how->delimiter;
  while (by_spaces && end > begin && end[-1] == ' ') end--;
  if (begin == end) return WEFT_OK;
  for (int64_t splits = 0;; splits++) {
    if (by_spaces) begin += strspn(begin, " ");
    const char *found = splits == list->how->most_splits ? NULL : strstr(begin, delimiter);
    if (!found || found >= end) return add_piece(list, begin, end);
    TRY(add_piece(list, begin, found));
    begin = found + strlen(delimiter);
  }
}

static weft_status split_characters(piece_list *list, const char *next) {
  for (const char *begin = next; *begin; begin = next) {
    utf8_next(&next);
    TRY(add_piece(list, begin, next));
  }
  return WEFT_OK;
}

static weft_status find_tokens(piece_list *list, text_span subject) {
  text_span match;
  const char *from = subject.begin;
  while (regex_search(list->how->patterns[0], subject, from, false, *list->call->scratch, &match) &&
         match.begin < subject.end) {
    from = match.begin;
    if (is_long_enough(list->how, match.begin, match.end)) {
      TRY(add_piece(list, match.begin, from = match.end));
    } else {
      utf8_next(&from);
    }
  }
  return WEFT_OK;
}

/* Each separator splits the pieces that those before it left. As in ONNX Runtime, a match of
 * nothing removes the character after it. */
static weft_status split_at_separators(piece_list *list, text_span subject, int level) {
  if (!is_long_enough(list->how, subject.begin, subject.end)) return WEFT_OK;
  if (level == list->how->pattern_count) return add_piece(list, subject.begin, subject.end);
  text_span match;
  const char *from = subject.begin;
  while (regex_search(list->how->patterns[level], subject, from, false, *list->call->scratch,
                      &match) &&
         match.begin < subject.end) {
    TRY(split_at_separators(list, (text_span){from, match.begin}, level + 1));
    from = match.end;
    if (match.begin == match.end) utf8_next(&from);
  }
  return split_at_separators(list, (text_span){from, subject.end}, level + 1);
}

static weft_status split(piece_list *list, const char *string) {
  const text_span all = {string, string + strlen(string)};
  switch (list->how->method) {
  case SPLIT_AT_DELIMITER:
    return split_at_delimiter(list, all.begin, all.end);
  case SPLIT_CHARACTERS:
    return split_characters(list, string);
  case SPLIT_INTO_MATCHES:
    return find_tokens(list, all);
  default:
    return split_at_separators(list, all, 0);
  }
}

static void write_rows(const piece_list *list, int64_t rows, int64_t width) {
  const char **piece = (const char **)*list->call->scratch + list->first;
  const char **out = list->call->outputs[0].data;
  const bool marked = list->how->marked && width > 0;
  for (int64_t row = 0; row < rows; row++, piece++) {
    int64_t count = 0;
    if (marked) out[row * width + count++] = "\x02";
    while (*piece) out[row * width + count++] = *piece++;
    if (marked) out[row * width + count++] = "\x03";
    set_int(&list->call->outputs[1], row, count);
    while (count < width) out[row * width + count++] = list->how->padding;
  }
}

static weft_status evaluate_split(reference_call *call) {
  const tensor *in = call->inputs;
  piece_list list = {call, ((const splitting_options *)call->options)->splitter};
  for (int i = 0; i < list.how->pattern_count; i++) {
    const size_t words = regex_state_bytes(list.how->patterns[i]) / sizeof(char *) + 1;
    if (words > list.first) list.next = list.first = words;
  }
  TRY_ALLOC(memory_reserve(call->scratch, (list.first + 1) * sizeof(char *)));
  const int64_t rows = tensor_count(in);
  int64_t shape[MAX_RANK], width = 0;
  for (int64_t row = 0; row < rows; row++) {
    const size_t before = list.next;
    TRY(stop_check());
    TRY(split(&list, element_string(in->data, row)));
    width = max_i64(width, (int64_t)(list.next - before));
    TRY(list_add(&list, NULL));
  }
  if (list.how->marked && width > 0) width += 2;
  memcpy(shape, in->shape, sizeof shape);
  shape[in->rank] = width;
  TRY(call->size_output(call, 0, in->rank + 1, shape));
  TRY(call->size_output(call, 1, in->rank, shape));
  write_rows(&list, rows, width);
  return WEFT_OK;
}

evaluator *split_evaluator(op_id op) {
  return op == OP_SPLIT_STRINGS ? evaluate_split : NULL;
}
