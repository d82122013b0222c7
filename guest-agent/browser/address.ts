/**
 * The padded form of an address, whose length is the same for every page. A browser sends it past
 * the worker on a first visit and a hard reload. HTTP/2 and HTTP/3 send it in a Huffman code, so the
 * padding also makes the coded length the same.
 */

const KEY = "_ew=";
const SHORTEST = 256;
const BITS_PER_LETTER = 6.5;

/** The letters of each length in that code (RFC 7541, appendix B). Any other has 7 bits. */
const CODE: [number, string][] = [
  [5, "012aceiost"],
  [6, " %-./3456789=A_bdfghlmnpru"],
  [8, "&*,;XZ"],
  [10, '!"()?'],
  [11, "'+|"],
  [12, "#>"],
  [13, "$@[]~"],
  [14, "^}"],
  [15, "<`{"],
  [19, "\\"],
];

function codedBits(text: string): number {
  let bits = 0;
  for (const letter of text) bits += CODE.find(([, letters]) => letters.includes(letter))?.[0] ?? 7;
  return bits;
}

/** The letters a, b, j and X have 5, 6, 7 and 8 bits. A long address gets a longer form. */
function filling(target: string, length = SHORTEST): string {
  const count = length - target.length;
  const spare = length * BITS_PER_LETTER - codedBits(target) - 5 * count;
  if (count < 0 || spare < 0 || spare > 3 * count) return filling(target, 2 * length);
  return ("X".repeat(Math.floor(spare / 3)) + ["", "b", "j"][spare % 3]).padStart(count, "a");
}

/** A script may have added to the query, so the padding need not come last. */
export function unpadded(address: string | URL): URL {
  const url = new URL(address);
  const pairs = url.search.slice(1).split("&");
  const kept = pairs.filter((pair) => !pair.startsWith(KEY));
  const query = kept.join("&");
  url.search = query && `?${query}`;
  return url;
}

export function padded(address: string | URL): URL {
  const url = unpadded(address);
  const query = (url.search ? `${url.search}&` : "?") + KEY;
  url.search = query + filling(url.pathname + query);
  return url;
}

export function isPadded(url: URL): boolean {
  return padded(url).search === url.search;
}
