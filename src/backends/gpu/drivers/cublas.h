/* Large float32 products through cuBLASLt, where it is installed. */
#ifndef WEFT_BACKENDS_GPU_DRIVERS_CUBLAS_H
#define WEFT_BACKENDS_GPU_DRIVERS_CUBLAS_H

#include "backends/gpu/drivers/cuda_api.h"
#include "weftnn/core.h"

typedef struct cublas_session cublas_session;

/* Whether the library is there. The first call loads it. */
bool cublas_load(void);

/* Starts a product of dense row-major matrices, as a gpu_launch describes it. Makes `*session` if
 * that is NULL. */
weft_status cublas_multiply(cublas_session **session, cuda_stream stream,
                            const cuda_pointer matrices[3], const int32_t parameters[4]);

/* NULL is fine. */
void cublas_close(cublas_session *session);

#endif
