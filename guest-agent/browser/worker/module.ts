/** The compiled client's two interfaces. script.h, home.c and answers.c describe each function. */

import { FOLDER } from "../names.ts";
import { ownCache } from "./storage.ts";

export type Pointer = number;

export interface Script {
  random(to: Pointer, size: number): void;
  send(parcel: Pointer, size: number): void;
  welcomed(terms: Pointer, size: number): void;
  stalled(): void;
  failed(code: Pointer, text: Pointer): void;
  bundled(answer: Pointer, bundle: Pointer, size: number): void;
  answered(answer: Pointer): void;
  field(name: Pointer, nameSize: number, value: Pointer, valueSize: number): void;
  status(status: number): void;
  body(data: Pointer, size: number): void;
}

export interface Home {
  memory: WebAssembly.Memory;
  _initialize(): void;
  resize(data: Pointer, size: number): Pointer;
  start(now: number): Pointer;
  recall(terms: Pointer, size: number): boolean;
  restore(bundle: Pointer, size: number): boolean;
  policy(): Pointer;
  greet(keys: Pointer, size: number, cellSize: number, now: number): boolean;
  closed(isRefused: boolean): void;
  receive(parcel: Pointer, size: number, now: number): void;
  pump(now: number): number;
  ask(reader: Pointer, request: Pointer, size: number, isHead: boolean, now: number): Pointer;
  read(answer: Pointer, now: number): number;
  drop(answer: Pointer): void;
}

export const Progress = { more: 0, waiting: 1, ended: 2, broken: 3 };

export async function code(): Promise<ArrayBuffer> {
  const cache = await ownCache();
  const url = FOLDER + MODULE_NAME;
  const held = await cache.match(url);
  if (held) return held.arrayBuffer();
  const fetched = await (await fetch(url, { integrity: MODULE_INTEGRITY })).arrayBuffer();
  await cache.put(url, new Response(fetched));
  return fetched;
}

/** HTTP's fields are bytes, and the Fetch API has one letter for each. */
export function bytesOf(text: string): Uint8Array<ArrayBuffer> {
  return Uint8Array.from(text, (letter) => letter.charCodeAt(0));
}

export function textOf(bytes: Uint8Array): string {
  return Array.from(bytes, (byte) => String.fromCharCode(byte)).join("");
}

export class Module {
  private constructor(readonly home: Home) {}

  static async load(script: Script): Promise<Module> {
    const { instance } = await WebAssembly.instantiate(await code(), { script: { ...script } });
    const home = instance.exports as unknown as Home;
    home._initialize();
    return new Module(home);
  }

  /** A view that is valid until the next call into the module. Pointers arrive signed. */
  view(at: Pointer, size?: number): Uint8Array<ArrayBuffer> {
    return new Uint8Array(this.home.memory.buffer, at >>> 0, size);
  }

  /** The text that ends with a zero byte. */
  text(at: Pointer): string {
    const rest = this.view(at);
    return textOf(rest.subarray(0, rest.indexOf(0)));
  }

  /** Copies the bytes into the module for the length of one call. */
  lend<Result>(bytes: Uint8Array, call: (at: Pointer, size: number) => Result): Result {
    const at = this.home.resize(0, bytes.length + 1);
    if (!at) throw new RangeError("The client has run out of memory.");
    this.view(at, bytes.length).set(bytes);
    const result = call(at, bytes.length);
    this.home.resize(at, 0);
    return result;
  }
}
