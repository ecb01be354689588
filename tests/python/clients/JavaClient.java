// An ordinary user of com.microsoft.onnxruntime. Usage: JavaClient MODEL TRACE_PREFIX
import ai.onnxruntime.OnnxMap;
import ai.onnxruntime.OnnxTensor;
import ai.onnxruntime.OrtEnvironment;
import ai.onnxruntime.OrtException;
import ai.onnxruntime.OrtSession;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;

public class JavaClient {
  public static void main(String[] arguments) throws OrtException {
    OrtEnvironment environment = OrtEnvironment.getEnvironment();
    System.out.println("library " + environment.getEpDevices().get(0).getEpVendor());
    System.out.println("cpu " + OrtEnvironment.getAvailableProviders().toString().contains("CPU"));
    OrtSession.SessionOptions options = new OrtSession.SessionOptions();
    options.setIntraOpNumThreads(2);
    options.addCPU(true);
    options.enableProfiling(arguments[1]);
    float[][] rows = {{0, 0.25f, 0.5f, 0.75f}, {1, 1.25f, 1.5f, 1.75f}};
    try (OrtSession session = environment.createSession(arguments[0], options);
        OnnxTensor x = OnnxTensor.createTensor(environment, rows);
        OnnxTensor text = OnnxTensor.createTensor(environment, new String[] {"warp", "weft"});
        OrtSession.Result result = session.run(Map.of("x", x, "text", text))) {
      session.getInputInfo().values().forEach(port -> System.out.println("port " + port));
      session.getOutputInfo().values().forEach(port -> System.out.println("port " + port));
      System.out.println("licence " + session.getMetadata().getCustomMetadata());
      for (float[] row : (float[][]) result.get("y").get().getValue())
        for (float number : row) System.out.println("y " + number);
      System.out.println("twice " + List.of((String[]) result.get("twice").get().getValue()));
      for (Object row : (List<?>) result.get("classes").get().getValue())
        new TreeMap<>(((OnnxMap) row).getValue())
            .forEach((key, number) -> System.out.println("class " + key + " " + number));
      try {
        session.run(Map.of("x", text, "text", x));
      } catch (OrtException error) {
        System.out.println("swapped " + error.getCode());
      }
      System.out.println("trace " + session.endProfiling());
    }
  }
}
