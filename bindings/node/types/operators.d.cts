// Generated from the operator table by tools/generate_operators.py.
import { MLNumber, MLOperand, MLOperandDataType, MLTensorLimits } from "./index.cjs";

export interface MLOperatorOptions { label?: string }
export interface MLArgMinMaxOptions { label?: string, keepDimensions?: boolean,
    outputDataType?: MLOperandDataType }
export interface MLPool2dOptions { label?: string, windowDimensions?: readonly number[],
    padding?: readonly number[], strides?: readonly number[], dilations?: readonly number[],
    layout?: "nchw" | "nhwc", outputShapeRounding?: "floor" | "ceil",
    outputSizes?: readonly number[] }
export interface MLBatchNormalizationOptions { label?: string, scale?: MLOperand, bias?: MLOperand,
    axis?: number, epsilon?: number }
export interface MLClampOptions { label?: string, minValue?: MLNumber, maxValue?: MLNumber }
export interface MLConv2dOptions { label?: string, bias?: MLOperand, padding?: readonly number[],
    strides?: readonly number[], dilations?: readonly number[], groups?: number,
    inputLayout?: "nchw" | "nhwc", filterLayout?: "oihw" | "hwio" | "ohwi" | "ihwo" }
export interface MLConvTranspose2dOptions { label?: string, bias?: MLOperand,
    padding?: readonly number[], strides?: readonly number[], dilations?: readonly number[],
    outputPadding?: readonly number[], outputSizes?: readonly number[], groups?: number,
    inputLayout?: "nchw" | "nhwc", filterLayout?: "iohw" | "hwoi" | "ohwi" }
export interface MLCumulativeSumOptions { label?: string, exclusive?: boolean, reversed?: boolean }
export interface MLEluOptions { label?: string, alpha?: number }
export interface MLGatherOptions { label?: string, axis?: number }
export interface MLGatherElementsOptions { label?: string, axis?: number }
export interface MLGemmOptions { label?: string, c?: MLOperand, alpha?: number, beta?: number,
    aTranspose?: boolean, bTranspose?: boolean }
export interface MLGruOptions { label?: string, bias?: MLOperand, recurrentBias?: MLOperand,
    initialHiddenState?: MLOperand, returnSequence?: boolean,
    direction?: "forward" | "backward" | "both",
    activations?: readonly ("relu" | "sigmoid" | "tanh")[], resetAfter?: boolean,
    layout?: "zrn" | "rzn" }
export interface MLGruCellOptions { label?: string, bias?: MLOperand, recurrentBias?: MLOperand,
    resetAfter?: boolean, layout?: "zrn" | "rzn",
    activations?: readonly ("relu" | "sigmoid" | "tanh")[] }
export interface MLHardSigmoidOptions { label?: string, alpha?: number, beta?: number }
export interface MLInstanceNormalizationOptions { label?: string, scale?: MLOperand,
    bias?: MLOperand, epsilon?: number, layout?: "nchw" | "nhwc" }
export interface MLLayerNormalizationOptions { label?: string, scale?: MLOperand, bias?: MLOperand,
    axes?: readonly number[], epsilon?: number }
export interface MLLeakyReluOptions { label?: string, alpha?: number }
export interface MLLinearOptions { label?: string, alpha?: number, beta?: number }
export interface MLLstmOptions { label?: string, bias?: MLOperand, recurrentBias?: MLOperand,
    peepholeWeight?: MLOperand, initialHiddenState?: MLOperand, initialCellState?: MLOperand,
    returnSequence?: boolean, direction?: "forward" | "backward" | "both",
    activations?: readonly ("relu" | "sigmoid" | "tanh")[], layout?: "iofg" | "ifgo" }
export interface MLLstmCellOptions { label?: string, bias?: MLOperand, recurrentBias?: MLOperand,
    peepholeWeight?: MLOperand, layout?: "iofg" | "ifgo",
    activations?: readonly ("relu" | "sigmoid" | "tanh")[] }
export interface MLPadOptions { label?: string, mode?: "constant" | "edge" | "reflection",
    value?: MLNumber }
export interface MLReduceOptions { label?: string, axes?: readonly number[],
    keepDimensions?: boolean }
export interface MLResample2dOptions { label?: string, mode?: "nearest-neighbor" | "linear",
    scales?: readonly number[], sizes?: readonly number[], axes?: readonly number[] }
