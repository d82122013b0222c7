/**
 * Joins `document.cookie` to the worker's jar. The browser's own jar would send a script's cookies
 * to the gateway and never to the site. The property is synchronous and the worker is not, so the
 * page has a copy, which the worker keeps current.
 */

import { type Briefing, COOKIES, type CookieWrite } from "../names.ts";
import { listen, tell } from "./tell.ts";

/** Taken now, because sites often wrap it. */
const send = fetch;

const nameOf = (pair: string) => pair.split("=")[0]?.trim();

/** The cookies as they will be if the jar takes this line. It is the jar that decides. */
function foreseen(cookies: string, line: string): string {
  const pair = line.split(";")[0]?.trim() ?? "";
  const age = /;\s*max-age\s*=([^;]*)/i.exec(line)?.[1];
  const end = /;\s*expires\s*=([^;]*)/i.exec(line)?.[1];
  const isOver = age ? Number(age) <= 0 : Date.parse(end ?? "") <= Date.now();
  const others = cookies.split("; ").filter((each) => each && nameOf(each) !== nameOf(pair));
  return [...others, ...(isOver ? [] : [pair])].join("; ");
}

export function guardCookies({ page, cookies }: Briefing): void {
  let writes = 0;
  const unconfirmed: string[] = [];

  /** The request comes before the page's next request, and the message before its navigation. */
  async function store(line: string): Promise<void> {
    const write: CookieWrite = { page, number: ++writes, url: location.href, line };
    unconfirmed.push(line);
    tell({ kind: "cookie", write });
    try {
      const query = encodeURIComponent(JSON.stringify(write));
      cookies = await (await send(`${location.origin}${COOKIES}?${query}`)).json();
    } finally {
      unconfirmed.shift();
    }
  }

  listen((current) => {
    cookies = current;
  });
  Object.defineProperty(document, "cookie", {
    configurable: true,
    get: () => unconfirmed.reduce(foreseen, cookies),
    set: (line) => store(String(line)),
  });
}
