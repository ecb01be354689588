// An ordinary user of ONNX Runtime's C++ wrapper. Usage: client MODEL TRACE_PREFIX
#include <onnxruntime_cxx_api.h>

#include <cstdio>

static void print_floats(const char *label, const Ort::Value &tensor) {
  const size_t count = tensor.GetTensorTypeAndShapeInfo().GetElementCount();
  for (size_t i = 0; i < count; i++)
    std::printf("%s %g\n", label, tensor.GetTensorData<float>()[i]);
}

int main(int, char **arguments) {
  std::printf("library %s\n", Ort::GetVersionString().c_str());
  Ort::Env environment(ORT_LOGGING_LEVEL_FATAL);
  Ort::SessionOptions options;
  options.SetIntraOpNumThreads(2).EnableProfiling(arguments[2]);
  Ort::Session session(environment, arguments[1], options);
  Ort::AllocatorWithDefaultOptions allocator;
  for (size_t i = 0; i < session.GetInputCount(); i++) {
    const Ort::TypeInfo type = session.GetInputTypeInfo(i);
    const auto tensor = type.GetTensorTypeAndShapeInfo();
    std::printf("port %s %d %s\n", session.GetInputNameAllocated(i, allocator).get(),
                tensor.GetElementType(), tensor.GetSymbolicDimensions()[0]);
  }

  const auto memory = Ort::MemoryInfo::CreateCpu(OrtArenaAllocator, OrtMemTypeDefault);
  float state[] = {0, 0.25, 0.5, 0.75, 1, 1.25, 1.5, 1.75};
  const int64_t shape[] = {2, 4};
  const char *words[] = {"warp", "wëft"};
  auto text = Ort::Value::CreateTensor(allocator, shape, 1, ONNX_TENSOR_ELEMENT_DATA_TYPE_STRING);
  text.FillStringTensor(words, 2);
  Ort::IoBinding binding(session);
  binding.BindInput("x", Ort::Value::CreateTensor<float>(memory, state, 8, shape, 2));
  binding.BindInput("text", text);
  for (int step = 0; step < 3; step++) {
    binding.BindOutput("twice", memory);
    binding.BindOutput("classes", memory);
    const auto y = Ort::Value::CreateTensor<float>(allocator, shape, 2);
    binding.BindOutput("y", y);
    session.Run(Ort::RunOptions(), binding);
    binding.SynchronizeOutputs();
    print_floats("y", y);
    binding.BindInput("x", y);
  }
  const auto outputs = binding.GetOutputValues();
  std::printf("%s %s\n", binding.GetOutputNames()[0].c_str(),
              outputs[0].GetStringTensorElement(1).c_str());
  print_floats("class", outputs[1].GetValue(1, allocator).GetValue(1, allocator));

  try {
    binding.BindOutput("y", Ort::Value::CreateTensor<int32_t>(allocator, shape, 2));
    session.Run(Ort::RunOptions(), binding);
  } catch (const Ort::Exception &error) {
    std::printf("refused %d\n", error.GetOrtErrorCode());
  }
  std::printf("trace %s\n", session.EndProfilingAllocated(allocator).get());
}
