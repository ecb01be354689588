import { MLOperators, MLOperatorLimits } from "./operators.cjs";
export type * from "./operators.cjs";
export * from "../../onnxruntime/node/index.cjs";

/** The specification's types, and the two 4-bit ones. */
export type MLOperandDataType =
  | "float32" | "float16" | "int32" | "uint32" | "int64" | "uint64" | "int8" | "uint8" | "int4" | "uint4";
export type MLPowerPreference = "default" | "high-performance" | "low-power";
export type MLNumber = number | bigint;
export type MLNamedOperands = Record<string, MLOperand>;
export type MLNamedTensors = Record<string, MLTensor>;
type BufferSource = ArrayBufferLike | ArrayBufferView;

export interface DeviceOptions {
  /** Such as "cpu" or "cuda:0". */
  device?: string;
  /** By default, as many as the physical cores that the process may use. */
  threads?: number;
  /** Computes float products on the CPU term by term, with no method such as Winograd's. */
  plainSums?: boolean;
}

export interface MLContextOptions extends DeviceOptions {
  powerPreference?: MLPowerPreference;
  accelerated?: boolean;
}

export interface MLContextLostInfo {
  message: string;
}

export interface MLOperandDescriptor {
  dataType: MLOperandDataType;
  shape: readonly number[];
}

export interface MLTensorDescriptor extends MLOperandDescriptor {
  readable?: boolean;
  writable?: boolean;
}

export interface MLTensorLimits {
  dataTypes: MLOperandDataType[];
  rankRange: { min: number; max: number };
}

export interface MLOpSupportLimits extends MLOperatorLimits {
  preferredInputLayout: "nchw" | "nhwc";
  maxTensorByteLength: number;
  input: MLTensorLimits;
  constant: MLTensorLimits;
  output: MLTensorLimits;
}

export const ml: ML;

export class ML {
  private constructor();
  createContext(options?: MLContextOptions): Promise<MLContext>;
}

export class MLContext {
  private constructor();
  readonly accelerated: boolean;
  readonly lost: Promise<MLContextLostInfo>;
  createTensor(descriptor: MLTensorDescriptor): Promise<MLTensor>;
  createConstantTensor(descriptor: MLOperandDescriptor, inputData: BufferSource): Promise<MLTensor>;
  writeTensor(tensor: MLTensor, inputData: BufferSource): void;
  readTensor(tensor: MLTensor): Promise<ArrayBuffer>;
  readTensor(tensor: MLTensor, outputData: BufferSource): Promise<undefined>;
  dispatch(graph: MLGraph, inputs: MLNamedTensors, outputs: MLNamedTensors): void;
  opSupportLimits(): MLOpSupportLimits;
  destroy(): void;
}

export class MLGraph {
  private constructor();
  destroy(): void;
}

export class MLOperand {
  private constructor();
  readonly dataType: MLOperandDataType;
  readonly shape: readonly number[];
}

export class MLTensor {
  private constructor();
  readonly dataType: MLOperandDataType;
  readonly shape: readonly number[];
  readonly readable: boolean;
  readonly writable: boolean;
  readonly constant: boolean;
  destroy(): void;
}

export interface MLGraphBuilder extends MLOperators {}
export class MLGraphBuilder {
  constructor(context: MLContext);
  input(name: string, descriptor: MLOperandDescriptor): MLOperand;
  constant(descriptor: MLOperandDescriptor, buffer: BufferSource): MLOperand;
  constant(dataType: MLOperandDataType, value: MLNumber): MLOperand;
  constant(tensor: MLTensor): MLOperand;
  build(outputs: MLNamedOperands): Promise<MLGraph>;
}

/** The types that a model file's inputs and outputs may have. */
export type DataType = MLOperandDataType | "bool" | "float64" | "int16" | "uint16" | "bfloat16";

export type TypedArray =
  | Float32Array | Float64Array | Int8Array | Int16Array | Int32Array | BigInt64Array
  | Uint8Array | Uint16Array | Uint32Array | BigUint64Array;

