import * as weftnn from "./index.cjs";

declare global {
  interface Navigator {
    readonly ml: weftnn.ML;
  }
  var navigator: Navigator;
  var ML: typeof weftnn.ML;
  type ML = weftnn.ML;
  var MLContext: typeof weftnn.MLContext;
  type MLContext = weftnn.MLContext;
  var MLGraph: typeof weftnn.MLGraph;
  type MLGraph = weftnn.MLGraph;
  var MLGraphBuilder: typeof weftnn.MLGraphBuilder;
  type MLGraphBuilder = weftnn.MLGraphBuilder;
  var MLOperand: typeof weftnn.MLOperand;
  type MLOperand = weftnn.MLOperand;
  var MLTensor: typeof weftnn.MLTensor;
  type MLTensor = weftnn.MLTensor;
}
