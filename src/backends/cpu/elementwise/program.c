#include "backends/cpu/elementwise/program.h"

#include <math.h>

#include "backends/cpu/kernels/kernels.h"
#include "base/integer.h"
#include "graph/ops/elementwise.h"

/* A leaf whose columns are far apart is read in pieces this wide, so its cache lines are reused. */
enum { GATHERED_COLUMNS = 64 };

enum { SHORT_ROW = 4 };

static bool accepts_cast(data_type from, data_type to) {
  if (type_bits(from) < 8 || !cpu_kernels_portable.map->casts[to]) return false;
  if (to == WEFT_FLOAT32 || from == WEFT_FLOAT32 || from == WEFT_FLOAT16 || from == WEFT_BOOL) {
    return true;
  }
  /* Between integers a cast wraps, and a float64 would be rounded twice. */
  return type_bits(from) == 8 && (to == WEFT_FLOAT16 || to == WEFT_BOOL);
}

bool program_accepts(const node *n) {
  if (n->op == OP_CAST) return accepts_cast(n->inputs.items[0]->type, n->outputs.items[0]->type);
  if (!cpu_kernels_portable.map->operators[n->op]) return false;
  bool logical = n->op >= OP_LOGICAL_AND && n->op <= OP_LOGICAL_XOR;
  for (int i = 0; i < n->inputs.count; i++) {
    data_type type = n->inputs.items[i]->type;
    bool condition = logical || (n->op == OP_WHERE && i == 0);
    if (condition ? type_bits(type) != 8 : type != WEFT_FLOAT32) return false;
  }
  return true;
}

void program_clamp_bounds(const node *n, float *out_low, float *out_high) {
  const clamp_options *o = n->options;
  *out_low = n->op == OP_RELU ? 0 : (float)number_real(o->min, -INFINITY);
  *out_high = n->op == OP_RELU ? INFINITY : (float)number_real(o->max, INFINITY);
}

static instruction compile_link(const chain_link *link, const map_kernels *kernels) {
  const node *n = link->node;
  instruction result = {kernels->operators[n->op],
                        n->inputs.count,
                        {link->operands[0], link->operands[1], link->operands[2]}};
  if (n->op == OP_CAST) {
    data_type type = n->outputs.items[0]->type;
    result.function = kernels->casts[type];
    result.alpha = (float)type_lowest(type);
    result.beta = (float)type_highest(type);
  } else if (n->op == OP_CLAMP) {
    program_clamp_bounds(n, &result.alpha, &result.beta);
  } else if (n->options) {
    const alpha_beta_options *o = n->options;
    result.alpha = (float)o->alpha;
    result.beta = (float)o->beta;
  }
  return result;
}

/* A product that only the next instruction's sum reads joins it. A scale and shift then read and
 * write memory in one loop, which overlaps their waits. */
static void join_products(const chain *c, program *p) {
  for (int i = 1; i < p->count; i++) {
    instruction *product = &p->code[i - 1], *sum = &p->code[i];
    const node *n = c->links[i - 1].node;
    if (n->op != OP_MUL || n->outputs.items[0]->uses != 1 || c->links[i].node->op != OP_ADD)
      continue;
    const int side = sum->operands[1] == CHAIN_MAX_LEAVES + i - 1;
    if (sum->operands[side] != CHAIN_MAX_LEAVES + i - 1) continue;
    *sum = (instruction){p->kernels->multiply_add,
                         3,
                         {product->operands[0], product->operands[1], sum->operands[!side]}};
    *product = (instruction){0};
  }
}

static bool is_number(const chain *c, int slot, float *out_number) {
  double x;
  if (slot >= CHAIN_MAX_LEAVES || !value_scalar(c->leaves[slot], &x)) return false;
  *out_number = (float)x;
  return true;
}

/* Sums and products with constant numbers hold them, and so read one operand. A scale of 1 and a
 * shift of -0 change nothing. */
