/* Runs a function of dense runs of elements over tensors of any types and strides. */
#ifndef WEFT_BACKENDS_CPU_ELEMENTWISE_TYPED_MAP_H
#define WEFT_BACKENDS_CPU_ELEMENTWISE_TYPED_MAP_H

#include "backends/cpu/common/cpu.h"
#include "backends/cpu/kernels/integer.h"
#include "backends/cpu/parallel/tiling.h"

enum { TYPED_TILE = 2048, TYPED_TEMPORARIES = 3, TYPED_SPARE_BYTES = 1 << 16 };

typedef struct {
  const cpu_kernels *kernels;
  const void *context;
  void *out;
  const void *in[TILING_OPERANDS - 1];
  void *temporaries[TYPED_TEMPORARIES]; /* each holds `count` elements of any type */
  /* A multiple of ELEMENT_RUN. The last few elements may be padding. */
  int64_t count;
  unsigned uniform; /* a bit for each input whose elements are all the same, but for the padding */
  char *spare;      /* TYPED_SPARE_BYTES more */
} typed_run;

typedef void typed_function(const typed_run *run);

/* Asks for the thread scratch that typed_map uses. */
weft_status typed_map_bind(step_call *call);

/* The first operand is the dense output, and the others broadcast to it. They are changed. */
void typed_map(const step_call *call, tensor *operands, int count, typed_function *function,
               const void *context);

/* The same, where an element costs `cycles` beyond moving it. */
void typed_map_costing(const step_call *call, tensor *operands, int count, typed_function *function,
                       const void *context, double cycles);

/* A step that reads strided views of the node's inputs. */
step *typed_map_add_step(lowering *l, const step_kind *kind, const node *n, size_t compiled_bytes);

/* The index of a type in the kernels' tables by size. */
static inline int size_class(data_type type) {
  return __builtin_ctz((unsigned)type_bits(type) / 8);
}

/* `operation` is the unsigned one, and `type` is no float. */
static inline binary_kernel *binary_kernel_of(const cpu_kernels *k, integer_operation operation,
                                              data_type type) {
  return k->integer
      ->binary[size_class(type)][operation + (operation >= INTEGER_LESS && type_is_signed(type))];
}

#endif
