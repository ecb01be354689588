// The functions of the C addon. Those that give a promise work on libuv's pool.
// ../../web/addon.cjs has the same on WebAssembly, where they work in a worker.
import type { DataType, MLOperandDataType, MLTensorLimits, ModelPort } from "../types/index.cjs";
import type { Download } from "./download.cjs";

export type Handle = object;
/** WebAssembly gives a promise. */
type Soon<T> = T | Promise<T>;
export type Entries<T> = [name: string, value: T][];
export type Operand = { id: bigint; dataType: MLOperandDataType; shape: readonly number[] };
export type Parameter = { name: string; kind: string; optional: boolean; limits?: MLTensorLimits };
export type Operator = {
  name: string;
  parameters: Parameter[];
  results: Parameter[];
  returnsList: boolean;
};
type Described = { dataType: DataType | "string"; shape: number[] };
export type InputArray = Described & { what: string; elements: Uint8Array | string[] };
export type Output = Described & { elements: ArrayBuffer | string[] };
/** `kind` is a weft_value_kind. */
export type Input = { index: number; kind: number; arrays: InputArray[] };
export type OutputValue = { kind: number; arrays: Output[] };
export type LoadedModel = {
  handle: Handle;
  /** Those from `inputCount` on have a stored default. */
  inputs: ModelPort[];
  inputCount: number;
  outputs: ModelPort[];
  metadata: Entries<string>;
};

/** These three are the WebAssembly addon's alone, and `pageUrl` is only in a browser. */
export const engine: "wasm" | undefined;
export const pageUrl: (() => string) | undefined;
export const loadDownload:
  | ((download: Download, options: LoadOptions, ticket?: Ticket) => Promise<LoadedModel>)
  | undefined;

export function operators(): Operator[];
export function supportLimits(): { input: MLTensorLimits };
export function destroy(handle: Handle): void;

export function createContext(
  powerPreference: number,
  accelerated: boolean,
  device: string | undefined,
  threads: number,
  plainSums: boolean,
): Promise<CreatedContext>;
/** `failed` gives a message if the worker that holds the context fails. */
export type CreatedContext = { handle: Handle; device: string; failed?: Promise<string> };
export function contextLost(context: Handle): string | undefined;
export function createTensor(
  context: Handle,
  dataType: string,
  shape: number[],
  ...use: [readable: boolean, writable: boolean] | [constantData: Uint8Array]
): Soon<{ handle: Handle; byteLength: number }>;
export function writeTensorNow(context: Handle, tensor: Handle, bytes: Uint8Array): void;
export function writeTensor(context: Handle, tensor: Handle, bytes: Uint8Array): Promise<void>;
export function readTensor(context: Handle, tensor: Handle, bytes: Uint8Array): Promise<void>;
export function checkDispatch(...dispatch: Dispatch): void;
export function dispatch(...dispatch: Dispatch): Promise<void>;
export type Dispatch = [
  context: Handle,
  graph: Handle,
  inputs: Entries<Handle>,
  outputs: Entries<Handle>,
];

export function createBuilder(context: Handle): Handle;
export function input(builder: Handle, dataType: string, shape: number[], name: string): Operand;
export function constant(
  builder: Handle,
  dataType: string,
  shape: number[],
  bytes: Uint8Array,
): Operand;
export function scalar(builder: Handle, dataType: string, value: number | bigint): Operand;
export function constantTensor(builder: Handle, tensor: Handle): Operand;
/** `values` has one item for each of the operator's parameters: undefined if it is left out. */
export function apply(builder: Handle, operator: number, values: unknown[]): Operand[];
export function build(builder: Handle, outputs: Entries<bigint>): Promise<Handle>;
export function describeGraph(graph: Handle): { inputs: ModelPort[]; outputs: ModelPort[] };

export function version(): string;
export function setMemoryLimit(bytes: number): void;
export function memoryInUse(): number;

/** A fresh object that is passed to a load or a run, by which `cancel` finds that call. */
export type Ticket = object;
/** Has the call reject with an AbortError, unless it is too late. */
export function cancel(ticket: Ticket): void;

export type LoadOptions = {
  device: string | undefined;
  threads: number;
  dims: Entries<number>;
  allowTf32: boolean;
  plainSums: boolean;
  cache?: string | undefined;
  /** With this, the model is loaded and described as ONNX Runtime would. */
  session?: {
    settings: Entries<string>;
    files: Entries<Uint8Array>;
    tracePrefix: string | undefined;
    optimizedPath: string | undefined;
  };
};
export function loadSession(
  source: string | Uint8Array,
  options: LoadOptions,
  ticket?: Ticket,
): Promise<LoadedModel>;
/** Gives the path of the trace, or "". */
export function endTrace(session: Handle): string;
/** Such as "CUDAExecutionProvider". The CPU's is last. */
export function providers(): string[];
export function chooseProvider(
  name: string,
  options: Entries<string>,
): { device: string; allowTf32: boolean };

/** `seconds` is the timeout, or 0. */
export type Run = [inputs: Input[], outputs: number[], seconds: number, ticket?: Ticket];
export function runSession(session: Handle, ...run: Run): Promise<OutputValue[]>;
/** Each tie is an output's index and an input's. */
export function createState(session: Handle, ties: number[][]): Handle;
export function runState(execution: Handle, ...run: Run): Promise<OutputValue[]>;
export function readState(execution: Handle, input: number): Soon<Output>;
export function writeState(execution: Handle, input: Input): Soon<void>;
export function resetState(execution: Handle): Soon<void>;
export function stateBytesCopied(execution: Handle): number;
