/* The sets of characters in a pattern. One under construction is the parser's ranges from some
 * `start` on. */
#include <stdlib.h>

#include "reference/text/regex_program.h"
#include "reference/text/unicode.h"

enum { MOST_RANGES = 1 << 20 };

bool regex_accept(regex_parser *p, const char *token) {
  if (strncmp(p->at, token, strlen(token)) != 0) return false;
  p->at += strlen(token);
  return true;
}

static weft_status add_range(regex_parser *p, uint32_t first, uint32_t last) {
  if (p->ranges.count == MOST_RANGES) return regex_fail("too many classes of characters");
  TRY_ALLOC(VECTOR_PUSH(&p->ranges, (character_range){first, last}));
  return WEFT_OK;
}

static int compare_ranges(const void *a, const void *b) {
  return (int)((const character_range *)a)->first - (int)((const character_range *)b)->first;
}

static void merge_ranges(regex_parser *p, int start) {
  if (p->ranges.count == start) return;
  character_range *kept = p->ranges.items + start;
  qsort(kept, (size_t)(p->ranges.count - start), sizeof *kept, compare_ranges);
  for (int i = start + 1; i < p->ranges.count; i++) {
    const character_range next = p->ranges.items[i];
    if (next.first > kept->last + 1) *++kept = next;
    if (next.last > kept->last) kept->last = next.last;
  }
  p->ranges.count = (int)(kept + 1 - p->ranges.items);
}

/* Adds each pair of cases of which the set has one half. */
static weft_status add_cases(regex_parser *p, int start, const case_run *runs, int run_count) {
  const int count = p->ranges.count - start;
  for (const case_run *run = runs; count > 0 && run < runs + run_count; run++) {
    /* The Turkish dotted and dotless I pair with no other letter. */
    if (run->first == 0x130 || run->first == 0x131) continue;
    for (uint32_t c = run->first; c <= run->last; c += run->step) {
      const uint32_t other = c + (uint32_t)run->shift;
      const bool has = ranges_contain(p->ranges.items + start, count, c);
      if (has == ranges_contain(p->ranges.items + start, count, other)) continue;
      TRY(add_range(p, has ? other : c, has ? other : c));
    }
  }
  merge_ranges(p, start);
  return WEFT_OK;
}

static weft_status finish_set(regex_parser *p, int start, bool negated) {
  merge_ranges(p, start);
  /* Up to four letters are cases of each other, as with theta, and two rounds reach them all. */
  for (int round = 0; p->flags & FLAG_ANY_CASE && round < 2; round++) {
    TRY(add_cases(p, start, lower_runs, lower_runs_count));
    TRY(add_cases(p, start, upper_runs, upper_runs_count));
  }
  if (!negated) return WEFT_OK;
  uint32_t next = 0;
  const int end = p->ranges.count;
  p->ranges.count = start;
  for (int i = start; i < end; i++) {
    const character_range range = p->ranges.items[i];
    if (range.first > next) TRY(add_range(p, next, range.first - 1));
    next = range.last + 1;
  }
  return next > LAST_CHARACTER ? WEFT_OK : add_range(p, next, LAST_CHARACTER);
}

/* ---- Named classes ---- */

/* As pairs of first and last characters, where \x80 stands for U+0000. The one-letter names are
 * those of escapes such as \d. */
static const struct {
  char name[8], pairs[10];
} ascii_classes[] = {
    {"d", "09"},           {"s", "\t\n\f\r  "},
    {"w", "09AZ__az"},     {"alnum", "09AZaz"},
    {"alpha", "AZaz"},     {"ascii", "\x80\x7F"},
    {"blank", "\t\t  "},   {"cntrl", "\x80\x1F\x7F\x7F"},
    {"digit", "09"},       {"graph", "!~"},
    {"lower", "az"},       {"print", " ~"},
    {"punct", "!/:@[`{~"}, {"space", "\t\r  "},
    {"upper", "AZ"},       {"word", "09AZ__az"},
    {"xdigit", "09AFaf"},
};

static weft_status add_ascii_class(regex_parser *p, const char *name, size_t length) {
  for (int i = 0; i < COUNT_OF(ascii_classes); i++) {
    if (strlen(ascii_classes[i].name) != length ||
        strncmp(ascii_classes[i].name, name, length) != 0)
      continue;
    for (const char *pair = ascii_classes[i].pairs; *pair; pair += 2) {
      TRY(add_range(p, pair[0] & 0x7F, (uint32_t)pair[1]));
    }
    return WEFT_OK;
  }
  return regex_fail("an unknown class in [: :]");
}

static weft_status add_category(regex_parser *p, const char *name, size_t length) {
  if (length == 3 && !strncmp(name, "Any", 3)) return add_range(p, 0, LAST_CHARACTER);
  const int before = p->ranges.count;
  for (int i = 0; (length == 1 || length == 2) && i < category_runs_count; i++) {
    const char *found = category_names + 2 * (size_t)(category_runs[i] % (1 << CATEGORY_BITS));
    /* RE2 puts unassigned characters in no category. */
    if (strncmp(found, name, length) != 0 || !strncmp(found, "Cn", 2)) continue;
    const uint32_t end =
        i + 1 < category_runs_count ? category_runs[i + 1] >> CATEGORY_BITS : LAST_CHARACTER + 1;
    TRY(add_range(p, category_runs[i] >> CATEGORY_BITS, end - 1));
  }
  if (p->ranges.count > before) return WEFT_OK;
  return error_set(WEFT_NOT_SUPPORTED_ERROR,
                   "it has the class \\p{%.*s}, expected a general category such as L or Nd",
                   (int)length, name);
}