export interface MLReverseOptions { label?: string, axes?: readonly number[] }
export interface MLScatterElementsOptions { label?: string, axis?: number }
export interface MLSliceOptions { label?: string, strides?: readonly number[] }
export interface MLSplitOptions { label?: string, axis?: number }
export interface MLTransposeOptions { label?: string, permutation?: readonly number[] }
export interface MLTriangularOptions { label?: string, upper?: boolean, diagonal?: number }

export interface MLOperators {
  abs(input: MLOperand, options?: MLOperatorOptions): MLOperand;
  add(a: MLOperand, b: MLOperand, options?: MLOperatorOptions): MLOperand;
  argMax(input: MLOperand, axis: number, options?: MLArgMinMaxOptions): MLOperand;
  argMin(input: MLOperand, axis: number, options?: MLArgMinMaxOptions): MLOperand;
  averagePool2d(input: MLOperand, options?: MLPool2dOptions): MLOperand;
  batchNormalization(input: MLOperand, mean: MLOperand, variance: MLOperand,
    options?: MLBatchNormalizationOptions): MLOperand;
  cast(input: MLOperand, dataType: MLOperandDataType, options?: MLOperatorOptions): MLOperand;
  ceil(input: MLOperand, options?: MLOperatorOptions): MLOperand;
  clamp(input: MLOperand, options?: MLClampOptions): MLOperand;
  concat(inputs: readonly MLOperand[], axis: number, options?: MLOperatorOptions): MLOperand;
  conv2d(input: MLOperand, filter: MLOperand, options?: MLConv2dOptions): MLOperand;
  convTranspose2d(input: MLOperand, filter: MLOperand, options?: MLConvTranspose2dOptions):
    MLOperand;
  cos(input: MLOperand, options?: MLOperatorOptions): MLOperand;
  cumulativeSum(input: MLOperand, axis: number, options?: MLCumulativeSumOptions): MLOperand;
  dequantizeLinear(input: MLOperand, scale: MLOperand, zeroPoint: MLOperand,
    options?: MLOperatorOptions): MLOperand;
  div(a: MLOperand, b: MLOperand, options?: MLOperatorOptions): MLOperand;
  elu(input: MLOperand, options?: MLEluOptions): MLOperand;
  equal(a: MLOperand, b: MLOperand, options?: MLOperatorOptions): MLOperand;
  erf(input: MLOperand, options?: MLOperatorOptions): MLOperand;
  exp(input: MLOperand, options?: MLOperatorOptions): MLOperand;
  expand(input: MLOperand, newShape: readonly number[], options?: MLOperatorOptions): MLOperand;
  floor(input: MLOperand, options?: MLOperatorOptions): MLOperand;
  gather(input: MLOperand, indices: MLOperand, options?: MLGatherOptions): MLOperand;
  gatherElements(input: MLOperand, indices: MLOperand, options?: MLGatherElementsOptions):
    MLOperand;
  gatherND(input: MLOperand, indices: MLOperand, options?: MLOperatorOptions): MLOperand;
  gelu(input: MLOperand, options?: MLOperatorOptions): MLOperand;
  gemm(a: MLOperand, b: MLOperand, options?: MLGemmOptions): MLOperand;
  greater(a: MLOperand, b: MLOperand, options?: MLOperatorOptions): MLOperand;
  greaterOrEqual(a: MLOperand, b: MLOperand, options?: MLOperatorOptions): MLOperand;
  gru(input: MLOperand, weight: MLOperand, recurrentWeight: MLOperand, steps: number,
    hiddenSize: number, options?: MLGruOptions): MLOperand[];
  gruCell(input: MLOperand, weight: MLOperand, recurrentWeight: MLOperand, hiddenState: MLOperand,
    hiddenSize: number, options?: MLGruCellOptions): MLOperand;
  hardSigmoid(input: MLOperand, options?: MLHardSigmoidOptions): MLOperand;
  hardSwish(input: MLOperand, options?: MLOperatorOptions): MLOperand;
  identity(input: MLOperand, options?: MLOperatorOptions): MLOperand;
  instanceNormalization(input: MLOperand, options?: MLInstanceNormalizationOptions): MLOperand;
  isInfinite(a: MLOperand, options?: MLOperatorOptions): MLOperand;
  isNaN(a: MLOperand, options?: MLOperatorOptions): MLOperand;
  l2Pool2d(input: MLOperand, options?: MLPool2dOptions): MLOperand;
  layerNormalization(input: MLOperand, options?: MLLayerNormalizationOptions): MLOperand;
  leakyRelu(input: MLOperand, options?: MLLeakyReluOptions): MLOperand;
  lesser(a: MLOperand, b: MLOperand, options?: MLOperatorOptions): MLOperand;
  lesserOrEqual(a: MLOperand, b: MLOperand, options?: MLOperatorOptions): MLOperand;
  linear(input: MLOperand, options?: MLLinearOptions): MLOperand;
  log(input: MLOperand, options?: MLOperatorOptions): MLOperand;
  logicalAnd(a: MLOperand, b: MLOperand, options?: MLOperatorOptions): MLOperand;
  logicalNot(a: MLOperand, options?: MLOperatorOptions): MLOperand;
  logicalOr(a: MLOperand, b: MLOperand, options?: MLOperatorOptions): MLOperand;
  logicalXor(a: MLOperand, b: MLOperand, options?: MLOperatorOptions): MLOperand;
  lstm(input: MLOperand, weight: MLOperand, recurrentWeight: MLOperand, steps: number,
    hiddenSize: number, options?: MLLstmOptions): MLOperand[];
  lstmCell(input: MLOperand, weight: MLOperand, recurrentWeight: MLOperand, hiddenState: MLOperand,
    cellState: MLOperand, hiddenSize: number, options?: MLLstmCellOptions): MLOperand[];
  matmul(a: MLOperand, b: MLOperand, options?: MLOperatorOptions): MLOperand;
  max(a: MLOperand, b: MLOperand, options?: MLOperatorOptions): MLOperand;
  maxPool2d(input: MLOperand, options?: MLPool2dOptions): MLOperand;
  min(a: MLOperand, b: MLOperand, options?: MLOperatorOptions): MLOperand;
  mul(a: MLOperand, b: MLOperand, options?: MLOperatorOptions): MLOperand;
  neg(input: MLOperand, options?: MLOperatorOptions): MLOperand;
  notEqual(a: MLOperand, b: MLOperand, options?: MLOperatorOptions): MLOperand;
  pad(input: MLOperand, beginningPadding: readonly number[], endingPadding: readonly number[],
    options?: MLPadOptions): MLOperand;
  pow(a: MLOperand, b: MLOperand, options?: MLOperatorOptions): MLOperand;
  prelu(input: MLOperand, slope: MLOperand, options?: MLOperatorOptions): MLOperand;
  quantizeLinear(input: MLOperand, scale: MLOperand, zeroPoint: MLOperand,
    options?: MLOperatorOptions): MLOperand;
  reciprocal(input: MLOperand, options?: MLOperatorOptions): MLOperand;
  reduceL1(input: MLOperand, options?: MLReduceOptions): MLOperand;
  reduceL2(input: MLOperand, options?: MLReduceOptions): MLOperand;
  reduceLogSum(input: MLOperand, options?: MLReduceOptions): MLOperand;
  reduceLogSumExp(input: MLOperand, options?: MLReduceOptions): MLOperand;
  reduceMax(input: MLOperand, options?: MLReduceOptions): MLOperand;
  reduceMean(input: MLOperand, options?: MLReduceOptions): MLOperand;
  reduceMin(input: MLOperand, options?: MLReduceOptions): MLOperand;
  reduceProduct(input: MLOperand, options?: MLReduceOptions): MLOperand;
  reduceSum(input: MLOperand, options?: MLReduceOptions): MLOperand;
  reduceSumSquare(input: MLOperand, options?: MLReduceOptions): MLOperand;
  relu(input: MLOperand, options?: MLOperatorOptions): MLOperand;
  resample2d(input: MLOperand, options?: MLResample2dOptions): MLOperand;
  reshape(input: MLOperand, newShape: readonly number[], options?: MLOperatorOptions): MLOperand;
  reverse(input: MLOperand, options?: MLReverseOptions): MLOperand;
  roundEven(input: MLOperand, options?: MLOperatorOptions): MLOperand;
  scatterElements(input: MLOperand, indices: MLOperand, updates: MLOperand,
    options?: MLScatterElementsOptions): MLOperand;
  scatterND(input: MLOperand, indices: MLOperand, updates: MLOperand, options?: MLOperatorOptions):
    MLOperand;
  sigmoid(input: MLOperand, options?: MLOperatorOptions): MLOperand;
  sign(input: MLOperand, options?: MLOperatorOptions): MLOperand;
  sin(input: MLOperand, options?: MLOperatorOptions): MLOperand;
  slice(input: MLOperand, starts: readonly number[], sizes: readonly number[],
    options?: MLSliceOptions): MLOperand;
  softmax(input: MLOperand, axis: number, options?: MLOperatorOptions): MLOperand;
  softplus(input: MLOperand, options?: MLOperatorOptions): MLOperand;
  softsign(input: MLOperand, options?: MLOperatorOptions): MLOperand;
  split(input: MLOperand, splits: number | readonly number[], options?: MLSplitOptions):
    MLOperand[];
  sqrt(input: MLOperand, options?: MLOperatorOptions): MLOperand;
  sub(a: MLOperand, b: MLOperand, options?: MLOperatorOptions): MLOperand;
  tan(input: MLOperand, options?: MLOperatorOptions): MLOperand;
  tanh(input: MLOperand, options?: MLOperatorOptions): MLOperand;
  tile(input: MLOperand, repetitions: readonly number[], options?: MLOperatorOptions): MLOperand;
  transpose(input: MLOperand, options?: MLTransposeOptions): MLOperand;
  triangular(input: MLOperand, options?: MLTriangularOptions): MLOperand;
  where(condition: MLOperand, trueValue: MLOperand, falseValue: MLOperand,
    options?: MLOperatorOptions): MLOperand;
}