static void hold_numbers(const chain *c, const map_kernels *kernels, instruction *code) {
  const bool adds = code->function == kernels->operators[OP_ADD];
  const bool does_both = code->function == kernels->multiply_add;
  if (!adds && !does_both && code->function != kernels->operators[OP_MUL]) return;
  float held, shift = -0.f;
  const bool is_first = is_number(c, code->operands[0], &held);
  if (!is_first && !is_number(c, code->operands[1], &held)) return;
  if (does_both && !is_number(c, code->operands[2], &shift)) return;
  *code = (instruction){kernels->scale_shift,
                        1,
                        {code->operands[is_first]},
                        .alpha = adds ? 1 : held,
                        .beta = adds ? held : shift};
}

/* Networks for text follow each hardSwish with a learned scale and shift. */
static void join_hard_swish(const chain *c, program *p, instruction *code) {
  const int link = code->operands[0] - CHAIN_MAX_LEAVES;
  if (code->function != p->kernels->scale_shift || link < 0) return;
  const node *n = c->links[link].node;
  if (n->op != OP_HARD_SWISH || n->outputs.items[0]->uses != 1) return;
  code->function = p->kernels->scaled_hard_swish;
  code->operands[0] = p->code[link].operands[0];
  p->code[link] = (instruction){0};
}

void program_compile(const chain *c, const map_kernels *kernels, program *out_program) {
  *out_program = (program){kernels, c->leaf_count, c->link_count};
  int last_use[PROGRAM_SLOTS] = {0}, busy_until[CHAIN_MAX_LINKS] = {0};
  for (int i = 0; i < c->link_count; i++)
    out_program->code[i] = compile_link(&c->links[i], kernels);
  join_products(c, out_program);
  for (int i = 0; i < c->link_count; i++) {
    hold_numbers(c, kernels, &out_program->code[i]);
    join_hard_swish(c, out_program, &out_program->code[i]);
  }
  for (int i = 0; i < c->link_count; i++) {
    const instruction *code = &out_program->code[i];
    out_program->passes += code->function != NULL;
    for (int k = 0; k < code->operand_count; k++) {
      last_use[code->operands[k]] = i;
      out_program->read_slots |= 1u << code->operands[k];
    }
  }
  for (int i = 0; i < c->link_count; i++) {
    int place = 0;
    while (busy_until[place] > i) place++;
    busy_until[place] = last_use[CHAIN_MAX_LEAVES + i];
    out_program->code[i].place = CHAIN_MAX_LEAVES + place;
  }
}

typedef struct {
  const float *data;
  int64_t stride;
} slot;

static void load_rows(const program *p, plane leaf, affine quantization, int64_t rows,
                      int64_t columns, float *place) {
  if (quantization.scale != 0 && leaf.column_stride == 1) {
    p->bytes->bytes_to_floats(
        &(row_transfer){leaf.data, place, rows, columns, leaf.row_stride, columns}, quantization);
    return;
  }
  for (int64_t row = 0; row < rows; row++) {
    p->kernels->load(leaf.type, plane_at(leaf, row, 0).data, leaf.column_stride, columns,
                     place + row * columns);
  }
  for (int64_t i = 0; quantization.scale != 0 && i < rows * columns; i++) {
    place[i] = (place[i] - (float)quantization.zero) * quantization.scale;
  }
}

/* A leaf that is the same for every piece is converted only for the first, which is the largest. */
static slot load_leaf(const program *p, plane leaf, affine quantization, int64_t rows,
                      int64_t columns, bool first, float *place) {
  if (leaf.type == WEFT_FLOAT32 && (leaf.column_stride == 1 || columns == 1)) {
    return (slot){leaf.data, leaf.row_stride};
  }
  if (leaf.row_stride == 0) {
    if (first || leaf.column_stride) load_rows(p, leaf, quantization, 1, columns, place);
    return (slot){place, 0};
  }
  load_rows(p, leaf, quantization, rows, columns, place);
  return (slot){place, columns};
}

