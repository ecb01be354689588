#include "backends/gpu/drivers/cublas.h"

#include "base/error.h"
#include "base/library.h"
#include "base/system.h"

enum { REAL_32F = 0, COMPUTE_32F = 68, COMPUTE_32F_FAST_TF32 = 77, STATUS_ALLOC_FAILED = 3 };

typedef struct {
  int (*create)(cublas_session **);
  int (*destroy)(cublas_session *);
  int (*create_product)(void **, int compute_type, int scale_type);
  int (*destroy_product)(void *);
  int (*create_layout)(void **, int type, uint64_t rows, uint64_t columns, int64_t leading);
  int (*destroy_layout)(void *);
  int (*multiply)(cublas_session *, void *product, const float *alpha, cuda_pointer a,
                  void *a_layout, cuda_pointer b, void *b_layout, const float *beta, cuda_pointer c,
                  void *c_layout, cuda_pointer d, void *d_layout, const void *algorithm,
                  void *workspace, size_t workspace_bytes, cuda_stream);
} cublas_api;

static cublas_api api;
static bool loaded;

static void load_once(void) {
  static const char *const names[] = {"libcublasLt.so.13", "libcublasLt.so.12", NULL};
  static const library_search search = {"WEFT_CUBLASLT_LIBRARY", names, cuda_folders};
  static const library_symbol symbols[] = {
      {"cublasLtCreate", offsetof(cublas_api, create)},
      {"cublasLtDestroy", offsetof(cublas_api, destroy)},
      {"cublasLtMatmulDescCreate", offsetof(cublas_api, create_product)},
      {"cublasLtMatmulDescDestroy", offsetof(cublas_api, destroy_product)},
      {"cublasLtMatrixLayoutCreate", offsetof(cublas_api, create_layout)},
      {"cublasLtMatrixLayoutDestroy", offsetof(cublas_api, destroy_layout)},
      {"cublasLtMatmul", offsetof(cublas_api, multiply)},
      {NULL}};
  void *library = NULL;
  loaded =
      library_open(&search, &library) == WEFT_OK && library_bind(library, symbols, &api) == WEFT_OK;
}

bool cublas_load(void) {
  static once loading = ONCE_INIT;
  once_run(&loading, load_once);
  return loaded;
}

weft_status cublas_multiply(cublas_session **session, cuda_stream stream,
                            const cuda_pointer matrices[3], const int32_t parameters[4]) {
  static const float one = 1;
  static const float zero = 0;
  int32_t rows = parameters[0];
  int32_t columns = parameters[1];
  int32_t depth = parameters[2];
  /* The library is column-major, so it computes the transposed result, from B and A. */
  const int32_t shapes[3][2] = {{depth, rows}, {columns, depth}, {columns, rows}};
  void *layouts[3] = {0};
  void *product = NULL;
  int result = *session ? 0 : api.create(session);
  if (result == 0) {
    result =
        api.create_product(&product, parameters[3] ? COMPUTE_32F_FAST_TF32 : COMPUTE_32F, REAL_32F);
  }
  for (int i = 0; i < 3 && result == 0; i++) {
    result = api.create_layout(&layouts[i], REAL_32F, (uint64_t)shapes[i][0],
                               (uint64_t)shapes[i][1], shapes[i][0]);
  }
  if (result == 0) {
    result = api.multiply(*session, product, &one, matrices[1], layouts[1], matrices[0], layouts[0],
                          &zero, matrices[2], layouts[2], matrices[2], layouts[2], NULL, NULL, 0,
                          stream);
  }
  for (int i = 0; i < 3; i++) {
    if (layouts[i]) (void)api.destroy_layout(layouts[i]);
  }
  if (product) (void)api.destroy_product(product);
  if (result == 0) return WEFT_OK;
  return error_set(result == STATUS_ALLOC_FAILED ? WEFT_OUT_OF_MEMORY_ERROR : WEFT_OPERATION_ERROR,
                   "cuBLASLt failed with status %d on a product of [%d, %d] and [%d, %d]", result,
                   rows, depth, depth, columns);
}

void cublas_close(cublas_session *session) {
  if (session) (void)api.destroy(session);
}