export interface MLOperatorLimits {
  abs: Record<"input" | "output", MLTensorLimits>;
  add: Record<"a" | "b" | "output", MLTensorLimits>;
  argMax: Record<"input" | "output", MLTensorLimits>;
  argMin: Record<"input" | "output", MLTensorLimits>;
  averagePool2d: Record<"input" | "output", MLTensorLimits>;
  batchNormalization: Record<"input" | "mean" | "variance" | "scale" | "bias" | "output", MLTensorLimits>;
  cast: Record<"input" | "output", MLTensorLimits>;
  ceil: Record<"input" | "output", MLTensorLimits>;
  clamp: Record<"input" | "output", MLTensorLimits>;
  concat: Record<"inputs" | "output", MLTensorLimits>;
  conv2d: Record<"input" | "filter" | "bias" | "output", MLTensorLimits>;
  convTranspose2d: Record<"input" | "filter" | "bias" | "output", MLTensorLimits>;
  cos: Record<"input" | "output", MLTensorLimits>;
  cumulativeSum: Record<"input" | "output", MLTensorLimits>;
  dequantizeLinear: Record<"input" | "scale" | "zeroPoint" | "output", MLTensorLimits>;
  div: Record<"a" | "b" | "output", MLTensorLimits>;
  elu: Record<"input" | "output", MLTensorLimits>;
  equal: Record<"a" | "b" | "output", MLTensorLimits>;
  erf: Record<"input" | "output", MLTensorLimits>;
  exp: Record<"input" | "output", MLTensorLimits>;
  expand: Record<"input" | "output", MLTensorLimits>;
  floor: Record<"input" | "output", MLTensorLimits>;
  gather: Record<"input" | "indices" | "output", MLTensorLimits>;
  gatherElements: Record<"input" | "indices" | "output", MLTensorLimits>;
  gatherND: Record<"input" | "indices" | "output", MLTensorLimits>;
  gelu: Record<"input" | "output", MLTensorLimits>;
  gemm: Record<"a" | "b" | "c" | "output", MLTensorLimits>;
  greater: Record<"a" | "b" | "output", MLTensorLimits>;
  greaterOrEqual: Record<"a" | "b" | "output", MLTensorLimits>;
  gru: Record<"input" | "weight" | "recurrentWeight" | "bias" | "recurrentBias" | "initialHiddenState" | "output0" | "output1", MLTensorLimits>;
  gruCell: Record<"input" | "weight" | "recurrentWeight" | "hiddenState" | "bias" | "recurrentBias" | "output", MLTensorLimits>;
  hardSigmoid: Record<"input" | "output", MLTensorLimits>;
  hardSwish: Record<"input" | "output", MLTensorLimits>;
  identity: Record<"input" | "output", MLTensorLimits>;
  instanceNormalization: Record<"input" | "scale" | "bias" | "output", MLTensorLimits>;
  isInfinite: Record<"a" | "output", MLTensorLimits>;
  isNaN: Record<"a" | "output", MLTensorLimits>;
  l2Pool2d: Record<"input" | "output", MLTensorLimits>;
  layerNormalization: Record<"input" | "scale" | "bias" | "output", MLTensorLimits>;
  leakyRelu: Record<"input" | "output", MLTensorLimits>;
  lesser: Record<"a" | "b" | "output", MLTensorLimits>;
  lesserOrEqual: Record<"a" | "b" | "output", MLTensorLimits>;
  linear: Record<"input" | "output", MLTensorLimits>;
  log: Record<"input" | "output", MLTensorLimits>;
  logicalAnd: Record<"a" | "b" | "output", MLTensorLimits>;
  logicalNot: Record<"a" | "output", MLTensorLimits>;
  logicalOr: Record<"a" | "b" | "output", MLTensorLimits>;
  logicalXor: Record<"a" | "b" | "output", MLTensorLimits>;
  lstm: Record<"input" | "weight" | "recurrentWeight" | "bias" | "recurrentBias" | "peepholeWeight" | "initialHiddenState" | "initialCellState" | "output0" | "output1" | "output2", MLTensorLimits>;
  lstmCell: Record<"input" | "weight" | "recurrentWeight" | "hiddenState" | "cellState" | "bias" | "recurrentBias" | "peepholeWeight" | "output0" | "output1", MLTensorLimits>;
  matmul: Record<"a" | "b" | "output", MLTensorLimits>;
  max: Record<"a" | "b" | "output", MLTensorLimits>;
  maxPool2d: Record<"input" | "output", MLTensorLimits>;
  min: Record<"a" | "b" | "output", MLTensorLimits>;
  mul: Record<"a" | "b" | "output", MLTensorLimits>;
  neg: Record<"input" | "output", MLTensorLimits>;
  notEqual: Record<"a" | "b" | "output", MLTensorLimits>;
  pad: Record<"input" | "output", MLTensorLimits>;
  pow: Record<"a" | "b" | "output", MLTensorLimits>;
  prelu: Record<"input" | "slope" | "output", MLTensorLimits>;
  quantizeLinear: Record<"input" | "scale" | "zeroPoint" | "output", MLTensorLimits>;
  reciprocal: Record<"input" | "output", MLTensorLimits>;
  reduceL1: Record<"input" | "output", MLTensorLimits>;
  reduceL2: Record<"input" | "output", MLTensorLimits>;
  reduceLogSum: Record<"input" | "output", MLTensorLimits>;
  reduceLogSumExp: Record<"input" | "output", MLTensorLimits>;
  reduceMax: Record<"input" | "output", MLTensorLimits>;
  reduceMean: Record<"input" | "output", MLTensorLimits>;
  reduceMin: Record<"input" | "output", MLTensorLimits>;
  reduceProduct: Record<"input" | "output", MLTensorLimits>;
  reduceSum: Record<"input" | "output", MLTensorLimits>;
  reduceSumSquare: Record<"input" | "output", MLTensorLimits>;
  relu: Record<"input" | "output", MLTensorLimits>;
  resample2d: Record<"input" | "output", MLTensorLimits>;
  reshape: Record<"input" | "output", MLTensorLimits>;
  reverse: Record<"input" | "output", MLTensorLimits>;
  roundEven: Record<"input" | "output", MLTensorLimits>;
  scatterElements: Record<"input" | "indices" | "updates" | "output", MLTensorLimits>;
  scatterND: Record<"input" | "indices" | "updates" | "output", MLTensorLimits>;
  sigmoid: Record<"input" | "output", MLTensorLimits>;
  sign: Record<"input" | "output", MLTensorLimits>;
  sin: Record<"input" | "output", MLTensorLimits>;
  slice: Record<"input" | "output", MLTensorLimits>;
  softmax: Record<"input" | "output", MLTensorLimits>;
  softplus: Record<"input" | "output", MLTensorLimits>;
  softsign: Record<"input" | "output", MLTensorLimits>;
  split: Record<"input" | "outputs", MLTensorLimits>;
  sqrt: Record<"input" | "output", MLTensorLimits>;
  sub: Record<"a" | "b" | "output", MLTensorLimits>;
  tan: Record<"input" | "output", MLTensorLimits>;
  tanh: Record<"input" | "output", MLTensorLimits>;
  tile: Record<"input" | "output", MLTensorLimits>;
  transpose: Record<"input" | "output", MLTensorLimits>;
  triangular: Record<"input" | "output", MLTensorLimits>;
  where: Record<"condition" | "trueValue" | "falseValue" | "output", MLTensorLimits>;
}
