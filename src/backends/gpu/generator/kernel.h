/* Writing one kernel's source.
 *
 * Sizes enter as dims. A symbolic one becomes an argument. A static one becomes a literal where
 * that pays for a compile of its own, and otherwise an argument too, so that small tensors of any
 * shape share their kernels. Indices are 32 bits wide.
 *
 * Nothing here needs checking call by call: whatever a device cannot do sets `declined`. Strings
 * live until kernel_free. */
#ifndef WEFT_BACKENDS_GPU_GENERATOR_KERNEL_H
#define WEFT_BACKENDS_GPU_GENERATOR_KERNEL_H

#include "backends/chain.h"
#include "backends/gpu/generator/dialect.h"

enum { KERNEL_MAX_INPUTS = 15, KERNEL_MAX_PARAMETERS = 128, KERNEL_NAME_SIZE = 48 };

/* Leaves room for the indices of the spare threads of the last group. */
enum { MAX_KERNEL_ELEMENTS = INT32_MAX - 65535 };

/* What the generator knows of a device. */
typedef struct {
  const dialect *dialect;
  int max_threads;         /* in a group */
  int max_buffers;         /* of a kernel, its output included */
  int shared_bytes;        /* of a group */
  int units;               /* groups that run at once, each at full speed */
  int64_t max_bytes;       /* of a buffer */
  unsigned excluded_tiles; /* a bit for each; lets tests and tuning reach any one of them */
  int max_turns; /* if not 0, the device silently ends a thread's loops after so many in all */
  bool has_int64;
  bool has_product_library; /* which may take a plain product in place of a tiled kernel */
  bool specialize;          /* whether large static sizes are worth a kernel of their own */
} gpu_target;

/* Whether a kernel can address `count` elements. */
static inline bool target_can_address(const gpu_target *target, data_type type, int64_t count) {
  return count <= MAX_KERNEL_ELEMENTS && (int64_t)type_bytes(type, count) <= target->max_bytes;
}

static inline bool target_can_loop(const gpu_target *target, int64_t turns) {
  return target->max_turns == 0 || turns <= target->max_turns;
}

/* `batches` products of [rows, depth] by [depth, columns]. */
typedef struct {
  dim batches, rows, columns, depth;
  /* If there is one product, of dense matrices: their positions among the kernel's inputs. */
  bool plain;
  int a_input, b_input;
} product_shape;

typedef struct {
  graph *graph;
  const gpu_target *target;
  map *packed; /* constants that were rearranged for an earlier step */

  /* What the step computes: `node`, then `tail` on its result. Either may be absent. */
  const node *node;
  const chain *tail;
  int fused_leaf; /* the tail's leaf that `node` makes, or -1 */
  view result;    /* where the last of them goes */

  /* A step's variants share their inputs. */
  const value *inputs[KERNEL_MAX_INPUTS];
  int input_count;

  /* A tiled product has a variant for each tile, and every other kernel only one. */
  bool is_product;
  product_shape product;

  /* The variant being written. */
  int variant;
  text body, shared;
  dim parameters[KERNEL_MAX_PARAMETERS];
  int parameter_count;
  int threads;
  dim groups;
  dim turns;  /* of a thread's loops whose length depends on sizes */
  bool large; /* worth wide accesses and literal sizes; starts from the result's size */
  bool declined;

  arena memory;
} kernel;

/* Starts a variant. */
void kernel_begin(kernel *k);

/* Appends the variant's heading and body. Its name is `stem` and a hash of all that. */
void kernel_end(kernel *k, const char *stem, char out_name[KERNEL_NAME_SIZE], text *out);
void kernel_free(kernel *k);

#define kernel_code(k, ...) text_format(&(k)->body, __VA_ARGS__)
#define kernel_text(k, ...) kernel_or_empty(arena_format(&(k)->memory, __VA_ARGS__))
static inline const char *kernel_or_empty(const char *string) {
  return string ? string : "";
}

/* Declares an array in the group's shared memory. */
void kernel_shared(kernel *k, const char *type, const char *name, int count);

/* ---- Expressions ---- */

const char *kernel_int(kernel *k, dim size);
const char *kernel_float(kernel *k, double x);
const char *kernel_number(kernel *k, data_type type, number x);

/* For a size that the kernel's own arithmetic reaches: refuses it unless it fits an int. */
void kernel_require_int(kernel *k, dim size);

/* Declares `const int name`. */
void kernel_size(kernel *k, const char *name, dim size);

/* The type that holds an element in a register: float, int, uint, i64 or u64. */
const char *kernel_type(kernel *k, data_type type);

/* `x`, of `type`'s register type, rounded or wrapped to what `type` can hold. */
const char *kernel_narrow(kernel *k, data_type type, const char *x);

/* ---- Views ---- */

/* `v` where it lies, seen through data movement. */
view kernel_view(kernel *k, const value *v);

/* `w` as it broadcasts to a shape. */
view kernel_broadcast(kernel *k, view w, int rank, const dim *shape);

/* If `w` is of a constant, a view of a dense copy; else `w`. */
view kernel_pack(kernel *k, view w);

/* The product of the sizes of axes `begin` to `end` - 1. */
dim kernel_span(kernel *k, const view *w, int begin, int end);

/* The offset of item `index`, counted row-major over axes `begin` to `end` - 1. */
const char *kernel_offset(kernel *k, const view *w, int begin, int end, const char *index);

/* The coordinate on `axis` of element `index` of a dense value of `w`'s shape. */
const char *kernel_coordinate(kernel *k, const view *w, int axis, const char *index);

/* Whether `w` is float32, and items 4n to 4n + 3 over those axes provably lie side by side at a
 * multiple of 16 bytes, whatever the other axes' coordinates. */
bool kernel_has_quads(kernel *k, const view *w, int begin, int end);
bool kernel_is_multiple(kernel *k, dim size, int factor);

/* The name of the buffer that holds `w`, and the index in it of the element at `offset`. */
const char *kernel_buffer(kernel *k, const view *w);
const char *kernel_index(kernel *k, const view *w, const char *offset);

/* The element at `offset`, in its register type. */
const char *kernel_load(kernel *k, const view *w, const char *offset);

/* Element `index`, counted row-major. */
const char *kernel_read(kernel *k, const view *w, const char *index);

/* Fills the float array `name` with `width` (1 or 4) items from `offset`. 4 needs quads. */
void kernel_load_floats(kernel *k, const char *name, const view *w, const char *offset, int width);

/* Writes `x` to the result at `offset`. */
void kernel_store(kernel *k, const char *offset, const char *x);

/* ---- Grids ---- */

/* The threads of a group for which any number would do. */
int kernel_group_size(const kernel *k);

/* Notes a loop over `count` items, `step` at a time, each of whose turns holds up to `inner` turns
 * of other loops. */
void kernel_count_turns(kernel *k, dim count, int step, int inner);

/* A float sum that can be this long for one thread is made in parts, to bound its rounding error.
 */
enum { LONG_SUM_TERMS = 16384, TERMS_PER_PART = 256 };

/* Whether a thread that takes every `step`th of `terms` may have such a sum. */
bool kernel_sum_is_long(const kernel *k, dim terms, int step);

/* A statement that adds the float variable `part` to `total`, and leaves in `part` what rounding
 * lost. */
void kernel_add_carrying(kernel *k, const char *total, const char *part);

/* Gives each of `count` items a thread, whose number is the int `name`. Excludes barriers. */
void kernel_for_each(kernel *k, const char *name, dim count);

/* Gives each `width` elements of the result a thread; the first one's index is `at`. */
void kernel_for_result(kernel *k, int width);

#endif
