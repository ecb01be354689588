/* A pattern's structure: choices, groups and repetitions. */
#include <stdlib.h>
#include <string.h>

#include "reference/text/regex_program.h"

/* The limit on a repetition is RE2's. */
enum { MOST_INSTRUCTIONS = 1 << 17, MOST_DEPTH = 200, MOST_REPEATS = 1000, UNLIMITED = -1 };

static weft_status emit(regex_parser *p, regex_instruction instruction) {
  if (p->program.count == MOST_INSTRUCTIONS) return regex_fail("too many parts or repetitions");
  TRY_ALLOC(VECTOR_PUSH(&p->program, instruction));
  return WEFT_OK;
}

/* Puts a fork before the instructions from `start` on, which skips them and `more` others. */
static weft_status insert_fork(regex_parser *p, int start, int more) {
  const int size = p->program.count - start;
  TRY(emit(p, (regex_instruction){0}));
  regex_instruction *first = p->program.items + start;
  memmove(first + 1, first, (size_t)size * sizeof *first);
  *first = (regex_instruction){REGEX_FORK, size + more + 1};
  return WEFT_OK;
}

/* Repeats the instructions from `start` on. */
static weft_status repeat(regex_parser *p, int start, int least, int most) {
  const int size = p->program.count - start, copies = most == UNLIMITED ? least : most;
  if (most == 0) p->program.count = start;
  if (most == 0 || size == 0) return WEFT_OK;
  const int first_optional = least > 1 ? least : 1;
  for (int copy = 1; copy < copies; copy++) {
    if (copy >= first_optional)
      TRY(emit(p, (regex_instruction){REGEX_FORK, (copies - copy) * (size + 1)}));
    for (int i = 0; i < size; i++) TRY(emit(p, p->program.items[start + i]));
  }
  if (most == UNLIMITED) TRY(emit(p, (regex_instruction){REGEX_FORK, -size}));
  return least == 0 ? insert_fork(p, start, 0) : WEFT_OK;
}

static bool parse_count(regex_parser *p, int *out_count) {
  const size_t digits = strspn(p->at, "0123456789");
  if (digits == 0 || digits > 9 || (digits > 1 && *p->at == '0')) return false;
  *out_count = (int)strtol(p->at, NULL, 10);
  p->at += digits;
  return true;
}

/* Reads a repetition if one comes next. Braces that hold none are ordinary characters. Whether it
 * is lazy makes no difference to the longest match. */
static bool parse_repetition(regex_parser *p, int *out_least, int *out_most) {
  const char *begin = p->at;
  *out_least = *begin == '+';
  *out_most = *begin == '?' ? 1 : UNLIMITED;
  bool found = regex_accept(p, "*") || regex_accept(p, "+") || regex_accept(p, "?");
  if (!found && regex_accept(p, "{") && parse_count(p, out_least)) {
    if (regex_accept(p, ",")) {
      parse_count(p, out_most);
    } else {
      *out_most = *out_least;
    }
    found = regex_accept(p, "}");
  }
  if (found) {
    regex_accept(p, "?");
  } else {
    p->at = begin;
  }
  return found;
}

static weft_status parse_choices(regex_parser *p);

/* After "(?": sets the flags, and passes the ':' or ')' that ends them. */
static weft_status parse_flags(regex_parser *p) {
  static const char letters[] = "imsU"; /* in the order of their bits; U makes repetitions lazy */
  for (bool clears = false;; p->at++) {
    const char *letter = *p->at ? strchr(letters, *p->at) : NULL;
    if (letter) {
      const unsigned bit = 1u << (letter - letters);
      p->flags = clears ? p->flags & ~bit : p->flags | bit;
    } else if (*p->at == '-' && !clears) {
      clears = true;
    } else if (p->at[-1] != '-' && (regex_accept(p, ":") || regex_accept(p, ")"))) {
      return WEFT_OK;
    } else {
      return regex_fail("an unknown flag or a look-around after (?");
    }
  }
}

/* After "(". A group that only sets flags is no atom, and they last to the end of the outer one. */
static weft_status parse_group(regex_parser *p, bool *out_is_atom) {
  const unsigned outer_flags = p->flags;
  if (regex_accept(p, "?P<") || regex_accept(p, "?<")) {
    const size_t length = strcspn(p->at, ">=!()[]\\ ");
    p->at += length;
    if (length == 0 || !regex_accept(p, ">"))
      return regex_fail("a bad name or a look-around after (?");
  } else if (regex_accept(p, "?")) {
    TRY(parse_flags(p));
    *out_is_atom = p->at[-1] == ':';
    if (!*out_is_atom) return WEFT_OK;
  }
  if (++p->depth > MOST_DEPTH) return regex_fail("groups that nest too deeply");
  TRY(parse_choices(p));
  p->depth--;
  p->flags = outer_flags;
  return regex_accept(p, ")") ? WEFT_OK : regex_fail("a ( with no )");
}

