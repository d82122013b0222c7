/** The WebSocket to the gateway. It opens when there is something to send. */

import { CELLS } from "../names.ts";

/** The gateway's first message. */
export interface Hello {
  cell_size: number;
  service_key: string;
  client: string;
  key_id?: string;
  key?: string;
}

interface Listener {
  hello(hello: Hello): void;
  parcel(parcel: Uint8Array): void;
  closed(code: number): void;
}

const RETRY_MS = 1000;
const NOT_PUBLIC = 4001;

export class Socket {
  #socket?: WebSocket;
  #state: "opening" | "open" | "answered" = "opening";
  #openedAt = -Infinity;
  /** A hello can come before anything listens, because the socket opens while the module loads. */
  #early?: (listener: Listener) => void;
  #listener?: Listener;

  listen(listener: Listener): void {
    this.#listener = listener;
    this.#early?.(listener);
    this.#early = undefined;
  }

  open(): void {
    if (this.#socket || performance.now() - this.#openedAt < RETRY_MS) return;
    const socket = new WebSocket(location.origin.replace("http", "ws") + CELLS);
    socket.binaryType = "arraybuffer";
    socket.onmessage = ({ data }) => this.#hear(data);
    socket.onclose = ({ code }) => this.close(code);
    this.#socket = socket;
    this.#state = "opening";
    this.#openedAt = performance.now();
  }

  close(code = 0): void {
    if (!this.#socket) return;
    this.#socket.onmessage = this.#socket.onclose = null;
    this.#socket.close();
    this.#socket = undefined;
    this.#tell((listener) => listener.closed(code));
  }

  /** With no open socket the parcel is lost, and the tunnel sends it again. */
  send(parcel: Uint8Array<ArrayBuffer>): void {
    if (this.#socket && this.#state !== "opening") this.#socket.send(parcel);
    else this.open();
  }

  /** A socket that once worked may have died unnoticed, as when a laptop sleeps. */
  renew(): void {
    if (this.#state === "answered") this.close();
  }

  #tell(step: (listener: Listener) => void): void {
    if (this.#listener) step(this.#listener);
    else this.#early = step;
  }

  #hear(data: string | ArrayBuffer): void {
    if (typeof data !== "string") {
      this.#state = "answered";
      this.#listener?.parcel(new Uint8Array(data));
      return;
    }
    const hello: Hello = JSON.parse(data);
    this.#state = "open";
    if (hello.key) this.#tell((listener) => listener.hello(hello));
    else this.close(NOT_PUBLIC);
  }
}
