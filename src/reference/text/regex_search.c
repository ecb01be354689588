/* Running a regular expression's program. */
#include "graph/strings.h"
#include "reference/text/regex_program.h"

typedef struct {
  int at; /* a REGEX_SET */
  const char *begin;
} regex_thread;

/* Threads are in order of their beginnings. Of two that reach one instruction at one place in the
 * text, only the earlier goes on, so a list never has more than the program has instructions. */
typedef struct {
  const regex *regex;
  text_span subject, best;
  uint64_t place;    /* counts the characters that the search has passed, from 1 */
  uint64_t *reached; /* for each instruction, the last `place` at which a thread was there */
  int *pending;
  regex_thread *threads;
  int count;
} search;

size_t regex_state_bytes(const regex *r) {
  return (size_t)r->size * (sizeof(uint64_t) + 2 * sizeof(regex_thread) + sizeof(int));
}

static bool is_word(char c) {
  return c == '_' || (c >= '0' && c <= '9') || ((c | 0x20) >= 'a' && (c | 0x20) <= 'z');
}

static bool holds(int kind, text_span subject, const char *at) {
  const bool first = at == subject.begin, last = at == subject.end;
  if (kind == REGEX_TEXT_START || kind == REGEX_TEXT_END)
    return kind == REGEX_TEXT_END ? last : first;
  if (kind == REGEX_LINE_START) return first || at[-1] == '\n';
  if (kind == REGEX_LINE_END) return last || *at == '\n';
  return ((!first && is_word(at[-1])) != (!last && is_word(*at))) == (kind == REGEX_WORD_EDGE);
}

/* Follows a thread from instruction `at` until all its forks need a character. */
static void follow(search *s, int at, const char *begin, const char *cursor) {
  for (int pending = 0;;) {
    const regex_instruction *next = &s->regex->program[at];
    const bool is_new = s->reached[at] != s->place;
    s->reached[at] = s->place;
    if (is_new && next->kind == REGEX_SET) {
      s->threads[s->count++] = (regex_thread){at, begin};
    } else if (is_new && next->kind == REGEX_MATCH) {
      s->best = (text_span){begin, cursor};
    } else if (is_new && (next->kind < REGEX_MATCH || holds(next->kind, s->subject, cursor))) {
      if (next->kind == REGEX_FORK) s->pending[pending++] = at + next->at;
      at += next->kind == REGEX_JUMP ? next->at : 1;
      continue;
    }
    if (pending == 0) return;
    at = s->pending[--pending];
  }
}

bool regex_search(const regex *r, text_span subject, const char *from, bool anchored, void *state,
                  text_span *out_match) {
  uint64_t *reached = state;
  memset(reached, 0, (size_t)r->size * sizeof *reached);
  regex_thread *old = (regex_thread *)(reached + r->size), *spare = old + r->size;
  search s = {r, subject, {0}, 1, reached, (int *)(spare + r->size), spare};
  for (const char *cursor = from;;) {
    if (!s.best.begin && (!anchored || cursor == from)) follow(&s, 0, cursor, cursor);
    if (cursor == subject.end || (s.count == 0 && (s.best.begin || anchored))) break;
    const uint32_t c = (uint8_t)*cursor < 0x80 ? (uint8_t)*cursor++ : utf8_next(&cursor);
    const int count = s.count;
    spare = old;
    old = s.threads;
    s.threads = spare;
    s.count = 0;
    s.place++;
    for (int i = 0; i < count && (!s.best.begin || old[i].begin <= s.best.begin); i++) {
      const regex_instruction *set = &r->program[old[i].at];
      if (ranges_contain(r->ranges + set->at, set->count, c))
        follow(&s, old[i].at + 1, old[i].begin, cursor);
    }
  }
  *out_match = s.best;
  return s.best.begin != NULL;
}
