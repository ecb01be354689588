/* A compiled regular expression, and what the two halves of its parser share. */
#ifndef WEFT_REFERENCE_TEXT_REGEX_PROGRAM_H
#define WEFT_REFERENCE_TEXT_REGEX_PROGRAM_H

#include "base/vector.h"
#include "reference/text/regex.h"

typedef struct {
  uint32_t first, last;
} character_range;

/* Jumps are relative, so that a part of a program can be copied to repeat it. */
typedef struct {
  enum {
    REGEX_SET,  /* takes a character of the `count` ascending ranges from number `at` */
    REGEX_FORK, /* goes on both with the next instruction and with the one `at` further */
    REGEX_JUMP,
    REGEX_MATCH,
    /* These take no character, and stop the thread unless they hold. */
    REGEX_TEXT_START,
    REGEX_TEXT_END,
    REGEX_LINE_START,
    REGEX_LINE_END,
    REGEX_WORD_EDGE,
    REGEX_NO_WORD_EDGE,
  } kind;
  int at, count;
} regex_instruction;

struct regex {
  int size;
  const regex_instruction *program;
  const character_range *ranges;
};

static inline bool ranges_contain(const character_range *ranges, int count, uint32_t c) {
  while (count > 1) {
    const int half = count / 2;
    if (ranges[half].first <= c) ranges += half;
    count -= half;
  }
  return count > 0 && c >= ranges->first && c <= ranges->last;
}

enum { FLAG_ANY_CASE = 1, FLAG_LINES = 2, FLAG_DOT_TAKES_NEWLINE = 4 };

typedef struct {
  const char *at;
  unsigned flags;
  bool quoting; /* between \Q and \E */
  int depth;
  VECTOR(regex_instruction) program;
  VECTOR(character_range) ranges;
} regex_parser;

/* Passes `token` if it comes next. */
bool regex_accept(regex_parser *p, const char *token);

/* Reads what stands for one character: itself, an escape, a dot or a class. Appends its ranges. */
weft_status regex_parse_set(regex_parser *p);

#define regex_fail(problem) error_set(WEFT_DATA_ERROR, "it has " problem)

#endif