/** The type and shape of a sequence are those of its items, and those of a map are its values'. */
export interface ModelPort {
  readonly name: string;
  readonly dataType: DataType | "string";
  /** Absent for a tensor. */
  readonly kind?: "sequence" | "map" | "mapSequence";
  readonly optional?: true;
  readonly keyType?: "int64" | "string";
  /** A dynamic size is a name or an expression. Absent if only a run can tell the rank. */
  readonly shape?: readonly (number | string)[];
}

/** `shape` may be left out if the input has at most one dynamic size. */
export type TensorInput =
  | ArrayBufferView
  | readonly string[]
  | { data: ArrayBufferView | readonly string[]; shape?: readonly number[] };

export type MapInput =
  | ReadonlyMap<string | number | bigint, string | number | bigint>
  | { readonly [key: string]: string | number | bigint };

/** A sequence is an array of tensors. An optional that has no value is null, or is left out. */
export type ModelInput = TensorInput | readonly TensorInput[] | MapInput | null | undefined;

export interface ModelOutput {
  dataType: DataType;
  shape: number[];
  data: TypedArray;
}

export interface StringOutput {
  dataType: "string";
  shape: number[];
  data: string[];
}

/** In ascending order of keys. An int64 is a BigInt. */
export type MapOutput = Map<string | bigint, string | number | bigint>;

/** An output of any kind. `run` assumes tensors of numbers unless it is told, as in
 * `run<{ label: StringOutput; probabilities: MapOutput[] }>(inputs)`. */
export type ModelValue =
  | ModelOutput | StringOutput | ModelOutput[] | StringOutput[] | MapOutput | MapOutput[] | null;

export interface ModelOptions extends DeviceOptions {
  /** Sizes at which to fix named dynamic dimensions. */
  dims?: Record<string, number>;
  /** A folder that keeps the compiled model for later loads. By default, WEFT_MODEL_CACHE. */
  cache?: string;
  /** Once it aborts, the load rejects with its reason. */
  signal?: AbortSignal;
  /** Called as each file arrives from a URL, the last time with `loaded` equal to `total`. */
  onProgress?: (progress: DownloadProgress) => void;
}

/** In bytes. `total` is undefined while the file's size is not known. */
export interface DownloadProgress {
  url: string;
  loaded: number;
  total: number | undefined;
}

export interface RunOptions {
  /** Once it aborts, the run stops or never starts, and rejects with its reason. */
  signal?: AbortSignal;
  /** The milliseconds of computing after which the run stops, with a `TimeoutError`. */
  timeout?: number;
}

/** A sequence of runs of one model. Calls take effect in the order in which they are made. */
export interface State {
  /** As a model's `run`, without the tied inputs and outputs. A failure changes no state. */
  run<Outputs extends Record<string, ModelValue> = Record<string, ModelOutput>>(
    inputs: Record<string, ModelInput>,
    options?: RunOptions,
  ): Promise<Outputs>;
  /** Returns to the start: zeros, and empty caches. */
  reset(): Promise<void>;
  /** A copy of what the next run will have for a tied input. */
  read(name: string): Promise<ModelOutput>;
  write(name: string, value: ModelInput): Promise<void>;
  /** How much of the state the last run copied or rewrote: 0 if all of it grew in place. */
  readonly bytesCopied: number;
  destroy(): void;
}

export interface Model {
  readonly inputs: readonly ModelPort[];
  readonly outputs: readonly ModelPort[];
  readonly metadata: Record<string, string>;
  run<Outputs extends Record<string, ModelValue> = Record<string, ModelOutput>>(
    inputs: Record<string, ModelInput>,
    options?: RunOptions,
  ): Promise<Outputs>;
  /** A new state, in which each output named in `pairs` is an input of the next run. */
  tie(pairs: Record<string, string>): State;
  /** Frees the model, after the runs that are pending and once its states are gone. */
  destroy(): void;
}

/** What runs the models: the native addon, or WebAssembly. */
export const engine: "native" | "wasm";

/** Loads and compiles a model from a path, a URL or the file's bytes. */
export function loadModel(
  source: string | { readonly href: string } | ArrayBufferLike | Uint8Array,
  options?: ModelOptions,
): Promise<Model>;

/** Caps the bytes that the engine holds in this process; 0 removes the cap. */
export function setMemoryLimit(bytes: number): void;
/** The bytes that the engine holds now. */
export function memoryInUse(): number;
