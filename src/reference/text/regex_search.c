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

/* A search at its first place. It has room for two lists of threads, and uses the first. */
static search begin_search(const regex *r, text_span subject, void *state) {
  uint64_t *reached = state;
  memset(reached, 0, (size_t)r->size * sizeof *reached);
  regex_thread *threads = (regex_thread *)(reached + r->size);
  return (search){r, subject, {0}, 1, reached, (int *)(threads + 2 * (size_t)r->size), threads};
}

bool regex_search(const regex *r, text_span subject, const char *from, bool anchored, void *state,
                  text_span *out_match) {
  search s = begin_search(r, subject, state);
  regex_thread *old = s.threads + r->size;
  for (const char *cursor = from;;) {
    if (!s.best.begin && (!anchored || cursor == from)) follow(&s, 0, cursor, cursor);
    if (cursor == subject.end || (s.count == 0 && (s.best.begin || anchored))) break;
    const uint32_t c = (uint8_t)*cursor < 0x80 ? (uint8_t)*cursor++ : utf8_next(&cursor);
    const int count = s.count;
    regex_thread *spare = old;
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

/* ---- Whole matches, by an automaton whose states are made as they are needed ---- */

enum { MOST_STATES = 64, STATE_WORDS = 8, ASCII_CHARACTERS = 128 };

typedef struct {
  uint64_t waiting[STATE_WORDS]; /* a bit for each REGEX_SET that has a thread */
  uint64_t accepts;              /* whether there is a match if the text ends here */
} thread_set;

/* States are numbered from 1, which is the start. */
typedef struct {
  int count; /* 0 before the first string, and -1 if the pattern does not suit an automaton */
  thread_set states[MOST_STATES + 1];
  uint8_t next[MOST_STATES + 1][ASCII_CHARACTERS]; /* 0 where it is not yet known */
} automaton;

size_t regex_matcher_bytes(const regex *r) {
  return sizeof(automaton) + regex_state_bytes(r);
}

/* A state knows nothing of the characters around it, as the edges of lines and words would need. */
static bool suits_automaton(const regex *r) {
  for (int i = 0; i < r->size; i++) {
    if (r->program[i].kind > REGEX_TEXT_END) return false;
  }
  return r->size <= 64 * STATE_WORDS;
}

/* The threads after `c`, or with no `from` those at the start of a text that is not empty. */
static thread_set advance(const regex *r, const thread_set *from, uint32_t c, void *state) {
  static const char dots[] = "..";
  thread_set to = {0};
  for (int ends = 0; ends <= (from != NULL); ends++) {
    search s = begin_search(r, (text_span){dots, dots + 2}, state);
    if (!from) follow(&s, 0, dots, dots);
    for (int at = 0; from && at < r->size; at++) {
      const regex_instruction *set = &r->program[at];
      if (from->waiting[at / 64] >> at % 64 & 1 &&
          ranges_contain(r->ranges + set->at, set->count, c)) {
        follow(&s, at + 1, dots, dots + 1 + ends);
      }
    }
    for (int i = 0; !ends && i < s.count; i++) {
      to.waiting[s.threads[i].at / 64] |= (uint64_t)1 << s.threads[i].at % 64;
    }
    to.accepts = ends && s.best.begin;
  }
  return to;
}

/* The state after `c`, or 0 if there is no room for it. */
static uint8_t learn_step(const regex *r, automaton *a, int from, uint32_t c) {
  const thread_set to = advance(r, &a->states[from], c, a + 1);
  for (int i = 1; i <= a->count; i++) {
    if (!memcmp(&a->states[i], &to, sizeof to)) return (uint8_t)i;
  }
  if (a->count == MOST_STATES) return 0;
  a->states[++a->count] = to;
  return (uint8_t)a->count;
}

bool regex_matches(const regex *r, const char *string, void *memory) {
  automaton *a = memory;
  if (a->count == 0) {
    a->count = suits_automaton(r) ? 1 : -1;
    if (a->count > 0) a->states[1] = advance(r, NULL, 0, a + 1);
  }
  int state = a->count > 0 && *string;
  for (const char *cursor = string; state && *cursor;) {
    const uint8_t c = (uint8_t)*cursor++;
    if (c < ASCII_CHARACTERS && !a->next[state][c]) a->next[state][c] = learn_step(r, a, state, c);
    state = c < ASCII_CHARACTERS ? a->next[state][c] : 0;
  }
  if (state) return a->states[state].accepts;
  /* The plain search takes what the automaton cannot. */
  text_span all = {string, string + strlen(string)}, match;
  return regex_search(r, all, string, true, a + 1, &match) && match.end == all.end;
}