/* Reads a class such as \d, \p{Lu} or, between brackets, [:alpha:], if one comes next. */
static weft_status parse_named(regex_parser *p, bool in_brackets, bool *out_found) {
  const int start = p->ranges.count;
  const char *end = in_brackets && !strncmp(p->at, "[:", 2) ? strstr(p->at + 2, ":]") : NULL;
  const int letter = *p->at == '\\' ? p->at[1] : 0;
  *out_found = end || (letter && strchr("dDsSwWpP", letter));
  if (!*out_found) return WEFT_OK;
  p->at += 2;
  bool negated = end ? regex_accept(p, "^") : letter < 'a';
  if (end) {
    if (end - p->at < 2) return regex_fail("an unknown class in [: :]");
    TRY(add_ascii_class(p, p->at, (size_t)(end - p->at)));
    p->at = end + 2;
  } else if ((letter | 0x20) != 'p') {
    TRY(add_ascii_class(p, &(char){(char)(letter | 0x20)}, 1));
  } else {
    const bool braced = regex_accept(p, "{");
    negated ^= braced && regex_accept(p, "^");
    const size_t length = braced ? strcspn(p->at, "}") : *p->at > 0 && *p->at < 0x7F;
    TRY(add_category(p, p->at, length));
    p->at += length;
    if (braced && !regex_accept(p, "}")) return regex_fail("a \\p{ with no }");
  }
  return finish_set(p, start, negated);
}

/* ---- Single characters ---- */

/* Reads up to `most` digits, and gives how many there were. */
static int parse_digits(regex_parser *p, uint32_t base, int most, uint32_t *out_number) {
  int count = 0;
  for (*out_number = 0; count < most && *out_number <= LAST_CHARACTER; count++, p->at++) {
    const uint32_t c = (uint8_t)*p->at;
    const uint32_t digit = c - '0' < 10           ? c - '0'
                           : (c | 0x20) - 'a' < 6 ? (c | 0x20) - 'a' + 10
                                                  : base;
    if (digit >= base) break;
    *out_number = *out_number * base + digit;
  }
  return count;
}

static weft_status parse_character(regex_parser *p, uint32_t *out) {
  static const char letters[] = "afnrtv", controls[] = "\a\f\n\r\t\v";
  const bool escaped = !p->quoting && regex_accept(p, "\\");
  if (!*p->at) return regex_fail("a [ with no ], or a \\ at its end");
  bool valid;
  if (escaped && regex_accept(p, "x{")) {
    valid = parse_digits(p, 16, INT32_MAX, out) && *out <= LAST_CHARACTER && regex_accept(p, "}");
  } else if (escaped && regex_accept(p, "x")) {
    valid = parse_digits(p, 16, 2, out) == 2;
  } else if (escaped && *p->at >= '0' && *p->at <= '7') {
    /* Any other digit on its own would be a back-reference. */
    valid = parse_digits(p, 8, 3, out) > 1 || *out == 0;
  } else {
    const char *letter = escaped ? strchr(letters, *p->at) : NULL;
    const uint32_t c = utf8_next(&p->at);
    *out = letter ? (uint32_t)controls[letter - letters] : c;
    valid = !escaped || letter || (c < 0x80 && c - '0' >= 10 && (c | 0x20) - 'a' >= 26);
  }
  return valid ? WEFT_OK : regex_fail("an invalid escape");
}

static weft_status parse_brackets(regex_parser *p) {
  const int start = p->ranges.count;
  const bool negated = regex_accept(p, "^");
  do {
    bool named;
    uint32_t first, last;
    TRY(parse_named(p, true, &named));
    if (named) continue;
    TRY(parse_character(p, &first));
    last = first;
    if (strncmp(p->at, "-]", 2) != 0 && regex_accept(p, "-")) TRY(parse_character(p, &last));
    if (last < first) return regex_fail("a range that runs backwards");
    TRY(add_range(p, first, last));
  } while (!regex_accept(p, "]"));
  return finish_set(p, start, negated);
}

weft_status regex_parse_set(regex_parser *p) {
  const int start = p->ranges.count;
  if (!p->quoting) {
    if (regex_accept(p, "[")) return parse_brackets(p);
    if (regex_accept(p, ".")) {
      TRY(add_range(p, 0, p->flags & FLAG_DOT_TAKES_NEWLINE ? '\n' : '\n' - 1));
      return add_range(p, '\n' + 1, LAST_CHARACTER);
    }
    bool named;
    TRY(parse_named(p, false, &named));
    if (named) return WEFT_OK;
  }
  uint32_t c;
  TRY(parse_character(p, &c));
  TRY(add_range(p, c, c));
  return finish_set(p, start, false);
}
