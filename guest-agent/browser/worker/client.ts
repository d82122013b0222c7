/** Runs the compiled client on this worker's clock and socket, and gives its answers as streams. */

import { type Failure, failureOf, REFUSALS } from "./failure.ts";
import { Module, type Pointer, Progress, type Script, textOf } from "./module.ts";
import { keepBundle, keepTerms, takeDown } from "./shelf.ts";
import type { Hello, Socket } from "./socket.ts";

export interface Answer {
  status: number;
  /** A list, because `Headers` in a response would drop Set-Cookie. */
  fields: [string, string][];
  body: ReadableStream<Uint8Array<ArrayBuffer>>;
}

export interface Question {
  message: Uint8Array;
  isHead: boolean;
  /** The ID of the page that any bundle is for. */
  page: string;
}

interface Reading {
  page: string;
  status: number;
  fields: [string, string][];
  pieces: Uint8Array<ArrayBuffer>[];
  wake?: () => void;
}

/** The module's clock must be above zero. */
const now = () => performance.now() + 1000;

export class Client {
  /** Why the gateway last closed the socket, until it opens one. */
  refusal?: Failure;
  /** The module has stopped itself, and a new client must take over. */
  isBroken = false;

  #module!: Module;
  #reader!: Pointer;
  #timer?: number;
  #wakeAt = Infinity;
  #readings = new Map<Pointer, Reading>();
  #reading!: Reading;
  /** No request can be made before the service's terms are known. */
  #terms: PromiseWithResolvers<void> | undefined = Promise.withResolvers();
  #unrestored: Uint8Array[] = [];

  private constructor(
    private readonly socket: Socket,
    private readonly onHello: (hello: Hello) => void,
  ) {}

  static async start(socket: Socket, onHello: (hello: Hello) => void): Promise<Client> {
    const client = new Client(socket, onHello);
    const [module, { terms, bundles }] = await Promise.all([
      Module.load(client.#script()),
      takeDown(),
    ]);
    client.#module = module;
    client.#reader = module.home.start(now());
    client.#unrestored = bundles;
    client.#terms?.promise.catch(() => {});
    if (terms && module.lend(terms, module.home.recall)) client.#learnTerms();
    client.#listen();
    client.#pump();
    return client;
  }

  /** The other origins that the site's pages may load from. */
  allowedOrigins(): string[] {
    return this.#module.text(this.#module.home.policy()).match(/\S+:\/\/\S+/g) ?? [];
  }

  async ask({ message, isHead, page }: Question): Promise<Answer> {
    await this.#terms?.promise;
    const { home } = this.#module;
    const reading: Reading = { page, status: 0, fields: [], pieces: [] };
    const answer = this.#run(() =>
      this.#module.lend(message, (at, size) => home.ask(this.#reader, at, size, isHead, now())),
    );
    this.#readings.set(answer, reading);
    this.#pump();
    while (!reading.status) await this.#readOn(answer, reading);

    const pull = async (stream: ReadableStreamDefaultController) => {
      while (!reading.pieces.length && this.#readings.get(answer) === reading)
        await this.#readOn(answer, reading);
      if (reading.pieces.length) stream.enqueue(reading.pieces.shift());
      else stream.close();
    };
    const body = new ReadableStream({ pull, cancel: () => this.#drop(answer, reading) });
    return { status: reading.status, fields: reading.fields, body };
  }

  async #readOn(answer: Pointer, reading: Reading): Promise<void> {
    this.#reading = reading;
    const progress = this.#run(() => this.#module.home.read(answer, now()));
    if (progress === Progress.waiting) {
      await new Promise<void>((wake) => {
        reading.wake = wake;
        this.#pump();
      });
    } else if (progress !== Progress.more) {
      this.#drop(answer, reading);
      if (progress === Progress.broken) throw failureOf(502, "cut-off", "The answer broke off.");
    }
  }

  #drop(answer: Pointer, reading: Reading): void {
    if (this.#readings.get(answer) !== reading) return;
    this.#readings.delete(answer);
    this.#run(() => this.#module.home.drop(answer));
  }

  /** After a trap the module's memory cannot be trusted, so every request that waits fails. */
  #run<Result>(call: () => Result): Result {
    if (this.isBroken) throw failureOf(502, "client-failed", "The client failed. Reload the page.");
    try {
      return call();
    } catch (error) {
      this.isBroken = true;
      for (const reading of this.#readings.values()) reading.wake?.();
      this.#terms?.reject(error);
      this.socket.close();
      throw error;
    }
  }

  #pump(): void {
    const wakeAt = this.#run(() => this.#module.home.pump(now()));
    if (wakeAt === this.#wakeAt) return;
    clearTimeout(this.#timer);
    this.#wakeAt = wakeAt;
    const wake = () => {
      this.#wakeAt = Number.NaN;
      this.#pump();
    };
    if (wakeAt < Infinity) this.#timer = setTimeout(wake, Math.ceil(wakeAt - now()));
  }

  /** Bundles are filed by names, which follow from the terms. */
  #learnTerms(): void {
    for (const bundle of this.#unrestored.splice(0))
      this.#run(() => this.#module.lend(bundle, this.#module.home.restore));
    this.#terms?.resolve();
    this.#terms = undefined;
  }

  #refuseWaiting(failure: Failure): void {
    if (!this.#terms) return;
    this.#terms.reject(failure);
    this.#terms = Promise.withResolvers();
    this.#terms.promise.catch(() => {});
  }

  #listen(): void {
    const { home } = this.#module;
    const input = (step: () => unknown) => {
      if (this.isBroken) return;
      this.#run(step);
      this.#pump();
    };
    this.socket.listen({
      hello: (hello) => {
        const digits = `${hello.key_id}${hello.key}${hello.service_key}`.match(/../g) ?? [];
        const keys = Uint8Array.from(digits, (pair) => Number.parseInt(pair, 16));
        this.refusal = undefined;
        input(() =>
          this.#module.lend(keys, (...lent) => home.greet(...lent, hello.cell_size, now())),
        );
        this.onHello(hello);
      },
      parcel: (parcel) =>
        input(() => this.#module.lend(parcel, (...lent) => home.receive(...lent, now()))),
      closed: (code) => {
        this.refusal = REFUSALS[code];
        input(() => home.closed(this.refusal !== undefined));
      },
    });
  }

  /** The module is running during each of these, so what calls into it again waits until after. */
  #script(): Script {
    const view = (at: Pointer, size: number) => this.#module.view(at, size);
    return {
      random: (to, size) => crypto.getRandomValues(view(to, size)),
      send: (parcel, size) => this.socket.send(view(parcel, size)),
      welcomed: (terms, size) => {
        keepTerms(view(terms, size).slice());
        queueMicrotask(() => this.#learnTerms());
      },
      stalled: () => queueMicrotask(() => this.socket.renew()),
      failed: (code, text) => {
        const failure = failureOf(502, this.#module.text(code), this.#module.text(text));
        this.#refuseWaiting(this.refusal ?? failure);
        queueMicrotask(() => this.socket.close());
      },
      bundled: (answer, bundle, size) =>
        keepBundle(view(bundle, size).slice(), this.#readings.get(answer)?.page),
      answered: (answer) => this.#readings.get(answer)?.wake?.(),
      field: (name, nameSize, value, valueSize) =>
        this.#reading.fields.push([
          textOf(view(name, nameSize)).toLowerCase(),
          textOf(view(value, valueSize)),
        ]),
      status: (status) => {
        this.#reading.status = status;
      },
      body: (data, size) => this.#reading.pieces.push(view(data, size).slice()),
    };
  }
}