static void run_piece(const program *p, slot *slots, plane result, int64_t rows, int64_t columns,
                      float *scratch) {
  map_args args = {0};
  for (int i = 0; i < p->count; i++) {
    const instruction *code = &p->code[i];
    if (!code->function) continue;
    bool direct = i == p->count - 1 && result.type == WEFT_FLOAT32;
    args.out = direct ? result.data : scratch + code->place * PROGRAM_PIECE;
    args.out_stride = direct ? result.row_stride : columns;
    bool is_one_run = args.out_stride == columns;
    for (int k = 0; k < code->operand_count; k++) {
      args.in[k] = slots[code->operands[k]].data;
      args.in_strides[k] = slots[code->operands[k]].stride;
      is_one_run &= args.in_strides[k] == columns;
    }
    args.rows = is_one_run ? 1 : rows;
    args.columns = is_one_run ? rows * columns : columns;
    args.alpha = code->alpha;
    args.beta = code->beta;
    if (i == p->count - 1 && code->function == p->kernels->casts[WEFT_FLOAT16] &&
        result.type == WEFT_FLOAT16) {
      args.out = (float *)args.in[0]; /* storing it rounds it */
      args.out_stride = args.in_strides[0];
      break;
    }
    code->function(&args);
    slots[CHAIN_MAX_LEAVES + i] = (slot){args.out, args.out_stride};
  }
  if (p->result_quantization.scale != 0) {
    p->bytes->floats_to_bytes(
        &(row_transfer){args.out, result.data, rows, columns, columns, result.row_stride},
        p->result_quantization);
    return;
  }
  for (int64_t row = 0; result.type != WEFT_FLOAT32 && row < rows; row++) {
    p->kernels->store(result.type, args.out + row * args.out_stride, columns,
                      plane_at(result, row, 0).data);
  }
}

static bool needs_scratch(const program *p, const plane *leaves, plane result) {
  bool needs = p->passes > 1 || result.type != WEFT_FLOAT32;
  for (int i = 0; i < p->leaf_count; i++) {
    needs |=
        program_reads(p, i) && (leaves[i].type != WEFT_FLOAT32 || leaves[i].column_stride != 1);
  }
  return needs;
}

/* Whether the rows are too short to fill vectors, and can be joined into one. */
static bool joins_rows(const program *p, const plane *leaves, plane result, int64_t rows,
                       int64_t columns) {
  bool joins = columns <= SHORT_ROW && rows > 1 && result.row_stride == columns;
  for (int i = 0; joins && i < p->leaf_count; i++)
    joins = !program_reads(p, i) || leaves[i].type == WEFT_FLOAT32;
  return joins;
}

static const float *joined_rows(plane leaf, int64_t rows, int64_t columns, float *place) {
  const float *from = leaf.data;
  if (leaf.row_stride == columns && leaf.column_stride == 1) return from;
  for (int64_t column = 0; column < columns; column++) {
    for (int64_t row = 0; row < rows; row++) {
      place[row * columns + column] = from[row * leaf.row_stride + column * leaf.column_stride];
    }
  }
  return place;
}

static void run_joined(const program *p, const plane *leaves, plane result, int64_t rows,
                       int64_t columns, float *scratch) {
  slot slots[PROGRAM_SLOTS];
  for (int64_t row = 0, height; row < rows; row += height) {
    height = min_i64(PROGRAM_PIECE / SHORT_ROW, rows - row);
    for (int i = 0; i < p->leaf_count; i++) {
      if (!program_reads(p, i)) continue;
      slots[i] = (slot){
          joined_rows(plane_at(leaves[i], row, 0), height, columns, scratch + i * PROGRAM_PIECE)};
    }
    run_piece(p, slots, plane_at(result, row, 0), 1, height * columns, scratch);
  }
}

/* Whether the program is a cast to float32, which needs no stop in scratch memory. */
static bool only_loads(const program *p, const plane *leaves, plane result) {
  return p->count == 1 && p->code->function == p->kernels->casts[WEFT_FLOAT32] &&
         result.type == WEFT_FLOAT32 && leaves->column_stride == 1 &&
         p->leaf_quantizations->scale == 0;
}