static weft_status parse_atom(regex_parser *p, bool *out_is_atom) {
  static const struct {
    char token[3];
    int kind, kind_by_lines;
  } assertions[] = {
      {"^", REGEX_TEXT_START, REGEX_LINE_START},   {"$", REGEX_TEXT_END, REGEX_LINE_END},
      {"\\A", REGEX_TEXT_START, REGEX_TEXT_START}, {"\\z", REGEX_TEXT_END, REGEX_TEXT_END},
      {"\\b", REGEX_WORD_EDGE, REGEX_WORD_EDGE},   {"\\B", REGEX_NO_WORD_EDGE, REGEX_NO_WORD_EDGE}};
  *out_is_atom = true;
  for (int i = 0; !p->quoting && i < COUNT_OF(assertions); i++) {
    if (!regex_accept(p, assertions[i].token)) continue;
    return emit(p, (regex_instruction){p->flags & FLAG_LINES ? assertions[i].kind_by_lines
                                                             : assertions[i].kind});
  }
  if (!p->quoting && regex_accept(p, "(")) return parse_group(p, out_is_atom);
  const int first = p->ranges.count;
  TRY(regex_parse_set(p));
  return emit(p, (regex_instruction){REGEX_SET, first, p->ranges.count - first});
}

static weft_status parse_sequence(regex_parser *p) {
  int atom = -1, least, most; /* `atom` is where the last one begins, unless it has been repeated */
  while (*p->at && (p->quoting || !strchr("|)", *p->at))) {
    if (regex_accept(p, p->quoting ? "\\E" : "\\Q")) {
      p->quoting = !p->quoting;
    } else if (!p->quoting && parse_repetition(p, &least, &most)) {
      if (atom < 0) return regex_fail("a repetition of nothing, or of another");
      if (least > MOST_REPEATS || most > MOST_REPEATS || (most != UNLIMITED && most < least)) {
        return regex_fail("a repetition whose counts are out of order or above 1000");
      }
      TRY(repeat(p, atom, least, most));
      atom = -1;
    } else {
      const int start = p->program.count;
      bool is_atom;
      TRY(parse_atom(p, &is_atom));
      if (is_atom) atom = start;
    }
  }
  return WEFT_OK;
}

static weft_status parse_choices(regex_parser *p) {
  int last_jump =
      -1; /* until the end is known, each jump there holds the place of the one before */
  for (int start = p->program.count;; start = p->program.count) {
    TRY(parse_sequence(p));
    if (!regex_accept(p, "|")) break;
    TRY(insert_fork(p, start, 1));
    TRY(emit(p, (regex_instruction){REGEX_JUMP, last_jump}));
    last_jump = p->program.count - 1;
  }
  while (last_jump >= 0) {
    regex_instruction *jump = &p->program.items[last_jump];
    const int earlier = jump->at;
    jump->at = p->program.count - last_jump;
    last_jump = earlier;
  }
  return WEFT_OK;
}

static weft_status compile(regex_parser *p, arena *memory, const regex **out_regex) {
  TRY(parse_choices(p));
  if (*p->at) return regex_fail("a ) with no (");
  TRY(emit(p, (regex_instruction){REGEX_MATCH}));
  const regex r = {
      p->program.count,
      arena_copy(memory, p->program.items, (size_t)p->program.count, sizeof(regex_instruction)),
      arena_copy(memory, p->ranges.items, (size_t)p->ranges.count, sizeof(character_range))};
  TRY_ALLOC(r.program && r.ranges && (*out_regex = arena_copy(memory, &r, 1, sizeof r)));
  return WEFT_OK;
}

weft_status regex_compile(const char *pattern, arena *memory, const regex **out_regex) {
  regex_parser p = {pattern};
  const weft_status status = compile(&p, memory, out_regex);
  VECTOR_FREE(&p.program);
  VECTOR_FREE(&p.ranges);
  return error_context(status, "the pattern '%s'", strlen(pattern) < 200 ? pattern : "...");
}
