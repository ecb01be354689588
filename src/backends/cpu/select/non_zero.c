/* nonZero. Threads mark and count the elements of their parts, and then write their coordinates. */
#include <string.h>

#include "backends/cpu/common/families.h"
#include "backends/cpu/parallel/tasks.h"

enum { WORD = 64, MOST_PARTS = 64, BATCH = 1024 };

typedef struct {
  const step_call *call;
  uint64_t *marks; /* a bit for each element */
  int64_t words, parts;
  int64_t starts[MOST_PARTS + 1]; /* where each part's results begin */
} search;

/* Loops of a fixed length are ones that compilers turn into vector instructions. */
static void flag_elements(data_type type, const void *restrict x, uint8_t *restrict flags) {
  const int bits = type_bits(type), sign = type_is_float(type);
  if (bits == 8) {
    for (int i = 0; i < WORD; i++) flags[i] = ((const uint8_t *)x)[i] != 0;
  } else if (bits == 16) {
    const uint16_t kept = (uint16_t)(UINT16_MAX >> sign);
    for (int i = 0; i < WORD; i++) flags[i] = (((const uint16_t *)x)[i] & kept) != 0;
  } else if (bits == 32) {
    for (int i = 0; i < WORD; i++) flags[i] = (((const uint32_t *)x)[i] & UINT32_MAX >> sign) != 0;
  } else {
    for (int i = 0; i < WORD; i++) {
      const uint64_t kept = ((const uint64_t *)x)[i] & UINT64_MAX >> sign;
      flags[i] = (uint32_t)(kept | kept >> 32) != 0;
    }
  }
}

static void mark_part(void *context, int64_t part, int thread) {
  (void)thread;
  search *s = context;
  const tensor *in = &s->call->inputs[0];
  const int64_t size = type_bits(in->type) / 8, total = tensor_count(in);
  const int64_t end = cpu_task_start(s->words, s->parts, part + 1);
  int64_t found = 0;
  for (int64_t word = cpu_task_start(s->words, s->parts, part); word < end; word++) {
    const void *x = (const char *)in->data + word * WORD * size;
    uint64_t padded[WORD], flags[WORD / 8], marks = 0, sums = 0;
    if (total - word * WORD < WORD) {
      x = memcpy(memset(padded, 0, sizeof padded), x, (size_t)((total - word * WORD) * size));
    }
    flag_elements(in->type, x, (uint8_t *)flags);
    /* The products gather the low bits of 8 bytes, or their sum, in the top byte. */
    for (int i = WORD / 8; i-- > 0;) {
      marks = marks << 8 | flags[i] * 0x0102040810204080u >> 56;
      sums += flags[i];
    }
    s->marks[word] = marks;
    found += (int64_t)(sums * 0x0101010101010101u >> 56);
  }
  s->starts[part + 1] = found;
}

/* Turns `count` row-major numbers in the output's first row into coordinates. A product in float64
 * divides exactly enough, since they are below MAX_ELEMENTS. */
static void split_numbers(const tensor *in, int64_t *numbers, int64_t count, int64_t pitch) {
  int leading = 0;
  while (leading < in->rank - 1 && in->shape[leading] == 1) leading++;
  for (int axis = in->rank - 1; axis > 0; axis--) {
    int64_t *row = numbers + axis * pitch;
    const int64_t size = in->shape[axis];
    const double reciprocal = 1 / (double)size;
    if (size == 1 || axis == leading) {
      if (size > 1) memcpy(row, numbers, (size_t)count * sizeof *row);
      memset(size > 1 ? numbers : row, 0, (size_t)count * sizeof *row);
      continue;
    }
    for (int64_t i = 0; i < count; i++) {
      const int64_t whole = numbers[i], rest = (int64_t)(((double)whole + 0.5) * reciprocal);
      row[i] = whole - rest * size;
      numbers[i] = rest;
    }
  }
}

static void write_part(void *context, int64_t part, int thread) {
  (void)thread;
  const search *s = context;
  const int64_t end = cpu_task_start(s->words, s->parts, part + 1);
  int64_t *batch = (int64_t *)s->call->outputs[0].data + s->starts[part], *next = batch;
  for (int64_t word = cpu_task_start(s->words, s->parts, part); word < end; word++) {
    for (uint64_t marks = s->marks[word]; marks; marks &= marks - 1) {
      *next++ = word * WORD + __builtin_ctzll(marks);
    }
    if (next - batch < BATCH && word + 1 < end) continue;
    split_numbers(&s->call->inputs[0], batch, next - batch, s->starts[s->parts]);
    batch = next;
  }
}

static weft_status bind(step_call *call) {
  call->scratch_bytes = (uint64_t)ceil_div(tensor_count(&call->inputs[0]), WORD) * sizeof(uint64_t);
  return WEFT_OK;
}

static weft_status run(step_call *call) {
  const tensor *in = &call->inputs[0];
  search s = {call, call->scratch, ceil_div(tensor_count(in), WORD)};
  s.parts = min_i64(cpu_task_count(call, s.words, WORD / 2.0), MOST_PARTS);
  team_run(call->threads, s.parts, mark_part, &s);
  for (int64_t part = 0; part < s.parts; part++) s.starts[part + 1] += s.starts[part];
  TRY(call->size_output(call, 0, 2, (int64_t[]){in->rank, s.starts[s.parts]}));
  if (in->rank > 0 && s.starts[s.parts] > 0) team_run(call->threads, s.parts, write_part, &s);
  return WEFT_OK;
}

static const step_kind non_zero_kind = {.name = "non-zero", .bind = bind, .run = run};

bool cpu_lower_non_zero(lowering *l, const node *n) {
  if (n->op != OP_NON_ZERO || type_bits(n->inputs.items[0]->type) < 8) return false;
  lowering_add_dense_step(l, &non_zero_kind, n, 0);
  return true;
}