static float row_number(plane leaf, int64_t row) {
  return *(const float *)plane_at(leaf, row, 0).data;
}

/* Runs x * scale + shift or (x - mean) * scale + shift, as normalisations of channels-first images
 * are, without spreading each row's numbers over it. False for any other program. */
static bool scale_rows(const program *p, const plane *leaves, plane result, int64_t rows,
                       int64_t columns) {
  const bool centres = p->count == 3 && p->code->function == p->kernels->operators[OP_SUB];
  const instruction *last = &p->code[1 + centres];
  if (p->count != 2 + centres || last->function != p->kernels->multiply_add ||
      result.type != WEFT_FLOAT32 || columns < GATHERED_COLUMNS) {
    return false;
  }
  const int first = last->operands[0];
  const int side = first < CHAIN_MAX_LEAVES && (centres || leaves[first].column_stride == 0);
  if (centres && last->operands[side] != CHAIN_MAX_LEAVES) return false;
  const int in[] = {centres ? p->code->operands[0] : last->operands[side], last->operands[!side],
                    last->operands[2], p->code->operands[1]};
  for (int k = 0; k < 3 + centres; k++) {
    if (in[k] >= CHAIN_MAX_LEAVES || leaves[in[k]].type != WEFT_FLOAT32 ||
        leaves[in[k]].column_stride != (k == 0)) {
      return false;
    }
  }
  for (int64_t row = 0; row < rows; row++) {
    for (int64_t column = 0; column < columns; column += PROGRAM_PIECE) {
      map_args args = {1, min_i64(PROGRAM_PIECE, columns - column),
                       plane_at(result, row, column).data,
                       .in = {plane_at(leaves[in[0]], row, column).data}, .alpha = 1};
      if (centres) {
        args.beta = -row_number(leaves[in[3]], row);
        p->kernels->scale_shift(&args);
        args.in[0] = args.out;
      }
      args.alpha = row_number(leaves[in[1]], row);
      args.beta = row_number(leaves[in[2]], row);
      p->kernels->scale_shift(&args);
    }
  }
  return true;
}

void program_run(const program *p, const plane *leaves, plane result, int64_t rows, int64_t columns,
                 float *scratch) {
  if (joins_rows(p, leaves, result, rows, columns)) {
    run_joined(p, leaves, result, rows, columns, scratch);
    return;
  }
  if (scale_rows(p, leaves, result, rows, columns)) return;
  if (only_loads(p, leaves, result)) {
    for (int64_t row = 0; row < rows; row++) {
      p->kernels->load(leaves->type, plane_at(*leaves, row, 0).data, 1, columns,
                       plane_at(result, row, 0).data);
    }
    return;
  }
  int64_t width = min_i64(columns, PROGRAM_PIECE);
  for (int i = 0; i < p->leaf_count && rows > 1; i++) {
    if (program_reads(p, i) && leaves[i].column_stride > 1)
      width = min_i64(width, GATHERED_COLUMNS);
  }
  int64_t height = needs_scratch(p, leaves, result) ? PROGRAM_PIECE / max_i64(width, 1) : rows;
  slot slots[PROGRAM_SLOTS];
  for (int64_t row = 0; row < rows; row += height) {
    for (int64_t column = 0; column < columns; column += width) {
      int64_t h = min_i64(height, rows - row), w = min_i64(width, columns - column);
      for (int i = 0; i < p->leaf_count; i++) {
        if (!program_reads(p, i)) continue;
        /* One number for the whole row is still there from its first piece. */
        if (column > 0 && h == 1 && leaves[i].column_stride == 0 &&
            slots[i].data == scratch + i * PROGRAM_PIECE)
          continue;
        slots[i] = load_leaf(p, plane_at(leaves[i], row, column), p->leaf_quantizations[i], h, w,
                             row == 0 && column == 0, scratch + i * PROGRAM_PIECE);
      }
      run_piece(p, slots, plane_at(result, row, column), h, w, scratch);
    }
  }
}
