/* Runs a model that has one input and a float32 output, and prints the largest element's index.
 *
 *   cc run_model.c $(pkg-config --cflags --libs weftnn) && ./a.out model.onnx input.npy */
#include <stdio.h>
#include <weftnn/weftnn.h>

int main(int argc, char **argv) {
  if (argc != 3) return fputs("usage: run_model MODEL INPUT.npy\n", stderr), 2;
  weft_model *model = NULL;
  weft_execution *execution = NULL;
  weft_tensor_file *input = NULL;
  weft_array output;

  weft_status status = weft_model_load(argv[1], NULL, &model);
  if (!status) status = weft_execution_create(model, &execution);
  if (!status) status = weft_tensor_file_load(argv[2], &input);
  if (!status) status = weft_execution_set_input(execution, 0, weft_tensor_file_array(input));
  if (!status) status = weft_execution_run(execution);
  if (!status) status = weft_execution_output(execution, 0, &output);

  size_t bytes = 0, best = 0;
  if (!status) status = weft_array_byte_size(&output, &bytes);
  if (status) fprintf(stderr, "%s\n", weft_error_message());
  if (bytes > 0 && output.type == WEFT_FLOAT32) {
    const float *scores = (const float *)output.data;
    for (size_t i = 1; i < bytes / sizeof *scores; i++) best = scores[i] > scores[best] ? i : best;
    printf("%s[%zu] = %g\n", weft_model_output(model, 0)->name, best, scores[best]);
  }
  weft_tensor_file_release(input);
  weft_execution_release(execution);
  weft_model_release(model);
  return status != WEFT_OK;
}
